package bulk

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/lease"
)

const (
	busyPause    = 100 * time.Millisecond
	idlePause    = time.Second
	longestPause = 10 * time.Second
	passLimit    = 2 * time.Minute
)

// One collector at a time is the runner. The lease only spares repeated work:
// every step is safe to take twice, and all progress is in ClickHouse.
const runnerKey = "outrigger:v1:ops:runner"

// Run advances bulk actions while this collector is the runner. It returns when ctx ends.
func (s *Service) Run(ctx context.Context) error {
	lease.While(ctx, s.Redis, runnerKey, s.run)
	return nil
}

func (s *Service) wakeRunner() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Service) run(ctx context.Context) {
	s.windows = nil // another runner may have moved them on
	failing := false
	for pause := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		case <-time.After(pause):
		}
		began := time.Now()
		moved, err := s.Pass(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			s.Log.Warn("bulk actions are held up", "error", err)
		}
		failing = err != nil
		if moved {
			pause = busyPause
		} else {
			// Watching a large bulk action that is held must not keep ClickHouse busy.
			pause = min(2*pause+busyPause, max(idlePause, 20*time.Since(began)), longestPause)
		}
	}
}

// Pass takes one step with each bulk action that has work left, and reports whether any moved on.
func (s *Service) Pass(ctx context.Context) (moved bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, passLimit)
	defer cancel()
	active, err := s.Admin.ActiveBulks(ctx)
	if err != nil {
		return false, err
	}
	kept := make(map[uuid.UUID]window, len(active))
	for _, b := range active {
		if kinds[b.Kind] == nil {
			continue // a later release began it, and will finish it
		}
		w, failure := s.windows[b.ID], error(nil)
		if w == nil {
			w, failure = s.openWindow(ctx, b.ID)
		}
		advanced := false
		if failure == nil {
			advanced, failure = s.advance(ctx, b, w)
		}
		if failure == nil {
			kept[b.ID] = w
		}
		moved, err = moved || advanced, errors.Join(err, failure)
	}
	s.windows = kept
	return moved, err
}
