package retry

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/fleet"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	// How long after its claim an order may begin. It stretches while ClickHouse
	// is slow, or every order would expire before its claim had been read back.
	leastStartWithin, mostStartWithin = 5 * time.Second, time.Minute
	// reportWithin is the time left for a result to come back before its claim lapses.
	reportWithin = 10 * time.Second
)

// batch takes leased calls of one queue through claim, read-back and order.
type batch struct {
	*Engine
	policy *policy.Policy
	api    *policy.API
	queue  store.Queue
	sender string
	slots  *fleet.Slots
	bytes  uint64 // in the bodies that it has loaded

	added     []store.Fact // releases and ends, recorded once the orders are out
	unsettled []uuid.UUID  // leased, but with something other than a send to do
	moved     []entry
}

// candidate is a call that is due.
type candidate struct {
	history
	envelope store.Envelope
	claim    store.Fact
}

func (b *batch) send(ctx context.Context, ids []uuid.UUID) error {
	due, err := b.findDue(ctx, ids)
	if err != nil {
		return err
	}
	due = b.dropSuperseded(ctx, b.dropUnkeyed(due))
	b.reserve(due)
	defer b.slots.Free()
	for room := b.slots.Len(); len(due) > room; due = due[:len(due)-1] {
		b.moved = append(b.moved, due[len(due)-1].entry(step{send: true, due: b.now()}))
	}
	err = b.claimAndOrder(ctx, due)
	b.reschedule(ctx, b.moved)
	return errors.Join(err, b.finish(ctx))
}

func (b *batch) reserve(due []*candidate) {
	orders, total := make([]int, len(due)), 0
	for i, c := range due {
		orders[i] = fleet.SlotsFor(c.envelope.Sealed)
		total += orders[i]
	}
	if len(due) > 0 {
		b.slotsACall.Store(b.api.Name, total/len(due))
	}
	b.slots = b.Fleet.Reserve(b.sender, b.api.Name, orders)
}

func (b *batch) findDue(ctx context.Context, ids []uuid.UUID) ([]*candidate, error) {
	known, err := b.Store.Facts(ctx, ids)
	if err != nil {
		return nil, err
	}
	var due []*candidate
	var dueIDs []uuid.UUID
	now := b.now()
	for _, id := range ids {
		switch h, ok := fold(known[store.Key{ID: id, Workload: b.queue.Workload}]); {
		case !ok || h.queue() != b.queue:
			b.moved = append(b.moved, entry{queue: b.queue, id: id, ended: true})
		case !h.open() || !decide(&h, b.policy, now).send:
			b.unsettled = append(b.unsettled, id)
		case b.bytes >= batchBytes:
			b.moved = append(b.moved, h.entry(step{send: true, due: now}))
		default:
			due, dueIDs, b.bytes = append(due, &candidate{history: h}), append(dueIDs, id), b.bytes+h.origin.Size
		}
	}
	envelopes, err := b.Store.Envelopes(ctx, dueIDs)
	for _, c := range due {
		c.envelope = envelopes[c.origin.Key]
	}
	return due, err
}

func (b *batch) claimAndOrder(ctx context.Context, due []*candidate) error {
	if len(due) == 0 {
		return nil
	}
	claimedAt, now, startWithin := time.Now(), b.now(), startWindow(time.Duration(b.lastClaimTook.Load()))
	claims := make([]store.Fact, len(due))
	entries := make([]entry, len(due))
	for i, c := range due {
		c.claim = store.Fact{
			Key: c.origin.Key, Kind: store.FactClaim, At: now, Ref: uuid.New(), Round: c.round, Attempt: c.retries + 1,
			Sender: b.sender, Automatic: !c.pending, Until: now.Add(startWithin + b.api.Retry.Timeout + reportWithin),
		}
		claims[i], entries[i] = c.claim, c.entry(step{due: c.claim.Until})
	}
	var known map[store.Key][]store.Fact
	err := b.Store.AppendFacts(ctx, claims)
	if err == nil {
		known, err = b.Store.Facts(ctx, idsOf(claims))
	}
	// This comes before the orders, or it could overwrite what a quick result schedules.
	b.reschedule(ctx, entries)
	b.lastClaimTook.Store(int64(time.Since(claimedAt)))
	for i, c := range due {
		// After an error the claims may be stored all the same, so they are released.
		cause := call.CauseAgentBusy
		if err == nil && b.holdsSoleClaim(c, known[c.origin.Key]) {
			cause = b.order(i, c, claimedAt.Add(startWithin))
		}
		if cause != "" {
			b.added = append(b.added, release(c.claim, cause, b.now(), 0))
		}
	}
	b.metrics.countClaims(ctx, b.api.Name, len(due))
	return err
}

func startWindow(lastClaimTook time.Duration) time.Duration {
	return min(leastStartWithin+3*lastClaimTook, mostStartWithin).Truncate(time.Millisecond)
}

// holdsSoleClaim reports whether the claim is stored, and the call would be sent as it was claimed if the claim were not there.
func (b *batch) holdsSoleClaim(c *candidate, facts []store.Fact) bool {
	h, ok := fold(facts)
	if !ok || !h.open() || len(h.live) != 1 || h.live[0].Ref != c.claim.Ref {
		return false
	}
	h, _ = fold(slices.DeleteFunc(facts, func(f store.Fact) bool { return f.Ref == c.claim.Ref }))
	return h.open() && h.round == c.round && h.retries == c.retries && h.pending == c.pending && decide(&h, b.policy, b.now()).send
}

// order hands the call to an agent, or returns why it could not.
func (b *batch) order(place int, c *candidate, startBy time.Time) call.Cause {
	sealed, err := b.Fleet.Reseal(c.origin.ID, c.envelope.Sealed, b.queue.Workload, b.sender)
	if err != nil || len(sealed) == 0 {
		return call.CauseUnsealable
	}
	order := &control.Retry{
		OrderId: c.claim.Ref[:], CallId: c.claim.ID[:], Api: b.api.Name, Sealed: sealed, Attempt: c.claim.Attempt,
		TimeoutMs: b.api.Retry.Timeout.Milliseconds(), TraceId: c.envelope.TraceID, SpanId: c.envelope.SpanID,
	}
	if c.last.Outcome == call.Unauthorized && !c.pending {
		order.RejectedCredentials = c.last.Credentials
	}
	engine, claim := b.Engine, c.claim // not the batch, whose envelopes the order would keep alive
	if !b.slots.Send(place, order, startBy, func() { engine.unstored.add(release(claim, call.CauseAgentBusy, engine.now(), 0)) }) {
		return call.CauseAgentBusy
	}
	return ""
}

// finish records what the batch did not send.
func (b *batch) finish(ctx context.Context) error {
	if err := b.Store.AppendFacts(ctx, b.added); err != nil {
		b.unstored.add(b.added...)
		return err
	}
	b.metrics.countEnds(ctx, b.added)
	return b.settle(ctx, append(b.unsettled, idsOf(b.added)...))
}
