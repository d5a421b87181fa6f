package lifecycle

import (
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

// Erase returns the facts that end a call whose content is to go. One that is delivered or cancelled stays as it is.
func (c *Call) Erase(now time.Time) []model.Fact {
	if state, _ := c.State(); state == call.Success || state == call.Cancelled {
		return nil
	}
	end := c.End(call.Cancelled, call.ReasonErased, now)
	end.Round = c.nextRound - 1
	return c.add(end)
}

// foldErasure ends the call for good, whatever ended it before and whatever is asked of it later.
func (h *History) foldErasure(facts []model.Fact) {
	for _, end := range ofKind[model.End](facts) {
		if end.Reason == call.ReasonErased {
			h.ended, h.erased = &ending{at: end.At, state: end.State, reason: end.Reason}, true
			h.touch(end.At)
			return
		}
	}
}
