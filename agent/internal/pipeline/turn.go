package pipeline

import (
	"context"
	"slices"

	"github.com/outrigger-io/outrigger/agent/internal/record"
	"github.com/outrigger-io/outrigger/agent/internal/upstream"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/order"
)

// ordered leaves out a read that could not be queued: it changes nothing, so it has nothing to wait for.
func (l *live) ordered() bool {
	return !l.OrderKey.IsZero() && l.pipeline.chains != nil && (!upstream.IsRead(l.Method) || slices.Contains(l.API.Retry.Methods, l.Method))
}

// hasTurn reports whether no earlier call of the order key is owed. It comes before the gate, which thus never counts its refusal.
func (l *live) hasTurn(ctx context.Context) bool {
	if !l.ordered() {
		return true
	}
	var free bool
	if l.Place, free = l.pipeline.chains.Ask(ctx, l.OrderKey); !free {
		l.Outcome, l.Cause = call.NotSent, call.CauseInOrder
	}
	return free
}

// setsValueAgain reports whether the call repeats a waiting write that another of its order key has followed, perhaps through
// another agent. It is then a write of its own: to take the first's place would leave that other's value standing.
func (l *live) setsValueAgain(ctx context.Context) bool {
	setsValue := !l.Identity.Resource.IsZero() && !l.change().Opaque()
	return setsValue && l.ordered() && l.pipeline.chains.Followed(ctx, l.OrderKey, l.twin.Place)
}

// promiseInChain makes the call durable, with a mark on its order key if it has one.
func (l *live) promiseInChain(exchange *record.Exchange) error {
	ctx := l.request.Context()
	if !l.ordered() {
		return l.pipeline.recorder.Promise(ctx, exchange)
	}
	if l.Place == 0 { // it failed before it could ask
		l.Place, _ = l.pipeline.chains.Ask(ctx, l.OrderKey)
	}
	return l.pipeline.chains.Join(ctx, order.Mark{Key: l.OrderKey, Place: l.Place, ID: l.ID}, func() error {
		return l.pipeline.recorder.Promise(ctx, exchange)
	})
}
