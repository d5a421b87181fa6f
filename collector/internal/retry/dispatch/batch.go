package dispatch

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/outrigger-io/outrigger/collector/internal/fleet"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/collector/internal/retry/schedule"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// awaitRoom is how long a call that no agent has room for stands aside.
const awaitRoom = 500 * time.Millisecond

// batch is one queue's part of a round.
type batch struct {
	*Dispatcher
	policy *policy.Policy
	api    *policy.API
	queue  model.Queue
	sender string
	lots   []schedule.Lot
	slots  *fleet.Slots
	placer *lifecycle.Placer

	due       []*candidate
	added     []model.Fact // releases and ends, recorded once the rest are out
	unsettled []uuid.UUID  // leased, but with something other than a send to do
	moved     []schedule.Entry
	surplus   map[call.Partition]int // how many were put back for want of a place in the window
}

// candidate is a call that is due.
type candidate struct {
	*lifecycle.Call
	turn     int // among its batch's leased calls
	place    int // among its batch's slots
	envelope model.Envelope
	claim    model.Claim

	followers []*candidate     // the next of its chain, which go in a run with it
	then      []*control.Retry // their errands
}

func (c *candidate) entry(next lifecycle.Step) schedule.Entry {
	return schedule.EntryOf(&c.History, next)
}

func (b *batch) findDue(known map[model.Key][]model.Fact) {
	now := b.Now()
	for _, lot := range b.lots {
		line := model.Line{Queue: b.queue, Partition: lot.Partition}
		for _, id := range lot.IDs {
			switch h, ok := lifecycle.Fold(known[model.Key{ID: id, Workload: b.queue.Workload}]); {
			case !ok || h.Line() != line:
				b.moved, b.unsettled = append(b.moved, schedule.Entry{Line: line, ID: id, Ended: true}), append(b.unsettled, id)
			case !h.Open() || !lifecycle.Decide(&h, b.policy, now).Send:
				b.unsettled = append(b.unsettled, id)
			default:
				b.due = append(b.due, &candidate{Call: &lifecycle.Call{History: h}, turn: len(b.due)})
			}
		}
	}
}

// reserve keeps the due calls that fit in the agents and in so many bytes, and returns the bytes that are left.
func (b *batch) reserve(bytes int64) int64 {
	// The small go first, so that none waits behind one that does not fit.
	slices.SortStableFunc(b.due, func(x, y *candidate) int {
		return cmp.Compare(fleet.SlotsFor(x.Origin.Size), fleet.SlotsFor(y.Origin.Size))
	})
	var slots []int
	for left := bytes; len(slots) < len(b.due) && left > 0; {
		c := b.due[len(slots)]
		c.place, slots, left = len(slots), append(slots, fleet.SlotsFor(c.Origin.Size)), left-int64(c.Origin.Size)
	}
	b.slots = b.Fleet.Reserve(b.sender, b.api.Name, slots)
	for _, c := range b.due[b.slots.Len():] {
		b.moved = append(b.moved, c.entry(lifecycle.Step{Due: b.Now().Add(awaitRoom)}))
	}
	b.due = b.due[:b.slots.Len()]
	for _, c := range b.due {
		bytes -= int64(c.Origin.Size)
	}
	return bytes
}

// sendClaimed hands to agents the calls whose claims stand among the facts read back. It releases the other claims, and returns their calls.
func (b *batch) sendClaimed(ctx context.Context, known map[model.Key][]model.Fact, claimedAt time.Time, startWithin time.Duration) (unsent []*candidate) {
	for _, c := range b.due {
		cause := call.CauseAgentBusy
		if lifecycle.MaySend(c.claim, known[c.Origin.Key], b.policy, b.Now()) {
			b.confirmFollowers(c, known)
			cause = b.handOver(c, claimedAt.Add(c.StartWithin(startWithin, b.api, c.claim.At)))
		}
		if cause != "" {
			b.added = append(b.added, releases(claimsOf(c.followers), b.Now())...)
			b.added, unsent = append(b.added, lifecycle.Release(c.claim, cause, b.Now(), 0)), append(unsent, c)
		}
	}
	b.claims.Add(ctx, int64(len(b.due)), metric.WithAttributes(attribute.String("api", b.api.Name)))
	return unsent
}

// handOver gives the call to an agent, or returns why it could not.
func (b *batch) handOver(c *candidate, startBy time.Time) call.Cause {
	errand, cause := b.errandOf(c)
	if cause != "" {
		return cause
	}
	errand.Then = c.then
	d, claim, followers := b.Dispatcher, c.claim, claimsOf(c.followers) // not the batch, whose envelopes the errand would keep alive
	unsent := func() {
		d.unstored.add(append(releases(followers, d.Now()), lifecycle.Release(claim, call.CauseAgentBusy, d.Now(), 0))...)
	}
	if !b.slots.Send(c.place, errand, startBy, unsent) {
		return call.CauseAgentBusy
	}
	return ""
}

func (b *batch) errandOf(c *candidate) (*control.Retry, call.Cause) {
	sealed, cause := b.address(c)
	if cause != "" {
		return nil, cause
	}
	errand := &control.Retry{
		ErrandId: c.claim.ClaimID[:], CallId: c.claim.ID[:], Api: b.api.Name, Sealed: sealed, Attempt: c.claim.Attempt,
		TimeoutMs: c.Settings(b.api).Retry.Timeout.Milliseconds(), TraceId: c.envelope.TraceID, SpanId: c.envelope.SpanID,
		MaybeApplied: c.MaybeApplied(), LastStatus: uint32(c.Last.Status), Overwrite: c.Overwrites() || c.Overruled() && c.Request.Apart,
	}
	if c.Last.Outcome == call.Unauthorized && !c.Pending {
		errand.RejectedCredentials = c.Last.Credentials
	}
	return errand, ""
}
