// Package bulk actions or cancels every call that a search matches. It lists them once, in
// ClickHouse, and works through them a window at a time. What differs by action is a kind.
package bulk

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"

	"github.com/outrigger-io/outrigger/collector/internal/audit"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry"
	"github.com/outrigger-io/outrigger/collector/internal/store/admin"
)

// atOnce is the most calls that an action which sends nothing is done for before Start returns.
const atOnce = 1000

// ErrFinished refuses to stop a bulk action that has nothing left to do.
var ErrFinished = errors.New("the bulk action has already finished")

// Options are the parts that a Service works through.
type Options struct {
	*retry.Engine
	Log   *slog.Logger
	Admin *admin.Admin
	Audit *audit.Log
	Redis redis.UniversalClient
}

// Service is one collector's share in bulk actions.
type Service struct {
	Options
	wake    chan struct{}        // tells the runner that there is new work
	windows map[uuid.UUID]window // the runner's, by bulk action
}

// New returns a Service. Bulk actions advance only while some collector runs one.
func New(options Options) *Service { return &Service{Options: options, wake: make(chan struct{}, 1)} }

// Start lists the calls that match now, and stores the bulk action.
func (s *Service) Start(ctx context.Context, b model.Bulk, search model.Search) error {
	matching, err := s.Archive.MatchingCalls(ctx, search)
	if err != nil {
		return err
	}
	return s.launch(ctx, b, s.Admin.StartBulk(ctx, b, matching))
}

// StartPreviewed stores the bulk action over the calls of the preview that has its id.
// Collectors that do so together start the same one, which asks for each call once.
func (s *Service) StartPreviewed(ctx context.Context, b model.Bulk) error {
	return s.launch(ctx, b, s.Admin.StartPreviewed(ctx, b))
}

func (s *Service) launch(ctx context.Context, b model.Bulk, storing error) error {
	defer s.wakeRunner()
	if storing != nil || s.kindOf(b).sends() {
		return storing
	}
	if err := s.finishIfShort(ctx, b); err != nil {
		s.Log.Warn("a bulk action is left to the runner", "error", err)
	}
	return nil
}

func (s *Service) finishIfShort(ctx context.Context, b model.Bulk) error {
	if n, err := s.Admin.BulkCounts(ctx, b.ID); err != nil || n.Total() > atOnce {
		return err
	}
	w, err := s.openWindow(ctx, b.ID)
	for moved := true; err == nil && moved; {
		var left bool
		if left, moved, err = s.step(ctx, b, w); err == nil && !left {
			return s.finish(ctx, b)
		}
	}
	return err
}

// Stop ends a bulk action, and takes back the calls that it queued. Those already on their way to the API go on.
func (s *Service) Stop(ctx context.Context, b model.Bulk, act model.AuditEntry) (model.Bulk, error) {
	if b.Phase == model.BulkDone {
		return b, ErrFinished
	}
	if b.Phase != model.BulkRunning {
		return b, nil
	}
	defer s.wakeRunner()
	b.Phase, b.UpdatedAt, b.StoppedBy = model.BulkStopping, act.Time.Truncate(time.Millisecond), act.Actor
	if err := s.Admin.PutBulk(ctx, b); err != nil || kinds[b.Kind] == nil {
		return b, err
	}
	// The runner would do this too, but more calls would go out meanwhile. Only it may finish, since it may be handing over more.
	w, err := s.openWindow(ctx, b.ID)
	if err == nil {
		_, _, err = s.step(ctx, b, w)
	}
	if err != nil {
		s.Log.Warn("a stopped bulk action's calls are yet to be taken back", "error", err)
	}
	return b, nil
}
