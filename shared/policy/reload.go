package policy

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
)

// askAgainAfter is how many looks pass before vet is asked again about a file that it refused.
const askAgainAfter = 4

// loader is what a Source knows of its files.
type loader struct {
	good    []byte // the main file that is in force
	seen    []byte // the main file at the last look
	settled bool   // seen has been read twice running
	vetoed  int    // looks until vet is asked again; 0 if it has refused nothing

	includes finder
	glimpsed map[string]reading // the teams' files at the last look
	files    map[string]reading // each as it was last read twice running
	kept     map[string]string  // the last good text of each
	inForce  map[string]bool    // whether that is in force
	unsaved  map[string]bool    // whether this source changed it, and has yet to hear that it is stored
	recalled bool
}

// look uses a changed file only once it has read the same twice running, since
// the first half of a policy is often a valid policy.
func (s *Source) look() {
	s.loading.Lock()
	defer s.loading.Unlock()
	due := s.vetoed == 1
	s.vetoed = max(s.vetoed-1, 0)
	switch text, err := readFile(s.path); {
	case err != nil:
		s.seen, s.settled = nil, false
		s.reject(err)
	case !bytes.Equal(text, s.seen):
		s.seen, s.settled = text, false
	case !s.settled:
		s.settled, due = true, true
	}
	if s.lookAtTeams() || due {
		s.reload()
	}
}

// lookAtTeams settles each file apart, so that one which keeps changing holds up no other.
func (l *loader) lookAtTeams() (changed bool) {
	now, settled := l.includes.read(), map[string]reading{}
	for path, file := range l.files {
		if now[path] != l.glimpsed[path] {
			settled[path] = file
		}
	}
	for path, file := range now {
		if before, seen := l.glimpsed[path]; seen && before == file {
			settled[path] = file
		}
	}
	changed = !maps.Equal(settled, l.files)
	l.glimpsed, l.files = now, settled
	return changed
}

// reload merges the teams' files with the main file, or if that is refused with its last good version.
func (s *Source) reload() {
	if s.settled && !bytes.Equal(s.seen, s.good) {
		err := s.takeUp(s.seen)
		if err == nil {
			s.reject(nil)
			return
		}
		s.reject(err)
	} else if s.settled {
		s.reject(nil)
	}
	if err := s.takeUp(s.good); err != nil {
		s.reject(err)
	}
}

// takeUp puts a main file in force, with what fits of the teams'.
func (s *Source) takeUp(text []byte) error {
	main, err := readMain(s.path, text, os.LookupEnv)
	if err != nil {
		return err
	}
	files, moved := s.files, !slices.Equal(main.file.Include, s.includes.patterns)
	if moved {
		files = main.includes().read()
	}
	m := newMerger(main, files, s.kept)
	if s.good != nil && !bytes.Equal(text, s.good) {
		if err := s.vetMain(m); err != nil {
			return err
		}
	}
	m.admitChanges(s.vet)
	if s.good != nil && !bytes.Equal(text, s.good) {
		if err := s.displaced(m); err != nil {
			return err
		}
	}
	p, err := m.policy()
	if err != nil {
		return err
	}
	if m.vetoed {
		s.vetoed = askAgainAfter
	}
	if s.good, s.includes, s.files = text, main.includes(), files; moved {
		s.glimpsed = files
	}
	s.keep(m)
	s.publish(p, m.troubles())
	return nil
}

func (s *Source) vetMain(m *merger) error {
	p, err := m.policy()
	if err != nil || s.vet == nil {
		return err
	}
	if err := s.vet(s.Current(), p); err != nil {
		s.vetoed = askAgainAfter
		return fmt.Errorf("%s: %w", s.path, err)
	}
	return nil
}

// displaced refuses a main file that would leave a team, which it still includes, with no version in force.
func (s *Source) displaced(m *merger) error {
	for _, path := range slices.Sorted(maps.Keys(m.unfit)) {
		if s.inForce[path] && m.inForce[path] == nil {
			return fmt.Errorf("%s does not fit with a team's file that is in force; change that first, or leave it out of include: %w", s.path, m.unfit[path])
		}
	}
	return nil
}

func (l *loader) keep(m *merger) {
	l.inForce = map[string]bool{}
	for path := range m.inForce {
		l.inForce[path] = true
	}
	for _, texts := range []map[string]string{l.kept, m.kept} {
		for path := range texts {
			l.unsaved[path] = l.unsaved[path] || l.kept[path] != m.kept[path]
		}
	}
	l.kept = m.kept
}

// Recall takes the stored last good version of each team's file, which serves where the file itself
// does not. It returns the versions to store, and then to give to Saved. An empty one is a team that has left.
func (s *Source) Recall(stored map[string]string) (unsaved map[string]string) {
	s.loading.Lock()
	defer s.loading.Unlock()
	first, before := !s.recalled, maps.Clone(s.kept)
	s.recalled = true
	for path, text := range before {
		if first && text == s.files[path].text { // it was let in with no knowledge of who was there first
			delete(s.kept, path)
			delete(s.unsaved, path)
		}
	}
	for path, text := range stored {
		switch kept := s.kept[path]; {
		case s.unsaved[path], kept != "" && kept == s.files[path].text, !first && !s.includes.has(path):
		case text == "":
			delete(s.kept, path)
		default:
			s.kept[path] = text
		}
	}
	if first || !maps.Equal(before, s.kept) {
		s.reload()
	}
	unsaved = map[string]string{}
	for path, changed := range s.unsaved {
		if s.unsaved[path] = changed && s.kept[path] != stored[path]; s.unsaved[path] {
			unsaved[path] = s.kept[path]
		}
	}
	for path, text := range s.kept {
		if _, found := stored[path]; !found {
			unsaved[path] = text
		}
	}
	return unsaved
}

// Saved notes that a version from Recall has been stored.
func (s *Source) Saved(path, text string) {
	s.loading.Lock()
	defer s.loading.Unlock()
	if s.kept[path] == text {
		delete(s.unsaved, path)
	}
}

// Includes reports whether there are teams' files to keep, or lately were.
func (s *Source) Includes() bool {
	s.loading.Lock()
	defer s.loading.Unlock()
	return len(s.includes.patterns) > 0 || slices.Contains(slices.Collect(maps.Values(s.unsaved)), true)
}
