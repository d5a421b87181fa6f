package pipeline

import (
	"context"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/limit"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/control"
)

// Limit: a retry's wait for room under a limit, before it goes back to the schedule.
const retryPatience = 3 * time.Second

// passLimit follows the gate, so that a call which the breaker refuses spends no rate.
func (l *live) passLimit(ctx context.Context) bool {
	if l.API.Limit.Rate <= 0 {
		return true
	}
	granted := l.takeTurn(ctx, false, l.API.Limit.Wait)
	if ctx.Err() != nil || l.LimitWait > 0 && l.callerLeft() {
		l.Outcome, l.Cause, l.RetryAfter = call.NotSent, call.CauseCallerLeft, 0
		return false
	}
	return granted && l.passGateAgain(ctx)
}

// awaitTurn waits only while the errand may still start, so its attempt keeps the whole of its timeout.
// What could have forbidden the retry before the wait is asked again after it.
func (a *attempt) awaitTurn(ctx context.Context, errand *control.Retry) bool {
	if a.API.Limit.Rate <= 0 {
		return true
	}
	patience := retryPatience
	if clock := a.pipeline.clock; clock != nil {
		patience = min(patience, time.Duration(errand.StartByMs-clock())*time.Millisecond)
	}
	granted := a.takeTurn(ctx, true, patience)
	switch throttled := a.pipeline.throttles.left(a.API.Name, a.Partition); {
	case ctx.Err() != nil:
		a.decline(call.CauseAgentBusy, "the agent is stopping")
	case !granted || !a.passGateAgain(ctx):
		a.Declined = true
	case !errand.Overwrite && a.overtaken(a.API):
		a.decline(call.CauseOvertaken, "")
	case throttled > 0:
		a.decline(call.CauseThrottled, "")
		a.RetryAfter = throttled
	}
	return !a.Declined
}

func (a *attempt) takeTurn(ctx context.Context, retry bool, patience time.Duration) bool {
	a.turn = a.pipeline.limiter.Take(ctx, limit.Request{API: a.API, Partition: a.Partition, Retry: retry, Patience: patience})
	if a.LimitWait = a.turn.Waited; !a.turn.Granted {
		a.Outcome, a.Cause, a.RetryAfter = call.NotSent, call.CauseRateLimited, a.turn.RoomIn
	}
	return a.turn.Granted
}

// passGateAgain stops a call whose breaker opened while it waited.
func (a *attempt) passGateAgain(ctx context.Context) bool {
	if a.LimitWait == 0 || a.permit.Trial() {
		return true
	}
	a.report()
	return a.passGate(ctx)
}

// chargeRedirect counts a retry's further request. It is in the middle of an attempt, so it goes even if there is no room.
func (a *attempt) chargeRedirect(ctx context.Context) {
	if a.API.Limit.Rate > 0 {
		a.turn = a.pipeline.limiter.Take(ctx, limit.Request{API: a.API, Partition: a.Partition, Patience: min(a.API.Limit.Wait, retryPatience)})
	}
}

// returnTurn gives back the rate of a call that the API never saw.
func (a *attempt) returnTurn() {
	if a.Outcome == call.NotSent && a.Status == 0 {
		a.turn.Return()
	}
}

// unqueuedReason names the limit as why a call failed, where all else that could be said is that nobody asked for a retry.
func (a *attempt) unqueuedReason(reason call.Reason) call.Reason {
	if a.Cause == call.CauseRateLimited {
		return call.ReasonRateLimited
	}
	return reason
}
