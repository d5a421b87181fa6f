package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// TeamTrouble says why an included file is not in force as it stands.
type TeamTrouble struct {
	File     string
	Owner    string // empty if that cannot be told
	Kept     bool   // its last good version is in force
	Problems Problems
}

// merger works out which version of each team's file is in force beneath a main file. What was
// in force comes first, and a changed file replaces its last good version only if it fits with all the rest.
type merger struct {
	main    *reader
	files   map[string]reading
	kept    map[string]string // the last good text of each file
	inForce map[string]*teamFile
	refused map[string]Problems
	unfit   map[string]Problems // last good versions that this main file does not admit
	claimed map[string]string   // the owner that each file names, in force or not
	vetoed  bool
}

func newMerger(main *reader, files map[string]reading, kept map[string]string) *merger {
	m := &merger{
		main: main, files: map[string]reading{}, kept: map[string]string{}, inForce: map[string]*teamFile{},
		refused: map[string]Problems{}, unfit: map[string]Problems{}, claimed: map[string]string{},
	}
	maps.Copy(m.files, files)
	for _, path := range slices.Sorted(maps.Keys(kept)) {
		if !main.includes().has(path) {
			continue
		}
		team, problems := m.read(path, kept[path])
		if _, found := files[path]; !found {
			if problems == nil && len(team.file.APIs) == 0 {
				continue // emptied and then removed, which is how a team leaves
			}
			m.files[path] = reading{failure: missingFile}
		}
		if m.kept[path] = kept[path]; problems == nil {
			problems = m.clashes(team, path)
		}
		if problems == nil {
			m.inForce[path] = team
		} else {
			m.unfit[path] = problems
		}
	}
	return m
}

func (m *merger) read(path, text string) (*teamFile, Problems) {
	team, problems := readTeam(m.main, path, m.main.includes().locate(path), []byte(text), m.main.lookupEnv)
	if team != nil {
		m.claimed[path] = team.owner
	}
	return team, problems
}

// clashes holds a file against all that is in force, but for what it would replace.
func (m *merger) clashes(team *teamFile, replaced string) Problems {
	problems := team.clashes(m.main)
	for _, path := range slices.Sorted(maps.Keys(m.inForce)) {
		switch other := m.inForce[path]; {
		case path == replaced:
		case fold(other.owner) == fold(team.owner):
			problems = append(problems, team.problem("owner", "%s already has a file, %s; keep one for each owner", other.owner, other.name))
		default:
			problems = append(problems, team.clashes(other.reader)...)
		}
	}
	return problems
}

// admitChanges goes round until nothing more fits, since one file may give up what another wants. vet may be nil.
func (m *merger) admitChanges(vet func(current, next *Policy) error) {
	waiting := map[string]*teamFile{}
	for path, file := range m.files {
		if file.failure != "" {
			m.refused[path] = Problems{{File: m.main.includes().locate(path), Message: file.failure}}
		} else if m.inForce[path] == nil || file.text != m.kept[path] {
			if team, problems := m.read(path, file.text); problems != nil {
				m.refused[path] = problems
			} else {
				waiting[path] = team
			}
		}
	}
	for before := -1; before != len(waiting); {
		before = len(waiting)
		for _, path := range slices.Sorted(maps.Keys(waiting)) {
			if m.refused[path] = m.admit(path, waiting[path], vet); m.refused[path] == nil {
				delete(waiting, path)
				delete(m.refused, path)
			}
		}
	}
}

func (m *merger) admit(path string, team *teamFile, vet func(current, next *Policy) error) Problems {
	if old := m.inForce[path]; old != nil && old.owner != team.owner && len(old.file.APIs) > 0 && !slices.Contains(namesIn(path), team.owner) {
		return Problems{team.problem("owner", "was %q, whose people would lose their calls; to hand its APIs on, move them to a file named after the new owner", old.owner)}
	}
	replaced := m.replacedBy(path, team)
	if problems := m.clashes(team, replaced); problems != nil {
		return problems
	}
	next := maps.Clone(m.inForce)
	delete(next, replaced)
	next[path] = team
	if vet != nil {
		before, _ := m.policy() // every pattern in them has been checked
		after, _ := m.main.policy(readersOf(next)...)
		if err := vet(before, after); err != nil {
			m.vetoed = true
			return Problems{{File: team.name, Message: err.Error()}}
		}
	}
	delete(m.kept, replaced)
	delete(m.refused, replaced)
	m.inForce, m.kept[path] = next, m.files[path].text
	return nil
}

// replacedBy takes a new file for a renamed one, if its owner's has gone. A file that was there already cannot take another's place.
func (m *merger) replacedBy(path string, team *teamFile) string {
	for old, other := range m.inForce {
		if m.kept[path] == "" && other.owner == team.owner && m.files[old].failure == missingFile {
			return old
		}
	}
	return path
}

func readersOf(teams map[string]*teamFile) (readers []*reader) {
	for _, path := range slices.Sorted(maps.Keys(teams)) {
		readers = append(readers, teams[path].reader)
	}
	return readers
}

func (m *merger) policy() (*Policy, error) {
	p, err := m.main.policy(readersOf(m.inForce)...)
	for _, pattern := range m.main.file.Include {
		if in := (finder{m.main.name, []string{pattern}}); err == nil && !slices.ContainsFunc(slices.Collect(maps.Keys(m.files)), in.has) {
			p.warnings = append(p.warnings, m.main.problem("include", "no file matches %q", pattern))
		}
	}
	for i, team := range m.main.file.Teams {
		if err == nil && !slices.Contains(slices.Collect(maps.Values(m.claimed)), team.Owner) {
			p.warnings = append(p.warnings, m.main.problem(fmt.Sprintf("teams[%d].owner", i), "no included file has the owner %q", team.Owner))
		}
	}
	return p, err
}

func (m *merger) troubles() (troubles []TeamTrouble) {
	for _, path := range slices.Sorted(maps.Keys(m.refused)) {
		trouble := TeamTrouble{File: m.main.includes().locate(path), Owner: m.claimed[path], Problems: m.refused[path]}
		if team := m.inForce[path]; team != nil {
			trouble.Owner, trouble.Kept = team.owner, true
		}
		troubles = append(troubles, trouble)
	}
	return troubles
}

// FileOf returns the included file that lists an API, or else the fallback.
func (p *Policy) FileOf(api, fallback string) string { return cmp.Or(p.files[api], fallback) }
