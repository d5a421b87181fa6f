package ops

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/auth"
	"github.com/outrigger-io/outrigger/collector/internal/retry"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
)

const (
	// previewSample is how many calls a preview puts to the scheduler.
	previewSample = 4000
	// doubleClick is how long the same request, still running, is taken for a repeat of the first.
	doubleClick = 5 * time.Second
)

// StartBulk retries every call that the filter matches now, or with DryRun says what that would do.
func (s *Service) StartBulk(ctx context.Context, r wire.BulkRequest) (bulk wire.Bulk, _ error) {
	if err := r.Validate("states"); err != nil {
		return bulk, err
	}
	r.Since, r.Until = r.Since.UTC(), r.Until.UTC() // JSON reads offsets that it cannot write
	if len(r.States) == 0 {
		r.States = []call.State{call.Failed, call.MaxedOut, call.Skipped}
	}
	if r.DryRun {
		return read(ctx, s, wire.Operator, func(ctx context.Context) (wire.Bulk, error) { return s.preview(ctx, r) })
	}
	s.creating.Lock()
	defer s.creating.Unlock()
	if first, repeated := s.repeatOf(ctx, r); repeated {
		return s.Bulk(ctx, first)
	}
	params := r.Values()
	if r.AllowDuplicate {
		params.Set("allow_duplicate", "true")
	}
	id := call.NewID()
	entry := wire.AuditEntry{ID: id, Action: wire.ActionBulkRetry, Target: id.String(), API: r.API, Note: r.Note, Params: params.Encode()}
	defer s.wakeRunner()
	err := s.act(ctx, wire.Operator, entry, func(ctx context.Context, e *wire.AuditEntry) (err error) {
		e.Result = wire.ResultPending
		now := e.Time.Truncate(time.Millisecond)
		b := store.BulkRetry{ID: id, CreatedAt: now, UpdatedAt: now, Actor: e.Actor, Note: r.Note, Filter: r.CallFilter, AllowDuplicate: r.AllowDuplicate}
		if err := s.o.Store.StartBulk(ctx, b); err != nil {
			return err
		}
		bulk, err = s.progress(ctx, b)
		return err
	})
	return bulk, err
}

// repeatOf finds the running bulk retry that the same person has only just asked for.
func (s *Service) repeatOf(ctx context.Context, r wire.BulkRequest) (uuid.UUID, bool) {
	active, _ := read(ctx, s, wire.Operator, s.o.Store.ActiveBulks) // the act that follows reports any error
	for _, b := range active {
		if b.Phase == store.BulkRunning && time.Since(b.CreatedAt) < doubleClick && b.Actor == auth.From(ctx).Name &&
			b.AllowDuplicate == r.AllowDuplicate && b.Filter.Values().Encode() == r.Values().Encode() {
			return b.ID, true
		}
	}
	return uuid.Nil, false
}

// preview fixes the end of the period, so that confirming its filter takes in no newer calls.
func (s *Service) preview(ctx context.Context, r wire.BulkRequest) (wire.Bulk, error) {
	now := time.Now().UTC()
	if r.Until.IsZero() && r.Since.Before(now) {
		r.Until = now
	}
	bulk := wire.Bulk{
		ID: call.NewID(), State: wire.BulkPreview, Filter: r.CallFilter, Actor: auth.From(ctx).Name,
		Note: r.Note, AllowDuplicate: r.AllowDuplicate, CreatedAt: now, UpdatedAt: now,
	}
	search := store.Search{CallFilter: r.CallFilter, InBodies: true}
	ids, err := s.o.Store.FindCalls(ctx, search, uuid.Nil, previewSample)
	if err != nil || len(ids) == 0 {
		return bulk, err
	}
	refusals, err := s.o.Retry.Request(ctx, ids, retry.Ask{ID: bulk.ID, AllowDuplicate: r.AllowDuplicate, DryRun: true})
	if err != nil {
		return bulk, err
	}
	for _, id := range ids {
		resultOf(refusals[id]).Count(&bulk.BulkCounts, 1)
	}
	sample := int64(len(ids))
	if bulk.Matched = sample; sample < previewSample {
		return bulk, nil
	}
	bulk.Matched, err = s.o.Store.CountCalls(ctx, search)
	for _, n := range []*int64{&bulk.Skipped, &bulk.Unsafe, &bulk.NotSealed} {
		*n = *n * bulk.Matched / sample
	}
	bulk.Queued, bulk.Estimated = bulk.Matched-bulk.Skipped, bulk.Matched > sample
	return bulk, err
}

