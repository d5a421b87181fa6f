package retry

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Why a person's request on one call is refused.
var (
	ErrNotFound  = errors.New("no such call")
	ErrDelivered = errors.New("the call has been delivered")
	ErrUnsafe    = errors.New("an earlier attempt may have been applied, and the call is not safe to repeat")
	ErrNotSealed = errors.New("the call's request was not kept, or its API is not in the policy, so it cannot be sent again")
	ErrUnderWay  = errors.New("a retry of the call is already under way")
)

// doubleClick is how soon after a request another counts as the same gesture, even if the first has been answered.
const doubleClick = 500 * time.Millisecond

// Ask is a person's request for one more send.
type Ask struct {
	ID             uuid.UUID // the audit entry or bulk retry; asking again with it changes nothing
	AllowDuplicate bool      // permits one send that may repeat a write, or overwrite a newer one
	Urgent         bool      // goes to the front of its queue
	DryRun         bool
}

// Request puts the calls on the scheduler's own path, due now. The map has an
// entry for every id: nil, or why that call was refused.
func (e *Engine) Request(ctx context.Context, ids []uuid.UUID, ask Ask) (map[uuid.UUID]error, error) {
	p := e.Policy.Current()
	return e.intervene(ctx, ids, ask.DryRun, func(h *history, original store.Original, now time.Time) (*store.Fact, error) {
		if h.asked(ask.ID) {
			return nil, nil
		}
		if err := h.admit(ask, original, p.API(original.API), now); err != nil {
			return nil, err
		}
		request := &store.Fact{
			Kind: store.FactRequest, Round: h.nextRound, Ref: ask.ID,
			AllowDuplicate: ask.AllowDuplicate, Automatic: h.open() && h.automatic,
		}
		if !ask.Urgent {
			request.Until = now
		}
		return request, nil
	})
}

func (h *history) admit(ask Ask, original store.Original, api *policy.API, now time.Time) error {
	waiting := h.open() && h.pending
	// A request that waits gives way only to one that asks for more.
	asksMore := waiting && (ask.Urgent && !urgent(h.request) || ask.AllowDuplicate && !h.request.AllowDuplicate)
	justAsked := h.request != nil && !h.pending && now.Sub(h.request.At) < doubleClick
	switch {
	case h.delivered():
		return ErrDelivered
	case !original.HasSealed || api == nil:
		return ErrNotSealed
	case waiting && !asksMore, h.open() && len(h.live) > 0:
		return ErrUnderWay
	case !ask.AllowDuplicate && !h.safe(api, now):
		return ErrUnsafe
	case justAsked:
		return ErrUnderWay
	}
	return nil
}

// Cancel gives a call up. An attempt already on its way may still deliver it.
func (e *Engine) Cancel(ctx context.Context, id, auditID uuid.UUID) error {
	refusals, err := e.intervene(ctx, []uuid.UUID{id}, false, func(h *history, _ store.Original, _ time.Time) (*store.Fact, error) {
		if h.delivered() {
			return nil, ErrDelivered
		}
		return &store.Fact{Kind: store.FactCancel, Round: h.nextRound - 1, Ref: auditID}, nil
	})
	if err != nil {
		return err
	}
	return refusals[id]
}

// Withdraw takes back the requests of one Ask that have not been sent. Each call returns to its earlier state.
func (e *Engine) Withdraw(ctx context.Context, ids []uuid.UUID, askID uuid.UUID) error {
	_, err := e.intervene(ctx, ids, false, func(h *history, _ store.Original, _ time.Time) (*store.Fact, error) {
		if !h.asked(askID) || h.delivered() {
			return nil, nil
		}
		return &store.Fact{Kind: store.FactWithdraw, Ref: askID}, nil
	})
	return err
}

// intervention returns the fact that a person adds to a call, or nil if it is already there.
type intervention func(h *history, original store.Original, now time.Time) (*store.Fact, error)

func (e *Engine) intervene(ctx context.Context, ids []uuid.UUID, dryRun bool, act intervention) (map[uuid.UUID]error, error) {
	originals, err := e.Store.Originals(ctx, ids)
	if err != nil {
		return nil, err
	}
	known, err := e.Store.Facts(ctx, ids)
	if err != nil {
		return nil, err
	}
	refusals := make(map[uuid.UUID]error, len(ids))
	for _, id := range ids {
		refusals[id] = ErrNotFound
	}
	now := e.now()
	var added []store.Fact
	accepted := map[uuid.UUID]bool{}
	for _, original := range originals {
		// A call that was never promised gets its origin when a person first acts on it.
		facts, fresh := known[original.Key], []store.Fact(nil)
		if len(facts) == 0 {
			fresh = []store.Fact{originOf(original, now)}
			facts = fresh
		}
		h, _ := fold(facts)
		fact, refusal := act(&h, original, now)
		// Another workload may have reused the id. Its refusal must not hide this call's acceptance.
		if refusal != nil {
			if !accepted[original.ID] {
				refusals[original.ID] = refusal
			}
			continue
		}
		accepted[original.ID], refusals[original.ID] = true, nil
		if fact != nil {
			fact.Key, fact.At = original.Key, now
			added = append(append(added, fresh...), *fact)
		}
	}
	if dryRun {
		return refusals, nil
	}
	if err := e.Store.AppendFacts(ctx, added); err != nil {
		return nil, err
	}
	return refusals, e.settle(ctx, slices.Collect(maps.Keys(accepted)))
}

func originOf(o store.Original, now time.Time) store.Fact {
	return store.Fact{
		Key: o.Key, Kind: store.FactOrigin, At: now, Automatic: o.State == call.Retrying, State: o.State, Reason: o.Reason,
		API: o.API, Method: o.Method, Size: o.Size, Keyed: o.Keyed, Outcome: o.Outcome, Cause: o.Cause, Status: o.Status,
	}
}
