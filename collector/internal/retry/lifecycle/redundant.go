package lifecycle

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// afterOther is how long a call waits for another that is being sent.
const afterOther = 2 * time.Second

// Review is the last word on a call that is due, given its twins and the other writes to its resource.
// The facts are to be recorded whatever the step is. A step that neither sends nor is due has ended the call.
func (c *Call) Review(p *policy.Policy, api *policy.API, now time.Time) ([]model.Fact, Step) {
	// Only the later of two that are owed gives way, so that they cannot each end for the other.
	if carrier := c.carrier(func(twin *Call) bool { return twin.Open() && c.follows(twin) || twin.Child() != uuid.Nil }); carrier != nil {
		if c.doubtful {
			return c.add(c.End(call.Failed, call.ReasonMaybeDuplicate, now)), Step{}
		}
		return c.endFor(carrier, now), Step{}
	}
	for twin := range c.twins {
		if len(twin.Live) > 0 {
			return nil, Step{Due: now.Add(afterOther)}
		}
	}
	if !c.Overruled() && !c.safeWithTwins(api, now) {
		return c.add(c.End(call.Failed, call.ReasonUnsafe, now)), Step{}
	}
	if c.Settings(api).Retry.Supersede && !c.Overwrites() {
		if c.superseded() {
			return c.add(c.End(call.Failed, call.ReasonSuperseded, now)), Step{}
		}
		if due, wait := c.behindRival(p, now); wait {
			return nil, Step{Due: due}
		}
	}
	return c.Absorb(now), Step{Send: true, Due: now}
}

// Overwrites reports whether a person has allowed the next send although it undoes a newer write.
func (h *History) Overwrites() bool { return h.Pending && h.Request.Overwrite }

// Redundant reports whether the call ended because another made it needless.
func (h *History) Redundant() bool {
	_, reason := h.State()
	return reason == call.ReasonDuplicate || reason == call.ReasonSuperseded
}

// Change is what the call does to its resource.
func (c *Call) Change() call.Change {
	return call.Change{Method: c.Origin.Method, Fields: c.Original.Identity.Fields}
}

// replacedBy goes by the call's latest twin, since that is when the application last wanted this value.
func (c *Call) replacedBy(w *Rival) bool {
	latest := c.ID
	if n := len(c.Twins); n > 0 {
		latest = c.Twins[n-1].ID
	}
	return after(w.ID, latest) && w.Replaces(c.Change())
}

// stands reports whether the write has been applied, or may have been and will not be sent again.
func (w *Rival) stands() bool {
	if h := w.History; h != nil {
		return h.Delivered() || !h.Open() && h.maybeApplied
	}
	return w.Outcome != ""
}

func (c *Call) superseded() bool {
	return slices.ContainsFunc(c.Rivals, func(w Rival) bool { return w.stands() && c.replacedBy(&w) && !c.leftToChain(&w) })
}

// behindRival holds a write back while another is owed that must come first: sent together, they could arrive in either order.
// A change to the whole goes before all older ones, and a change to a part after those that it overlaps, so no two wait for each other.
func (c *Call) behindRival(p *policy.Policy, now time.Time) (due time.Time, wait bool) {
	for i := range c.Rivals {
		w := &c.Rivals[i]
		first := w.Whole() && c.replacedBy(w) || !c.Change().Whole() && after(c.ID, w.ID) && w.Overlaps(c.Change())
		if !first || w.History == nil || !w.History.Open() || c.leftToChain(w) {
			continue
		}
		if w.History.AwaitsTurn() && after(w.ID, c.ID) { // what it is behind may be waiting for this one
			continue
		}
		if len(w.History.Live) > 0 || w.History.AwaitsTurn() {
			return now.Add(afterOther), true
		}
		if next := Decide(w.History, p, now); next.Send || !c.Pending {
			return earlier(later(next.Due, now), now.Add(recheckEvery)).Add(afterOther), true
		}
	}
	return now, false
}

// OneToAResource returns the calls that must wait, because another of them writes to the same resource. The one
// that goes is the newest that replaces the whole, or else the oldest PATCH, since each may hold what the others lack.
func OneToAResource(calls []*Call, now time.Time) (waiting map[uuid.UUID]Step) {
	SortByAge(calls)
	first, waiting := map[call.Hash]*Call{}, map[uuid.UUID]Step{}
	for _, c := range calls {
		resource := c.Original.Identity.Resource
		switch other := first[resource]; {
		case resource.IsZero():
		case other == nil:
			first[resource] = c
		case !c.Change().Whole():
			waiting[c.ID] = Step{Due: now.Add(afterOther)}
		default:
			first[resource], waiting[other.ID] = c, Step{Due: now.Add(afterOther)}
		}
	}
	return waiting
}
