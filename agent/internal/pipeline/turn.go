package pipeline

import (
	"cmp"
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
	if l.Place, free = l.pipeline.chains.Ask(ctx, l.OrderKey, l.content()); !free {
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
func (l *live) judgeKinship(ctx context.Context, first call.State) kinship {
	setsValue := !l.Identity.Resource.IsZero() && !l.change().Opaque()
	provenTwin := !setsValue && l.twin.Marked && !l.twin.Doubted
	switch {
	case provenTwin || !l.ordered() || !l.followed(ctx, first):
		return sameWrite
	case setsValue || l.API.Retry.AllowDuplicates:
		return ownWrite
	}
	return maybeTwin // a job that is run again looks the same, and must not be doubled
}

// followed reports whether another write of the order key may have come since the call's first.
func (l *live) followed(ctx context.Context, first call.State) bool {
	if l.twin.Followed {
		return true
	}
	if l.keepsLatest() && !l.Identity.Content.IsZero() {
		if latest := l.pipeline.chains.Latest(ctx, l.OrderKey, l.API.Retry.CollapseWindow); latest.Since != 0 {
			return latest.Content != l.Identity.Content || latest.Since > l.twin.Place
		}
		if first == call.Success {
			return true // a write that went live has left no mark
		}
	}
	return l.pipeline.chains.Followed(ctx, l.OrderKey, l.twin.Place)
}

// keepsLatest reports whether a write could be taken for a twin by its content alone.
func (l *live) keepsLatest() bool { return l.API.Retry.Collapsing() == policy.CollapseIdentical }

// setLatest tells other agents of a write that does not go live.
func (l *live) setLatest(ctx context.Context) {
	if l.keepsLatest() {
		l.pipeline.chains.SetLatest(ctx, l.OrderKey, order.Latest{Content: l.content(), Since: l.Place}, l.API.Retry.CollapseWindow)
	}
}

// content is the call's id where it has no content hash, so that it is like no other.
func (l *live) content() call.Hash { return cmp.Or(l.Identity.Content, call.Hash(l.ID)) }

// refuseMaybeTwin leaves the call to a person. Whoever then repeats another write of its key is doubted too.
func (l *live) refuseMaybeTwin(ctx context.Context) {
	l.doubted = true
	l.pipeline.twins.Doubt(l.twin, l.OrderKey, l.Start)
	if l.ordered() {
		l.setLatest(ctx)
	}
	l.refuseTwin("This call repeats one that has been or will be delivered, and another write may have come between them, so a person must decide")
}

// promiseInChain makes the call durable, with a mark on its order key if it has one.
func (l *live) promiseInChain(exchange *record.Exchange) error {
	ctx := l.request.Context()
	if !l.ordered() {
		return l.pipeline.recorder.Promise(ctx, exchange)
	}
	if l.Place == 0 { // it failed before it could ask
		l.Place, _ = l.pipeline.chains.Ask(ctx, l.OrderKey, l.content())
	}
	l.setLatest(ctx)
	return l.pipeline.chains.Join(ctx, order.Mark{Key: l.OrderKey, Place: l.Place, ID: l.ID}, func() error {
		return l.pipeline.recorder.Promise(ctx, exchange)
	})
}
