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

func (c *circuit) countOwn(now breaker.Millis, counts breaker.Counts) {
	own := c.own.View()
	before := own.Due
	c.own.Count(c.ownRules, now, own.Gen, &c.self, counts)
	if counts.Failures == 0 && before == 0 {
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
	switch ends := t.From == breaker.Closed || t.To == breaker.Closed; {
	case c.parent != nil && !ends:
		return // of a partition, only the start and end of a time open are recorded
	case c.parent != nil:
		c.parent.family.noteState(c.partition, t.To)
	case c.family != nil && t.To == breaker.Closed:
		c.family.restart(true)
	}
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
	if c.family != nil {
		c.family.restart(c.view.State == breaker.Closed)
	}
}

func (c *circuit) release() {
	if c.held != nil {
		c.publish(c.held)
		c.held = nil
	}
}

func (c *circuit) record(from, to breaker.State, reason breaker.Reason) *call.Record {
	return &call.Record{
		Kind: call.KindTransition, ID: call.NewID(), API: c.name, Partition: c.partition, Unlisted: c.unlisted, Start: time.Now(),
		Transition: call.Transition{From: string(from), To: string(to), Reason: string(reason), OfPartition: c.parent != nil},
	}
}

func (c *circuit) publish(r *call.Record) {
	if c.parent == nil {
		c.gate.log.Info("this agent's own breaker changed", "api", c.name, "to", r.Transition.To, "reason", r.Transition.Reason)
	} else { // there may be thousands
		c.gate.log.Debug("this agent's own breaker of a partition changed", "api", c.name, "partition", c.partition, "to", r.Transition.To)
	}
	c.gate.emit(r)
}
