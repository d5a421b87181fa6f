package lifecycle

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// operation is a set of twins, as it is being gathered.
type operation struct {
	calls    []*Call
	failedAt time.Time // when its latest call ended
	answered bool      // the application has seen it succeed, so the next such write is a new one
}

// GroupTwins sets the Twins of one workload's calls to one API. It keeps to what their
// agents saw, and applies the agent's own rule to the calls that no one agent saw together.
func GroupTwins(calls []*Call, retry *policy.Retry) {
	SortByAge(calls)
	var all []*operation
	doubted := map[uuid.UUID]bool{}
	byID, byKey, byContent := map[uuid.UUID]*operation{}, map[call.Hash]*operation{}, map[call.Hash][]*operation{}
	for _, c := range calls {
		o, id := &c.Original, &c.Original.Identity
		alike := slices.DeleteFunc(byContent[id.Content], func(op *operation) bool {
			return op.answered || o.Start.Sub(op.failedAt) >= retry.CollapseWindow
		})
		var op *operation
		c.guessed, c.doubtful = false, false
		switch {
		case o.DuplicateOf != uuid.Nil:
			op = byID[o.DuplicateOf]
			c.doubtful = c.Origin.Promised && doubted[o.DuplicateOf] // it carries what that one was not promised
		case byKey[id.Operation] != nil:
			op = byKey[id.Operation]
		case id.Resource.IsZero() || c.Change().Opaque(): // of writes that set the same value, the newest supersedes the rest
			op = repeated(alike, o, retry.Collapsing())
			c.guessed = op != nil && c.Ordered() && !id.Repeat
			if c.guessed && retry.AllowDuplicates {
				op = repeated(slices.DeleteFunc(slices.Clone(alike), c.mayChangeBack), o, retry.Collapsing())
			} else if c.guessed && c.mayChangeBack(op) {
				c.doubtful, doubted[o.ID] = true, true
			}
		}
		if op == nil {
			op = new(operation)
			all, alike = append(all, op), append(alike, op)
		}
		op.calls, op.failedAt = append(op.calls, c), later(op.failedAt, o.End)
		op.answered = op.answered || o.Outcome == call.Delivered || o.Cause == call.CauseReplayed
		byID[o.ID], byID[o.DuplicateOf] = op, op
		if !id.Operation.IsZero() {
			byKey[id.Operation] = op
		}
		if !id.Content.IsZero() {
			byContent[id.Content] = alike
		}
	}
	for _, op := range all {
		for _, c := range op.calls {
			c.Twins = op.calls
		}
	}
}

// mayChangeBack reports whether another write of the order key came between the operation and the call, or could
// have: once the operation was delivered, one could go live, and its record may still be in a spool.
func (c *Call) mayChangeBack(op *operation) bool {
	return c.lastOther > op.calls[0].Original.Position() ||
		slices.ContainsFunc(op.calls, func(twin *Call) bool { return twin.Delivered() && twin.Last.At.Before(c.Original.Start) })
}

// Guessed reports whether GroupTwins took an ordered call for a twin by its content alone.
func (c *Call) Guessed() bool { return c.guessed }

// NoteWrites tells a call of the writes of its order key, for the next GroupTwins. If one came between
// the call and its first, it may be a change back (hold, release, hold), and not a repeat.
func (c *Call) NoteWrites(writes []model.OrderedWrite) {
	for _, w := range writes {
		if o := &c.Original; w.OrderKey == o.OrderKey && w.Content != o.Identity.Content && w.Position < o.Position() {
			c.lastOther = max(c.lastOther, w.Position)
		}
	}
}

// repeated picks the operation that a call repeats, of those with its content. One that had not yet failed when it began is another.
func repeated(alike []*operation, o *model.Original, rule policy.Collapse) (found *operation) {
	for _, op := range alike {
		switch {
		case op.failedAt.Truncate(time.Millisecond).After(o.Start):
		case rule == policy.CollapseIdentical:
			return op
		case o.Identity.Repeat:
			found = op
		}
	}
	return found
}

// apart reports whether a person has sent the call as a write of its own, which takes it out of its operation.
func (c *Call) apart() bool { return c.Request != nil && c.Request.Apart }

// twins yields the other calls of the operation.
func (c *Call) twins(yield func(*Call) bool) {
	if c.apart() && (c.Open() || c.Delivered()) {
		return
	}
	for _, twin := range c.Twins {
		if twin != c && !twin.apart() && !yield(twin) {
			return
		}
	}
}

// carrier is the twin that has been delivered, or else the first that is eligible, or nil.
func (c *Call) carrier(eligible func(*Call) bool) (found *Call) {
	for twin := range c.twins {
		if twin.Delivered() {
			return twin
		}
		if found == nil && eligible(twin) {
			found = twin
		}
	}
	return found
}

// safeWithTwins counts a twin's attempts as the call's own.
func (c *Call) safeWithTwins(api *policy.API, now time.Time) bool {
	if !c.safe(api, now) {
		return false
	}
	for twin := range c.twins {
		if twin.maybeApplied {
			// A key that the agent added is each call's own, unless the agent knew of the doubt and used it again.
			o := &c.Original
			reused := o.DuplicateOf != uuid.Nil && after(c.ID, twin.ID) && o.Start.Sub(c.Twins[0].Original.Start) < c.Settings(api).Retry.CollapseWindow
			sameKey := reused || !o.Identity.Operation.IsZero() && o.Identity.Content.IsZero()
			together := twin.History
			together.keyMissing = twin.keyMissing || c.keyMissing || !sameKey
			together.Origin.Keyed = c.Origin.Keyed
			if !together.safe(api, now) {
				return false
			}
		}
	}
	return true
}

// Absorb returns the facts that end the call's twins as its duplicates. Only a delivery ends those that are still owed,
// and only a person those that may be writes of their own.
func (c *Call) Absorb(now time.Time) (facts []model.Fact) {
	for twin := range c.twins {
		state, reason := twin.State()
		mayBeOwn := reason == call.ReasonMaybeDuplicate || twin.doubtful && twin.follows(c)
		if state != call.Success && state != call.Cancelled && !mayBeOwn && (c.Delivered() || !twin.Open()) {
			facts = append(facts, twin.endFor(c, now)...)
		}
	}
	return facts
}

func (c *Call) endFor(carrier *Call, now time.Time) []model.Fact {
	end := c.End(call.Cancelled, call.ReasonDuplicate, now)
	end.Twin = carrier.ID
	return c.add(end)
}
