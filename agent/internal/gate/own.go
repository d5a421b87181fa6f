package gate

import (
	"time"

	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/call"
)

// fleetGrace is how long an opening of the agent's own breaker goes unrecorded.
// If the fleet's opens within it, the two are one event, and the fleet records it.
const fleetGrace = time.Second

// ownCopy is the breaker that this agent runs alone.
type ownCopy struct {
	own       *breaker.Machine
	self      breaker.Reporter
	inherited bool         // it is open only because the fleet's was when Redis went away
	held      *call.Record // an opening within fleetGrace
}

func (c *circuit) countOwn(now breaker.Millis, gen int64, result Result) {
	counts := breaker.Counts{Successes: 1, LastSuccess: now}
	if result == Failure {
		counts = breaker.Counts{Failures: 1, Run: 1, RunStart: now}
	}
	before := c.own.View().Due
	c.own.Count(c.ownRules, now, gen, &c.self, counts)
	if result == Success && before == 0 {
		return // a success cannot raise a doubt worth acting on
	}
	c.own.Decide(c.ownRules, now)
	if due := c.own.View().Due; due != 0 && due != before {
		time.AfterFunc((due - now).Duration(), func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.own.Decide(c.ownRules, c.gate.clock.Now())
		})
	}
}

func (c *circuit) ownMoved(t breaker.Transition) {
	c.release()
	c.inherited = c.inherited && t.To == breaker.HalfOpen
	record := c.record(t.From, t.To, t.Reason)
	if !c.linked || t.From != breaker.Closed {
		c.publish(record)
		return
	}
	c.held = record
	signal(c.gate.kicks)
	time.AfterFunc(fleetGrace, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.held == record {
			c.release()
		}
	})
}

// yield closes the agent's own breaker, because the fleet's or a person's word replaces it.
func (c *circuit) yield() {
	if from := c.own.View().State; from != breaker.Closed && c.held == nil && (!c.inherited || from == breaker.HalfOpen) {
		c.publish(c.record(from, breaker.Closed, breaker.ReasonFleetTookOver))
	}
	c.held, c.inherited = nil, false
	c.own.Reset(breaker.Closed, c.gate.clock.Now())
	c.tally.take()
}

func (c *circuit) release() {
	if c.held != nil {
		c.publish(c.held)
		c.held = nil
	}
}

func (c *circuit) record(from, to breaker.State, reason breaker.Reason) *call.Record {
	return &call.Record{
		Kind: call.KindTransition, ID: call.NewID(), API: c.name, Unlisted: c.unlisted, Start: time.Now(),
		Transition: call.Transition{From: string(from), To: string(to), Reason: string(reason)},
	}
}

func (c *circuit) publish(r *call.Record) {
	c.gate.log.Info("this agent's own breaker changed", "api", c.name, "to", r.Transition.To, "reason", r.Transition.Reason)
	c.gate.emit(r)
}
