package lifecycle

import (
	"slices"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// A run is the next calls of a chain, claimed together with its front. One agent sends each once the one
// before it is delivered, and declines the rest, so a chain drains at the API's pace and not the ledger's.
const (
	// LongestRun counts the calls that follow the front.
	// Limit: calls of an order key that are handed to an agent behind the first.
	LongestRun = 127
	// Limit: the same for keyless POSTs, which a lost agent leaves in doubt.
	longestUnsafeRun = 7
)

// MayFollow reports whether the call could be sent as the nth follower of a run, by its own facts.
func (h *History) MayFollow(n int, p *policy.Policy, api *policy.API, now time.Time) bool {
	turned := *h
	turned.turn = h.Turn(true, now)
	return h.AwaitsTurn() && !h.maybeApplied && Decide(&turned, p, now).Send && (n <= longestUnsafeRun || h.Repeatable(api, now))
}

// Unrivalled reports whether no twin and no other write bears on the call, so that Review would have nothing to say.
func (c *Call) Unrivalled() bool {
	for twin := range c.twins {
		if state, _ := twin.State(); state != call.Cancelled || twin.MaybeApplied() || len(twin.children) > 0 {
			return false
		}
	}
	return !slices.ContainsFunc(c.Rivals, func(w Rival) bool { return !c.leftToChain(&w) })
}

// MaySendInRun is MaySend for a follower, whose turn comes in the agent.
func MaySendInRun(claim model.Claim, facts []model.Fact, p *policy.Policy, now time.Time) bool {
	h, ok := Fold(facts)
	return ok && MaySend(claim, append(slices.Clip(facts), h.Turn(true, now)), p, now)
}

// AppliedAgain reports whether, were its result lost, the call would be sent again and take effect again.
// No follower may then go before that result is stored, or the repeat would undo it.
func (h *History) AppliedAgain(api *policy.API) bool {
	api = h.Settings(api)
	keyed := h.Origin.Keyed && !h.keyMissing && api.Retry.Idempotency.Header != ""
	return api.Retry.AllowDuplicates || !keyed && call.Idempotent(h.Origin.Method)
}
