package pipeline

import (
	"context"
	"slices"

	"github.com/outrigger-io/outrigger/agent/internal/record"
	"github.com/outrigger-io/outrigger/agent/internal/upstream"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/order"
	"github.com/outrigger-io/outrigger/shared/policy"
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

// kinship is what a call is to the owed write that it repeats.
type kinship int

const (
	sameWrite kinship = iota
	ownWrite
	maybeTwin // neither sent nor passed over: it is shown to a person
)

// judgeKinship matters when another write of the order key has come between the two, perhaps through another agent.
// To take the first's place would then leave that other's effect standing: hold, release, hold must not end on release.
func (l *live) judgeKinship(ctx context.Context) kinship {
	setsValue := !l.Identity.Resource.IsZero() && !l.change().Opaque()
	provenTwin := !setsValue && l.twin.Marked && !l.twin.Doubted
	if provenTwin || !l.ordered() {
		return sameWrite
	}
	switch changed := l.setLatest(ctx); {
	case !changed && !l.twin.Followed && !l.pipeline.chains.Followed(ctx, l.OrderKey, l.twin.Place):
		return sameWrite
	case setsValue || l.API.Retry.AllowDuplicates:
		return ownWrite
	}
	return maybeTwin // a job that is run again looks the same, and must not be doubled
}

// setLatest tells other agents of the write, where one could be taken for a twin by its content alone.
// It reports whether another write of the order key was the newest, though that one may have been delivered.
func (l *live) setLatest(ctx context.Context) (changed bool) {
	retry := &l.API.Retry
	return retry.Collapsing() == policy.CollapseIdentical && retry.CollapseWindow > 0 &&
		l.pipeline.chains.SetLatest(ctx, l.OrderKey, l.Identity.Content, retry.CollapseWindow)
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
	l.setLatest(ctx)
	return l.pipeline.chains.Join(ctx, order.Mark{Key: l.OrderKey, Place: l.Place, ID: l.ID}, func() error {
		return l.pipeline.recorder.Promise(ctx, exchange)
	})
}
