package uplink

import (
	"time"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/control"
)

// carry makes a retry and then, for as long as each is delivered, those that follow it in its order key's chain.
func (u *Uplink) carry(agent Agent, errand *control.Retry) (gated bool) {
	gated, delivered := agent.Retry(u.errands.ctx, errand)
	rest := errand.GetThen()
	for ; len(rest) > 0 && delivered && u.mayFollow(rest[0], errand.GetStartByMs()); rest = rest[1:] {
		rest[0].StartByMs = errand.GetStartByMs()
		gated, delivered = agent.Retry(u.errands.ctx, rest[0])
	}
	declineFollowers(agent, rest)
	return gated
}

func (u *Uplink) mayFollow(errand *control.Retry, startBy int64) bool {
	if errand.GetAfterStored() {
		u.options.Spool.Sync()
		select {
		case <-u.options.Spool.Shipped():
		case <-time.After(time.Duration(startBy-u.Clock()) * time.Millisecond):
			return false
		case <-u.errands.ctx.Done():
			return false
		}
	}
	return u.Clock() <= startBy && !u.errands.isDraining()
}

func declineFollowers(agent Agent, errands []*control.Retry) {
	for _, errand := range errands {
		agent.Decline(errand, call.CauseInOrder)
	}
}