func resultOf(refusal error) store.BulkResult {
	switch {
	case refusal == nil:
		return store.BulkQueued
	case errors.Is(refusal, retry.ErrUnsafe):
		return store.BulkUnsafe
	case errors.Is(refusal, retry.ErrNotSealed):
		return store.BulkNotSealed
	}
	return store.BulkSkipped
}

// Bulk returns a bulk retry's progress.
func (s *Service) Bulk(ctx context.Context, id uuid.UUID) (wire.Bulk, error) {
	return read(ctx, s, wire.Viewer, func(ctx context.Context) (wire.Bulk, error) {
		b, err := s.findBulk(ctx, id)
		if err != nil {
			return wire.Bulk{}, err
		}
		return s.progress(ctx, b)
	})
}

// Bulks lists bulk retries, newest first.
func (s *Service) Bulks(ctx context.Context, page wire.Page) (wire.List[wire.Bulk], error) {
	return read(ctx, s, wire.Viewer, func(ctx context.Context) (wire.List[wire.Bulk], error) {
		return paginate(page, func(b wire.Bulk) uuid.UUID { return b.ID }, func(after uuid.UUID, limit int) ([]wire.Bulk, error) {
			stored, err := s.o.Store.Bulks(ctx, after, limit)
			bulks := make([]wire.Bulk, len(stored))
			for i := 0; i < len(stored) && err == nil; i++ {
				bulks[i], err = s.progress(ctx, stored[i])
			}
			return bulks, err
		})
	})
}

// StopBulk ends a bulk retry, and takes back the calls that it queued. Those
// already on their way to the API go on.
func (s *Service) StopBulk(ctx context.Context, id uuid.UUID, note string) (bulk wire.Bulk, _ error) {
	entry := wire.AuditEntry{Action: wire.ActionBulkStop, Target: id.String(), Note: note}
	defer s.wakeRunner()
	err := s.act(ctx, wire.Operator, entry, func(ctx context.Context, e *wire.AuditEntry) error {
		b, err := s.findBulk(ctx, id)
		if err != nil {
			return err
		}
		e.API = b.Filter.API
		switch b.Phase {
		case store.BulkDone:
			return wire.NewProblem(http.StatusConflict, wire.CodeConflict, "The bulk retry has already finished.")
		case store.BulkRunning:
			b.Phase, b.UpdatedAt = store.BulkStopping, e.Time.Truncate(time.Millisecond)
			if err := s.o.Store.PutBulk(ctx, b); err != nil {
				return err
			}
			// The runner would do this too, but more calls would go out meanwhile.
			if open, err := s.o.Store.OpenBulkCalls(ctx, id, windowPerQueue, window); err == nil {
				s.logFault(s.o.Retry.Withdraw(ctx, idsOf(open), id))
			}
		}
		bulk, err = s.progress(ctx, b)
		return err
	})
	return bulk, err
}

func (s *Service) findBulk(ctx context.Context, id uuid.UUID) (store.BulkRetry, error) {
	b, found, err := s.o.Store.Bulk(ctx, id)
	if err == nil && !found {
		err = notFound("There is no such bulk retry.")
	}
	return b, err
}

var bulkStates = map[store.BulkPhase]wire.BulkState{
	store.BulkRunning: wire.BulkRunning, store.BulkStopping: wire.BulkStopped,
	store.BulkStopped: wire.BulkStopped, store.BulkDone: wire.BulkDone,
}

func (s *Service) progress(ctx context.Context, b store.BulkRetry) (bulk wire.Bulk, err error) {
	bulk = wire.Bulk{
		ID: b.ID, State: bulkStates[b.Phase], Filter: b.Filter, Actor: b.Actor, Note: b.Note,
		AllowDuplicate: b.AllowDuplicate, CreatedAt: b.CreatedAt, UpdatedAt: b.UpdatedAt,
	}
	bulk.Matched, bulk.BulkCounts, err = s.o.Store.BulkCounts(ctx, b.ID)
	return bulk, err
}
