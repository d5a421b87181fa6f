package policy

import (
	"maps"
	"os"
	"slices"
)

// TryMain returns the policy that would be in force if the draft were the main file. As in a reload,
// a team's file that it includes and does not bring keeps its last good version.
func (s *Source) TryMain(d *Draft) (*Policy, error) {
	s.loading.Lock()
	kept, inForce := maps.Clone(s.kept), maps.Clone(s.inForce)
	s.loading.Unlock()

	// The files that are kept need this process's variables, and the draft's own must never get them.
	own, named := *d, map[string]bool{}
	own.LookupEnv = func(name string) (string, bool) {
		named[name] = true
		return d.LookupEnv(name)
	}
	if _, err := own.Policy(); err != nil {
		return nil, err
	}
	main, err := readMain(d.Name, []byte(d.Text), func(name string) (string, bool) {
		if named[name] {
			return d.LookupEnv(name)
		}
		return os.LookupEnv(name)
	})
	if err != nil {
		return nil, err
	}
	files := map[string]reading{}
	for path, text := range own.Included {
		files[path] = reading{text: text}
	}
	m := newMerger(main, files, kept)
	m.admitChanges(nil)
	for _, path := range slices.Sorted(maps.Keys(m.files)) {
		if _, brought := files[path]; brought && m.refused[path] != nil {
			return nil, m.refused[path]
		} else if inForce[path] && m.inForce[path] == nil && m.unfit[path] != nil {
			return nil, m.unfit[path]
		}
	}
	return s.vetted(m)
}

func (s *Source) vetted(m *merger) (*Policy, error) {
	p, err := m.policy()
	if err == nil && s.vet != nil {
		err = s.vet(s.Current(), p)
	}
	return p, err
}
