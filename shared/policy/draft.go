package policy

import (
	"maps"
	"os"
	"slices"
)

// Draft is a policy file that is to be checked, which is stricter than a reload: every file of it must be valid.
type Draft struct {
	Name, Text string
	Included   map[string]string // by path; nil means that they are read from beside the file
	Team       bool              // it is a team's file, even if it names no owner
	LookupEnv  func(string) (string, bool)
}

// Load reads a policy file and those that it includes, or one team's file, taking ${NAME} from this process's environment.
func Load(path string) (*Policy, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return (&Draft{Name: path, Text: string(text), LookupEnv: os.LookupEnv}).Policy()
}

// IsTeams reports whether the draft is one team's file, as one with an owner at its top is.
func (d *Draft) IsTeams() bool {
	root, problem := document([]byte(d.Text))
	return d.Team || problem == nil && slices.ContainsFunc((&reader{lines: map[string]int{}}).entries(root, ""), func(e entry) bool { return e.key.Value == "owner" })
}

// Policy reads the draft, and leaves in Included the files that it took in. A team's file is read alone, over the built-in defaults.
func (d *Draft) Policy() (*Policy, error) {
	if d.IsTeams() {
		return d.alone()
	}
	main, err := readMain(d.Name, []byte(d.Text), d.LookupEnv)
	if err != nil {
		return nil, err
	}
	files := map[string]reading{}
	if d.Included == nil {
		files = main.includes().read()
	}
	for path, text := range d.Included {
		files[path] = reading{text: text}
	}
	m := newMerger(main, files, nil)
	m.admitChanges(nil)
	var problems Problems
	for _, path := range slices.Sorted(maps.Keys(m.refused)) {
		problems = append(problems, m.refused[path]...)
	}
	if problems != nil {
		return nil, problems
	}
	d.Included = m.kept
	return m.policy()
}

func (d *Draft) alone() (*Policy, error) {
	team, problems := readTeam(nil, d.Name, d.Name, []byte(d.Text), d.LookupEnv)
	if problems != nil {
		return nil, problems
	}
	main, err := readMain(d.Name, []byte("version: 1"), nil)
	if err != nil {
		return nil, err
	}
	return main.policy(team.reader)
}

// Owner is whose file a team's draft says that it is, or "".
func (d *Draft) Owner() string {
	if team, _ := readTeam(nil, d.Name, d.Name, []byte(d.Text), d.LookupEnv); team != nil {
		return team.owner
	}
	return ""
}

// Try returns the policy that would be in force if a team's draft took the place of its owner's file.
func (s *Source) Try(d *Draft) (*Policy, error) {
	s.loading.Lock()
	text, kept := s.good, maps.Clone(s.kept)
	s.loading.Unlock()
	main, err := readMain(s.path, text, os.LookupEnv)
	if err != nil {
		return nil, err
	}
	m, owner := newMerger(main, nil, kept), d.Owner()
	path := owner + ".yaml"
	for old, team := range m.inForce {
		if team.owner == owner {
			path = old
		}
	}
	team, problems := readTeam(main, path, d.Name, []byte(d.Text), d.LookupEnv)
	if problems == nil {
		problems = m.clashes(team, path)
	}
	if problems != nil {
		return nil, problems
	}
	m.inForce[path] = team
	return s.vetted(m)
}
