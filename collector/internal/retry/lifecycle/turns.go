package lifecycle

import (
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/order"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Limit: how long an order key waits for a call whose agent died before shipping it.
const LongestPatience = 5 * time.Minute

// Patience is LongestPatience, cut so as to leave the calls behind the mark half of their max_age.
func Patience(p *policy.Policy, api string) time.Duration {
	return min(LongestPatience, append(ShorterMaxAges(p, api), MaxAge(p, api))[0]/2)
}

// Ordered reports whether the call was made with an order key. It keeps to it whatever the policy says later.
func (h *History) Ordered() bool { return !h.Origin.OrderKey.IsZero() }

// Mark is where an ordered call stands. It keeps its place in every round.
func (h *History) Mark() order.Mark {
	return order.Mark{Key: h.Origin.OrderKey, Place: h.Origin.Place, ID: h.Origin.ID}
}

// AwaitsTurn reports whether an open call has yet to be told, in this round, that it is at the front of its chain.
// Until then it is not due, and so costs nothing.
func (h *History) AwaitsTurn() bool {
	return h.Ordered() && h.Open() && (!h.turn.Front || h.turn.Round < h.Round)
}

// HoldsChain reports whether later calls of its key must wait. One that was
// cancelled does for as long as an attempt at it may be on its way, and one that was edited until its copy is owed.
func (h *History) HoldsChain(now time.Time) bool { return h.Open() || now.Before(h.busyUntil()) }

func (h *History) busyUntil() (until time.Time) {
	if !h.Open() {
		for _, claim := range h.Live {
			until = later(until, claim.Expires)
		}
	}
	if len(h.children) > 0 && !h.handedOver {
		until = later(until, h.ended.at.Add(HandOverWithin))
	}
	return until
}

// Standing is the fold of so many facts, as the call's chain has it.
func (h *History) Standing(facts int) model.Standing {
	return model.Standing{
		Mark: h.Mark(), Workload: h.Origin.Workload, Facts: uint32(facts),
		Ended: !h.Open(), HasTurn: h.Open() && !h.AwaitsTurn(), BusyUntil: h.busyUntil(),
	}
}

// Turn is the fact that puts the call at the front of its chain, or takes it from there.
func (h *History) Turn(front bool, now time.Time) model.Turn {
	return model.Turn{Stamp: h.stamp(now), Round: h.Round, Seq: h.turn.Seq + 1, Front: front}
}

func (h *History) foldTurns(facts []model.Fact) {
	// Their numbers decide, since collectors' clocks may differ.
	for _, turn := range ofKind[model.Turn](facts) {
		if turn.Round == afterEveryRound {
			h.handedOver = true
		} else if turn.Seq >= h.turn.Seq {
			h.turn = turn
		}
	}
}

// onlyWaited reports whether nothing has failed: the call was queued for its turn, and so needs no backoff.
func (h *History) onlyWaited() bool { return h.Last.Cause == call.CauseInOrder }

// sharesChain reports whether the other call, which may be nil, has the same order key.
func (h *History) sharesChain(other *History) bool {
	return other != nil && h.Ordered() && h.Origin.OrderKey == other.Origin.OrderKey
}

// follows reports whether the call came after another: by their places if they share a chain, or else by their agents' clocks.
func (c *Call) follows(other *Call) bool {
	if c.sharesChain(&other.History) {
		return c.Mark().Compare(other.Mark()) > 0
	}
	return after(c.ID, other.ID)
}

// leftToChain reports whether the chain alone decides between the call and another write. Each is then sent in its turn,
// whatever their agents' clocks say. Only a call that a person brings back can find that a later one has gone before it.
func (c *Call) leftToChain(w *Rival) bool {
	inFirstRound := c.Open() && c.automatic
	return c.Ordered() && w.OrderKey == c.Origin.OrderKey && (inFirstRound || w.History != nil && w.History.Open())
}

// Obstacle judges the marks that stand before a call. It returns the first that holds
// it back, if any does, and those that stand for nothing. known is read after the marks.
func Obstacle(ahead []order.Sighting, known map[order.Mark]*History, patience time.Duration, now time.Time) (wait *model.Wait, void []order.Mark) {
	for _, seen := range ahead {
		h := known[seen.Mark]
		switch stands := h != nil && h.HoldsChain(now) || h == nil && seen.Awaited(patience); {
		case !stands:
			void = append(void, seen.Mark)
		case wait == nil:
			wait = &model.Wait{Behind: seen.ID, Unarrived: h == nil}
		}
	}
	return wait, void
}
