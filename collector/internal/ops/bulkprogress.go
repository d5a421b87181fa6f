package ops

import (
	"context"
	"net/url"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

// Bulk returns a bulk action's progress.
func (s *Service) Bulk(ctx context.Context, id uuid.UUID) (wire.Bulk, error) {
	return readOwn(ctx, s, model.Viewer, func(ctx context.Context, scope *model.Scope) (wire.Bulk, error) {
		b, err := s.findBulk(ctx, scope, id)
		if err != nil {
			return wire.Bulk{}, err
		}
		return s.progress(ctx, b)
	})
}

// Bulks lists the bulk actions of these kinds, or with none of all, newest first.
func (s *Service) Bulks(ctx context.Context, page wire.Page, kinds ...model.BulkKind) (wire.List[wire.Bulk], error) {
	return readOwn(ctx, s, model.Viewer, func(ctx context.Context, scope *model.Scope) (wire.List[wire.Bulk], error) {
		return paginate(page, func(b wire.Bulk) uuid.UUID { return b.ID }, func(after uuid.UUID, limit int) ([]wire.Bulk, error) {
			stored, err := s.o.Admin.Bulks(ctx, scope, kinds, after, limit)
			bulks := make([]wire.Bulk, len(stored))
			for i := 0; i < len(stored) && err == nil; i++ {
				bulks[i], err = s.progress(ctx, stored[i])
			}
			return bulks, err
		})
	})
}

// BulkCalls lists what a bulk action did to each call, oldest first. An empty result means any.
func (s *Service) BulkCalls(ctx context.Context, id uuid.UUID, result string, page wire.Page) (wire.List[wire.BulkCall], error) {
	return readOwn(ctx, s, model.Viewer, func(ctx context.Context, scope *model.Scope) (list wire.List[wire.BulkCall], _ error) {
		var wanted []model.BulkResult
		for r := range model.BulkDropped + 1 {
			if result == "" || result == r.String() {
				wanted = append(wanted, r)
			}
		}
		if len(wanted) == 0 {
			return list, wire.Invalid("result", "%.40q is not a result such as delivered, failed or skipped", result)
		}
		if _, err := s.findBulk(ctx, scope, id); err != nil {
			return list, err
		}
		return paginate(page, func(c wire.BulkCall) uuid.UUID { return c.ID }, func(after uuid.UUID, limit int) ([]wire.BulkCall, error) {
			listed, err := s.o.Admin.BulkCalls(ctx, id, wanted, after, limit)
			if err != nil {
				return nil, err
			}
			return s.showBulkCalls(ctx, listed)
		})
	})
}

func (s *Service) showBulkCalls(ctx context.Context, listed []model.BulkCall) ([]wire.BulkCall, error) {
	ids := make([]uuid.UUID, len(listed))
	for i, c := range listed {
		ids[i] = c.ID
	}
	calls, err := s.callsByKey(ctx, ids, false)
	shown := make([]wire.BulkCall, len(listed))
	for i, c := range listed {
		now := calls[c.Key()]
		shown[i] = wire.BulkCall{
			ID: c.ID, API: c.API, Workload: c.Workload, Method: now.Method, URL: now.URL, State: now.State,
			Result: c.Result.String(), Status: int(c.Status), Reason: c.Reason,
		}
	}
	return shown, err
}

func (s *Service) callsByKey(ctx context.Context, ids []uuid.UUID, withBodies bool) (map[model.Key]model.Call, error) {
	calls, err := s.o.Archive.Calls(ctx, ids, withBodies)
	byKey := make(map[model.Key]model.Call, len(calls))
	for _, c := range calls {
		byKey[c.Key] = c
	}
	return byKey, err
}

func (s *Service) findBulk(ctx context.Context, scope *model.Scope, id uuid.UUID) (model.Bulk, error) {
	b, found, err := s.o.Admin.Bulk(ctx, id)
	if err == nil && !found {
		err = notFound("There is no such bulk retry or cancel.")
	} else if err == nil && !scope.Covers(b.Owners) {
		err = outside(scope)
	}
	return b, err
}

func (s *Service) progress(ctx context.Context, b model.Bulk) (wire.Bulk, error) {
	counts, err := s.o.Admin.BulkCounts(ctx, b.ID)
	shown := showBulk(ctx, b, counts)
	if err == nil && shown.Unsent > 0 {
		shown.Retrying, err = s.o.Admin.StillOwed(ctx, b.ID)
	}
	return shown, err
}

var bulkStates = map[model.BulkPhase]wire.BulkState{
	model.BulkRunning: wire.BulkRunning, model.BulkStopping: wire.BulkStopped,
	model.BulkStopped: wire.BulkStopped, model.BulkDone: wire.BulkDone,
}

func showBulk(ctx context.Context, b model.Bulk, n model.BulkCounts) wire.Bulk {
	if b.Phase >= model.BulkStopped { // stored history leaves a call queued if it ended as a twin or as superseded
		n[model.BulkDropped], n[model.BulkQueued] = n[model.BulkDropped]+n[model.BulkQueued], 0
	}
	shown := wire.Bulk{
		ID: b.ID, Kind: b.Kind, State: bulkStates[b.Phase], Filter: showFilter(ctx, filterOf(b), b.Owners), Actor: b.Actor, Note: b.Note,
		AllowDuplicate: b.AllowDuplicate, CreatedAt: b.CreatedAt, UpdatedAt: b.UpdatedAt, Matched: n.Total(), BulkCounts: showCounts(n),
		StoppedBy: b.StoppedBy, Edited: b.Edited,
	}
	if shown.State == wire.BulkStopped {
		shown.Unsent = n[model.BulkMatched] + n[model.BulkWithdrawn]
	}
	return shown
}

func showCounts(n model.BulkCounts) wire.BulkCounts {
	return wire.BulkCounts{
		Queued: n.HandedOver(), Skipped: n.Skipped(), Unsafe: n[model.BulkUnsafe], NotSealed: n[model.BulkNotSealed],
		Delivered: n[model.BulkDelivered], Failed: n[model.BulkFailed], Withdrawn: n[model.BulkWithdrawn], Cancelled: n[model.BulkCancelled],
	}
}

// filterOf reads what it can of a bulk action's filter. The filter only describes
// the calls, and an error would hide every bulk action listed beside it.
func filterOf(b model.Bulk) wire.CallFilter {
	values, _ := url.ParseQuery(b.Filter)
	filter, _ := wire.ParseCallFilter(values, b.CreatedAt)
	return filter
}
