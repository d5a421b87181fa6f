package retry

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/shared/call"
)

// Request puts the calls on the scheduler's own path, due now. The map has an
// entry for every id: nil, or why that call was refused.
func (e *Engine) Request(ctx context.Context, ids []uuid.UUID, ask lifecycle.Ask) (map[uuid.UUID]error, error) {
	return e.RequestEach(ctx, ids, ask.OfAll)
}

// RequestEach is Request with an Ask for each call. They are recorded together, so that those of one order key go in their order.
func (e *Engine) RequestEach(ctx context.Context, ids []uuid.UUID, askOf lifecycle.Asks) (map[uuid.UUID]error, error) {
	added, refusals, err := e.request(ctx, ids, askOf)
	if err != nil {
		return nil, err
	}
	return refusals, e.recordFor(ctx, added, refusals)
}

// Preview returns what Request would, and changes nothing.
func (e *Engine) Preview(ctx context.Context, ids []uuid.UUID, ask lifecycle.Ask) (map[uuid.UUID]error, error) {
	_, refusals, err := e.request(ctx, ids, ask.OfAll)
	return refusals, err
}

func (e *Engine) request(ctx context.Context, ids []uuid.UUID, askOf lifecycle.Asks) ([]model.Fact, map[uuid.UUID]error, error) {
	calls, err := e.Calls(ctx, ids)
	if err != nil {
		return nil, nil, err
	}
	p := e.Policy.Current()
	places, err := e.Place(ctx, p, calls)
	if err != nil {
		return nil, nil, err
	}
	var moves []model.Fact
	now := e.Now()
	for c, api := range places {
		moves = append(moves, c.Follow(api, now)...)
	}
	if err := e.Relate(ctx, calls); err != nil {
		return nil, nil, err
	}
	added, refusals := consider(ids, calls, func(c *lifecycle.Call) ([]model.Fact, error) {
		ask := askOf(c.ID)
		if c.Asked(ask.ID) {
			return nil, nil
		}
		return c.Admit(ask, places[c], now)
	})
	return append(moves, added...), refusals, nil
}

// Cancel gives a call up, or dismisses one that has ended. An attempt already on its way may still deliver it.
func (e *Engine) Cancel(ctx context.Context, id, auditID uuid.UUID) error {
	refusals, err := e.intervene(ctx, []uuid.UUID{id}, func(c *lifecycle.Call) ([]model.Fact, error) {
		if c.Delivered() {
			return nil, lifecycle.ErrDelivered
		}
		return c.Cancel(auditID, e.Now()), nil
	})
	if err != nil {
		return err
	}
	return refusals[id]
}

// CancelEach is Cancel for many calls, less those that anyone has dealt with since they were shown. The map is as Request's.
func (e *Engine) CancelEach(ctx context.Context, ids []uuid.UUID, auditID uuid.UUID, shown time.Time) (map[uuid.UUID]error, error) {
	return e.intervene(ctx, ids, e.cancelling(auditID, shown))
}

// PreviewCancel returns what CancelEach would, and changes nothing.
func (e *Engine) PreviewCancel(ctx context.Context, ids []uuid.UUID, auditID uuid.UUID, shown time.Time) (map[uuid.UUID]error, error) {
	calls, err := e.Calls(ctx, ids)
	_, refusals := consider(ids, calls, e.cancelling(auditID, shown))
	return refusals, err
}

func (e *Engine) cancelling(auditID uuid.UUID, shown time.Time) intervention {
	return func(c *lifecycle.Call) ([]model.Fact, error) {
		switch state, _ := c.State(); {
		case c.CancelledBy(auditID):
			return nil, nil
		case state == call.Success:
			return nil, lifecycle.ErrDelivered
		case state == call.Cancelled:
			return nil, lifecycle.ErrCancelled
		case c.DecidedSince(shown):
			return nil, lifecycle.ErrDecided
		}
		return c.Cancel(auditID, e.Now()), nil
	}
}

// Withdraw takes back the requests of one Ask that have not been sent. Each call returns to its earlier state.
func (e *Engine) Withdraw(ctx context.Context, ids []uuid.UUID, askID uuid.UUID) error {
	_, err := e.intervene(ctx, ids, func(c *lifecycle.Call) ([]model.Fact, error) {
		if !c.Asked(askID) || c.Delivered() {
			return nil, nil
		}
		return []model.Fact{c.Withdraw(askID, e.Now())}, nil
	})
	return err
}

// intervention returns the facts that a person's act on a call adds, and why it is refused if it is.
type intervention func(*lifecycle.Call) ([]model.Fact, error)

func (e *Engine) intervene(ctx context.Context, ids []uuid.UUID, act intervention) (map[uuid.UUID]error, error) {
	calls, err := e.Calls(ctx, ids)
	if err != nil {
		return nil, err
	}
	added, refusals := consider(ids, calls, act)
	return refusals, e.recordFor(ctx, added, refusals)
}

// recordFor settles an accepted call that gains no fact too, in case whoever added it died before that.
func (e *Engine) recordFor(ctx context.Context, added []model.Fact, refusals map[uuid.UUID]error) error {
	accepted := slices.DeleteFunc(slices.Collect(maps.Keys(refusals)), func(id uuid.UUID) bool { return refusals[id] != nil })
	return e.Record(ctx, added, accepted...)
}

func consider(ids []uuid.UUID, calls []*lifecycle.Call, act intervention) (added []model.Fact, refusals map[uuid.UUID]error) {
	refusals = make(map[uuid.UUID]error, len(ids))
	for _, id := range ids {
		refusals[id] = lifecycle.ErrNotFound
	}
	for _, c := range calls {
		facts, refusal := act(c)
		added = append(added, facts...)
		// Another workload may have reused the id. Its refusal must not hide this call's acceptance.
		if refusals[c.ID] != nil {
			refusals[c.ID] = refusal
		}
	}
	return added, refusals
}
