package policy

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// The file is read rather than watched: that also sees a rename, a ConfigMap's
// swapped link and a network mount.
const reloadInterval = 250 * time.Millisecond

// Source holds the last good policy of a file.
type Source struct {
	path    string
	log     *slog.Logger
	current atomic.Pointer[Policy]

	mu      sync.Mutex
	changed chan struct{}
	err     error

	seen    []byte  // the file at the last look
	settled bool    // seen has been parsed
	waiting *Policy // what seen holds, until vet lets it in
	vet     func(current, next *Policy) error
}

// NewSource reads the file, which must be valid. An empty path gives the empty policy.
func NewSource(path string, log *slog.Logger) (*Source, error) {
	if path == "" {
		return Fixed(Empty()), nil
	}
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	p, err := Parse(path, text, os.LookupEnv)
	if err != nil {
		return nil, err
	}
	s := Fixed(p)
	s.path, s.log, s.seen, s.settled = path, log, text, true
	s.logWarnings(p)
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
	if p.Version() == s.Current().Version() {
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

// look uses a changed file only once it has read the same twice running, since
// the first half of a policy is often a valid policy.
func (s *Source) look() {
	text, err := readFile(s.path)
	switch {
	case err != nil:
		s.seen, s.settled, s.waiting = nil, false, nil
		s.reject(err)
	case !bytes.Equal(text, s.seen):
		s.seen, s.settled, s.waiting = text, false, nil
	case !s.settled:
		s.settled = true
		if p, err := Parse(s.path, text, os.LookupEnv); err != nil {
			s.reject(err)
		} else {
			s.offer(p)
		}
	case s.waiting != nil:
		s.offer(s.waiting)
	}
}

func (s *Source) offer(p *Policy) {
	if s.vet != nil {
		if err := s.vet(s.Current(), p); err != nil {
			s.waiting = p
			s.reject(fmt.Errorf("%s: %w", s.path, err))
			return
		}
	}
	s.waiting = nil
	if s.Set(p) {
		s.log.Info("policy reloaded", "version", p.Version(), "apis", len(p.APIs))
		s.logWarnings(p)
	}
}

func (s *Source) reject(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil || s.err.Error() != err.Error() {
		s.log.Error("policy not reloaded; the last good one stays in force", "error", err)
	}
	s.err = err
}

func (s *Source) logWarnings(p *Policy) {
	for _, warning := range p.Warnings() {
		s.log.Warn("policy setting has no effect", "problem", warning.String())
	}
}
