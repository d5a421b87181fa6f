package gate

import (
	"context"

	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// membership is a permit's part for the call's partition.
type membership struct {
	family    *family // nil without partition_by
	partition call.Partition
	began     breaker.Millis
	test      *Permit // the partition's trial, if the call is that
}

// AcquirePartition is Acquire for a listed API that has partition_by. The call must pass the API's breaker and its partition's.
func (g *Gate) AcquirePartition(ctx context.Context, api *policy.API, partition call.Partition) (Permit, *Refusal) {
	c := g.circuit(api.Name, api)
	c.mu.Lock()
	defer c.mu.Unlock()
	if api != c.api {
		c.configure(api)
	}
	permit, refusal := c.family.admit(ctx, partition)
	return observed(api, permit, refusal)
}

// admit looks before it asks, so that one breaker's trial is not spent on a call that the other refuses.
func (f *family) admit(ctx context.Context, partition call.Partition) (Permit, *Refusal) {
	parent, now := f.parent, f.parent.gate.clock.Now()
	child := f.child(partition, now)
	if child != nil {
		switch refusal := child.barred(); {
		case refusal == nil:
		case refusal.Cause == call.CauseForcedOpen:
			return Permit{}, refusal
		case parent.forcedFor() <= 0 && parent.barred() == nil:
			return Permit{}, refusal
		}
	}
	permit, refusal := parent.admit(ctx)
	if permit.circuit == nil {
		return permit, refusal // refused, or the API's breaker is disabled or held closed
	}
	permit.membership = membership{family: f, partition: partition, began: now}
	if child == nil {
		return permit, nil
	}
	own, refusal := child.admit(ctx)
	f.review(child)
	if refusal != nil {
		parent.judge(permit, Neutral)
		return Permit{}, refusal
	}
	if own.Trial() {
		permit.test = new(own)
	}
	return permit, nil
}

// report gives a result to the partition's breaker, and to the API's only what it says of the API.
func (f *family) report(p Permit, result Result) {
	parent := f.parent
	parent.mu.Lock()
	defer parent.mu.Unlock()
	counted := f.judgePartition(p, result)
	switch {
	case p.trial != "" && result == Failure && (!counted || !f.secondToFail(p.partition)):
		parent.judge(p, Neutral)
	case p.trial != "" || result == Success && !f.census.mostFail(parent.rules):
		parent.judge(p, result)
	case counted && result == Failure:
		f.accuse()
	}
}

// judgePartition reports whether the result was an ordinary one of a closed partition.
func (f *family) judgePartition(p Permit, result Result) (counted bool) {
	parent, now := f.parent, f.parent.gate.clock.Now()
	if p.test != nil {
		p.test.circuit.judge(*p.test, result)
		f.review(p.test.circuit)
		if result == Success {
			f.census.note(p.partition, result, now, parent.rules)
		}
		return false
	}
	if result == Neutral {
		return false
	}
	child := f.child(p.partition, now)
	if child == nil && result == Failure {
		child = f.adopt(p.partition, now)
	}
	if child != nil && (child.forcedFor() > 0 || child.state() != breaker.Closed || p.began < child.own.View().Since) {
		return false // it is held, or the call began before a transition
	}
	if result == Success || p.trial == "" && p.ownGen == parent.own.View().Gen {
		f.census.note(p.partition, result, now, parent.rules)
	}
	if child != nil {
		if result == Failure {
			child.troubled = now
		}
		child.judge(Permit{ownGen: child.own.View().Gen}, result)
		f.review(child)
	}
	return true
}

// secondToFail keeps one dead partition from holding the API's breaker open: a
// trial has failed once two partitions have failed it that had not before.
func (f *family) secondToFail(partition call.Partition) bool {
	if _, again := f.tried[partition]; again {
		return false
	}
	if f.tried == nil || len(f.tried) >= minPartitions {
		f.tried = map[call.Partition]struct{}{}
	}
	f.tried[partition] = struct{}{}
	return len(f.tried)%2 == 0
}

// accuse gives the API's breaker a full run of failures, if most partitions fail.
func (f *family) accuse() {
	parent := f.parent
	if f.census.mostFail(parent.rules) && parent.forcedFor() <= 0 && parent.state() == breaker.Closed {
		parent.countRun(parent.rules.Threshold)
	}
}

// noteState tells the census of a partition's breaker, which other agents' failures may have opened.
func (f *family) noteState(partition call.Partition, state breaker.State) {
	f.census.setOpen(partition, state != breaker.Closed, f.parent.rules)
	if state != breaker.Closed {
		f.accuse()
	}
}

// restart is for a transition of the API's breaker.
func (f *family) restart(closed bool) {
	if f.census.forgive(); closed {
		f.tried = nil
	}
}

// silenceOf is the partition's own, since an answer to one account says nothing of another.
func (f *family) silenceOf(partition call.Partition) *silence {
	now := f.parent.gate.clock.Now()
	child := f.child(partition, now)
	if child == nil {
		child = f.adopt(partition, now)
	}
	child.troubled = now
	return &child.silence
}
