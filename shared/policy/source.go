package policy

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// The file is read rather than watched: that also sees a rename, a ConfigMap's
// swapped link and a network mount.
const reloadInterval = 250 * time.Millisecond

// Source holds the last good policy of a file, and of those that it includes.
type Source struct {
	path    string
	log     *slog.Logger
	current atomic.Pointer[Policy]

	mu       sync.Mutex
	changed  chan struct{}
	err      error
	troubles []TeamTrouble

	loading sync.Mutex
	loader
	vet func(current, next *Policy) error
}

// NewSource reads the file, which must be valid, though those that it includes need not be. An empty path gives the empty policy.
func NewSource(path string, log *slog.Logger) (*Source, error) {
	if path == "" {
		return Fixed(Empty()), nil
	}
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	s := Fixed(nil)
	s.path, s.log, s.seen, s.settled, s.unsaved = path, log, text, true, map[string]bool{}
	if err := s.takeUp(text); err != nil {
		return nil, err
	}
	return s, nil
}

// Fixed returns a source with no file behind it.
func Fixed(p *Policy) *Source {
	s := &Source{changed: make(chan struct{})}
	s.current.Store(p)
	return s
}

// Current returns the policy in force.
func (s *Source) Current() *Policy { return s.current.Load() }

// Changed returns a channel that is closed at the next change. To miss none, take
// it before calling Current.
func (s *Source) Changed() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.changed
}

// Err says why the file as it stands is not in force, or is nil.
func (s *Source) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// Set puts a policy in force, and reports whether it differs from the last.
func (s *Source) Set(p *Policy) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = nil
	return s.set(p)
}

func (s *Source) set(p *Policy) bool {
	if current := s.Current(); current != nil && p.Version() == current.Version() {
		s.current.Store(p) // its defaults may differ where no API shows it
		return false
	}
	s.current.Store(p)
	close(s.changed)
	s.changed = make(chan struct{})
	return true
}

// Vet sets what may refuse a valid file. It is asked again until it agrees, or the file changes. Call it before Run.
func (s *Source) Vet(vet func(current, next *Policy) error) { s.vet = vet }

// Run reloads the file until ctx ends.
func (s *Source) Run(ctx context.Context) error {
	if s.path == "" {
		<-ctx.Done()
		return nil
	}
	ticker := time.NewTicker(reloadInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			s.look()
		}
	}
}

// publish leaves Err as it is, since the main file may still be refused.
func (s *Source) publish(p *Policy, troubles []TeamTrouble) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range troubles {
		if !slices.ContainsFunc(s.troubles, func(old TeamTrouble) bool { return slices.Equal(old.Problems, t.Problems) }) {
			s.log.Error("a team's policy file is not in force", "owner", t.Owner, "last_good_kept", t.Kept, "error", t.Problems)
		}
	}
	s.troubles = troubles
	first := s.Current() == nil
	if !s.set(p) {
		return
	}
	if !first {
		s.log.Info("policy reloaded", "version", p.Version(), "apis", len(p.APIs))
	}
	s.logWarnings(p)
}

// Troubles lists the teams' files that are not in force as they stand. The caller must not change it.
func (s *Source) Troubles() []TeamTrouble {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.troubles
}

// reject sets Err, or with nil clears it.
func (s *Source) reject(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil && (s.err == nil || s.err.Error() != err.Error()) {
		s.log.Error("policy not reloaded; the last good one stays in force", "error", err)
	}
	s.err = err
}

func (s *Source) logWarnings(p *Policy) {
	for _, warning := range p.Warnings() {
		s.log.Warn("policy setting has no effect", "problem", warning.String())
	}
}
