package gate

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// circuit is the two breakers of one API, or of one of its partitions. acquire, report
// and the timers take mu; every other method expects it held.
type circuit struct {
	gate     *Gate
	name     string // the API's
	key      breaker.Name
	unlisted bool

	mu       *sync.Mutex // an API's partitions share its own
	api      *policy.API
	rules    breaker.Rules // the fleet's
	ownRules breaker.Rules
	silence  silence
	family   *family // nil unless the API has had partition_by
	kinship
	ownCopy
	fleetCopy
}

func newCircuit(g *Gate, name string, api *policy.API, unlisted bool) *circuit {
	c := &circuit{gate: g, name: name, key: breaker.Name(name), unlisted: unlisted, mu: &sync.Mutex{}}
	c.start(api)
	return c
}

func (c *circuit) start(api *policy.API) {
	c.own = breaker.NewMachine(c.ownMoved)
	c.view.State = breaker.Closed
	c.configure(api)
}

func (c *circuit) configure(api *policy.API) {
	c.api, c.rules = api, breaker.RulesOf(api.Breaker)
	if len(api.PartitionBy) > 0 && c.parent == nil && !c.unlisted {
		c.rules = c.rules.OfParent()
		if c.family == nil {
			if c.family = newFamily(c); c.board != nil {
				c.family.learn(c.board)
			}
		}
	}
	c.ownRules = c.rules
	c.ownRules.Alone, c.ownRules.Lease = true, breaker.Millis(c.trialLimit().Milliseconds())
}

// trialLimit is how long one call may hold a trial, so that an endless one cannot wedge the breaker.
func (c *circuit) trialLimit() time.Duration {
	_, retry := c.api.RetryRange(func(r *policy.Retry) time.Duration { return r.Timeout })
	return max(time.Minute, c.api.Timeout, retry, c.api.Breaker.AbandonedAfter)
}

func (c *circuit) acquire(ctx context.Context, api *policy.API) (Permit, *Refusal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if api != c.api {
		c.configure(api)
	}
	return c.admit(ctx)
}

func (c *circuit) admit(ctx context.Context) (Permit, *Refusal) {
	disabled := c.api.Breaker.Mode == policy.Disabled
	if c.linked && c.view.State != breaker.Closed && c.forcedFor() <= 0 && !disabled {
		if permit, granted := c.askFleet(ctx); granted {
			return permit, nil
		}
	}

	switch left := c.forcedFor(); {
	case left > 0 && c.override.State == breaker.Open:
		return Permit{}, c.refuse(call.CauseForcedOpen, left)
	case left > 0 || disabled:
		return Permit{}, nil
	case c.linked && c.view.State != breaker.Closed:
		return Permit{}, c.refuseOpen(c.view, c.board.Clock.Now())
	}

	own := c.own.View()
	if own.State == breaker.Closed {
		return Permit{circuit: c, ownGen: own.Gen}, nil
	}
	now := c.gate.clock.Now()
	if own.TrialFree(c.ownRules, now) {
		id := rand.Text()
		granted := c.own.Ask(c.ownRules, now, id)
		if own = c.own.View(); granted {
			return Permit{circuit: c, ownGen: own.Gen, trial: id}, nil
		}
	}
	return Permit{}, c.refuseOpen(own, now)
}

// barred returns the refusal that admit is sure to give, or nil. It changes nothing.
func (c *circuit) barred() *Refusal {
	switch left := c.forcedFor(); {
	case c.state() == breaker.Closed:
	case left > 0:
		return c.refuse(call.CauseForcedOpen, left)
	case c.linked && c.view.State != breaker.Closed:
		if !c.mayAsk() {
			return c.refuseOpen(c.view, c.board.Clock.Now())
		}
	default:
		if own, now := c.own.View(), c.gate.clock.Now(); !own.TrialFree(c.ownRules, now) {
			return c.refuseOpen(own, now)
		}
	}
	return nil
}

func (c *circuit) refuseOpen(v breaker.View, now breaker.Millis) *Refusal {
	if v.State != breaker.Open {
		return c.refuse(call.CauseBreakerOpen, 0)
	}
	return c.refuse(call.CauseBreakerOpen, (v.Since + c.rules.Cooldown - now).Duration())
}

func (c *circuit) refuse(cause call.Cause, left time.Duration) *Refusal {
	return &Refusal{Cause: cause, RetryAfter: max(left, time.Second), OfPartition: c.parent != nil}
}

func (c *circuit) report(p Permit, result Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.judge(p, result)
}

func (c *circuit) judge(p Permit, result Result) {
	at := time.Now()
	if result == Success {
		c.silence = silence{answered: at}
	}
	if p.fleetTrial {
		c.endFleetTrial(p.trial, result)
		return
	}
	if p.ownGen != c.own.View().Gen {
		return // it began before a transition of either breaker
	}
	now := c.gate.clock.Millis(at)
	switch {
	case p.trial != "":
		c.own.Judge(c.ownRules, now, breaker.Verdict{Trial: p.trial, Gen: p.ownGen, Result: result})
	case result == Success:
		c.countOwn(now, breaker.Counts{Successes: 1, LastSuccess: now})
	case result == Failure:
		c.countOwn(now, breaker.Counts{Failures: 1, Run: 1, RunStart: now})
	}
	if result != Neutral && !c.unlisted {
		c.tally.add(at, result, 1)
		if c.linked && c.urgent() {
			signal(c.gate.kicks)
		}
	}
}

// countRun counts n failures that no one call had.
func (c *circuit) countRun(n int) {
	at := time.Now()
	now := c.gate.clock.Millis(at)
	c.countOwn(now, breaker.Counts{Failures: n, Run: n, RunStart: now})
	c.tally.add(at, Failure, n)
	signal(c.gate.kicks)
}

// state is the position that calls meet.
func (c *circuit) state() breaker.State {
	switch {
	case c.forcedFor() > 0:
		return c.override.State
	case c.api.Breaker.Mode == policy.Disabled:
		return breaker.Closed
	case c.linked && c.view.State != breaker.Closed:
		return c.view.State
	default:
		return c.own.View().State
	}
}
