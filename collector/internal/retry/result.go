package retry

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/shared/call"
)

// maxLinks bounds the way from a duplicate or an edited call to the one that carries its operation.
const maxLinks = 8

// Result says what has become of a call or, if it is a duplicate or has been edited, of its twin or its copy.
// forTwin tells that the application is waiting for it.
func (e *Engine) Result(ctx context.Context, key model.Key, forTwin bool) (result model.CallResult, _ error) {
	result.ID = key.ID
	for range maxLinks {
		h, err := e.historyOf(ctx, key)
		if err != nil || h == nil {
			return result, err
		}
		result = model.CallResult{ID: key.ID, API: h.Origin.API, MaybeApplied: result.MaybeApplied || h.MaybeApplied()}
		result.State, result.Reason = h.State()
		switch {
		case h.Open():
			p, now := e.Policy.Current(), e.Now()
			if result.Reason = lifecycle.Decide(h, p, now).Reason; forTwin {
				err = e.Record(ctx, h.Remind(p.API(h.Origin.API), now))
			}
		case h.Delivered():
			if result.Status, result.Sender = h.Last.Status, h.Last.Sender; result.Sender != "" {
				result.SealedReply, err = e.Ledger.SealedReply(ctx, key, h.Last.ClaimID)
			}
		case h.Child() != uuid.Nil:
			key.ID, result.State = h.Child(), call.Retrying // as it is while the copy is being stored
			continue
		case h.DuplicateOf() != uuid.Nil:
			key.ID = h.DuplicateOf()
			continue
		}
		return result, err
	}
	return result, nil
}

// historyOf is nil for a call that has not arrived.
func (e *Engine) historyOf(ctx context.Context, key model.Key) (*lifecycle.History, error) {
	ids := []uuid.UUID{key.ID}
	histories, err := e.Histories(ctx, ids)
	if h := histories[key]; h != nil || err != nil {
		return h, err
	}
	originals, err := e.Ledger.Originals(ctx, ids)
	if i := slices.IndexFunc(originals, func(o model.Original) bool { return o.Key == key }); i >= 0 {
		return &lifecycle.NewCall(originals[i], nil, e.Now()).History, nil
	}
	return nil, err
}
