package gate

import (
	"time"

	"github.com/outrigger-io/outrigger/shared/breaker"
)

// fleetCopy is this agent's knowledge of the fleet's breaker, and what it owes Redis.
type fleetCopy struct {
	board    *breaker.Board // the last one seen; nil before the first
	view     breaker.View
	linked   bool             // view is current, and so in force
	override breaker.Override // outlives the link, and an emptied Redis

	tally   tally
	rejoin  bool // Redis may have missed or lost what this agent knows
	accuser bool // its report may have raised a doubt, so it comes back when that is due

	trials   map[string]fleetTrial // under way
	verdicts []breaker.Verdict     // until Redis has confirmed them
	asking   int
	stalled  bool // an ask went unanswered: make no more calls wait until Redis speaks
}

// forcedFor is the time left on a person's override.
func (c *circuit) forcedFor() time.Duration {
	if c.override.Until == 0 {
		return 0
	}
	left := (c.override.Until - c.board.Clock.Now()).Duration()
	if left <= 0 {
		c.override.Until = 0
	}
	return left
}

// follow takes in a board.
func (c *circuit) follow(board *breaker.Board) {
	if c.board != nil && board.Received.Before(c.board.Received) {
		return
	}
	view := board.View(c.key)
	if c.family != nil && c.board == nil {
		c.family.learn(board)
	}
	was := c.view.State
	sameEpoch := c.board != nil && c.board.Epoch == board.Epoch
	moved := sameEpoch && view.Gen != c.view.Gen
	if !sameEpoch {
		c.trials, c.verdicts = nil, nil
	}
	c.rejoin = c.rejoin || !c.linked || !sameEpoch
	c.board, c.view, c.linked, c.stalled = board, view, true, false

	if o := board.Overrides[c.key]; o.Since > c.override.Since {
		c.override = o
		moved = moved || o.Active(board.At)
	}
	if moved || c.inherited || view.State != breaker.Closed {
		c.yield()
		c.rejoin = false
	}
	if c.parent != nil && (moved && view.State == breaker.Closed || was == breaker.Closed && view.State != was) {
		c.parent.family.noteState(c.partition, view.State)
	}
}

// unlink hands the fleet's state to the agent's own breaker.
func (c *circuit) unlink() {
	if !c.linked {
		return
	}
	c.linked = false
	c.release()
	if c.family != nil {
		c.family.unlink()
	}
	if c.view.State != breaker.Closed {
		since := c.gate.clock.Millis(c.board.Clock.Time(c.view.Since))
		if c.view.State == breaker.HalfOpen {
			since -= c.rules.Cooldown
		}
		c.own.Reset(breaker.Open, since)
		c.inherited = true
	}
}

// urgent reports whether Redis should hear from this circuit before the next periodic report.
func (c *circuit) urgent() bool {
	t := &c.tally
	return t.run > 0 || c.view.Due != 0 && t.successes > 0 || c.held != nil && t.failures > 0 ||
		c.rejoin || len(c.verdicts) > 0 || c.stalled
}

// step takes what is owed to Redis. Counts are sent at most once: if they are lost, the rejoin makes up for them.
func (c *circuit) step(epoch string) (step breaker.Step, owed bool) {
	if !c.linked || c.board.Epoch != epoch {
		return step, false
	}
	step = breaker.Step{Name: c.key, Rules: c.rules, Gen: c.view.Gen, Verdicts: c.verdicts, Renew: c.renewals()}
	c.accuser = c.accuser && c.view.Due != 0

	u, rejoin := c.tally.take(), c.rejoin
	if c.rejoin = false; rejoin {
		u = c.ownRun()
	}
	if u != (unsent{}) || rejoin && !c.tally.lastSuccess.IsZero() {
		clock := c.board.Clock
		step.Counts = &breaker.Counts{
			Successes: u.successes, Failures: u.failures, Run: u.run, RunStart: clock.Millis(u.runStart),
			LastSuccess: clock.Millis(c.tally.lastSuccess), Expected: clock.Millis(c.tally.expected()), Rejoin: rejoin,
		}
		c.accuser = true
	}
	if c.rules.Parent {
		c.family.census.age(c.gate.clock.Now(), c.rules.Window)
		step.Census = new(c.family.census.count())
		owed = step.Census.Well > 0
	}
	return step, owed || step.Counts != nil || len(step.Verdicts) > 0 || len(step.Renew) > 0 || c.accuser
}

// ownRun restates the agent's own breaker as a run of failures.
func (c *circuit) ownRun() unsent {
	run, start := c.own.Run()
	if own := c.own.View(); own.State != breaker.Closed {
		run, start = max(1, c.rules.Threshold), own.Since
	}
	if run == 0 {
		return unsent{}
	}
	// Rounding to milliseconds must not put the run before this agent's own last success.
	at := c.gate.clock.Time(start)
	if at.Before(c.tally.lastSuccess) {
		at = c.tally.lastSuccess
	}
	return unsent{run: run, runStart: at}
}
