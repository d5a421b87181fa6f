package gate

import (
	"hash/maphash"
	"maps"
	"math"

	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/call"
)

var partitionSeed = maphash.MakeSeed()

// census is the little that is known of each active partition: one that had a result in
// this window or the last. It holds no pointers, so the garbage collector never reads it.
type census struct {
	young, old cohort
	born       breaker.Millis // when young began
	room       int            // in each cohort
}

type cohort struct {
	members         map[uint64]activity
	failing, weight int
}

type activity struct {
	lastSuccess     breaker.Millis
	ok, okBefore    uint32 // in its cohort's window, and in the one before
	gap, earlierGap uint16 // milliseconds between the latest successes
	run             uint16 // failures since, up to the threshold
	failing         bool
}

func (h *cohort) put(key uint64, a activity) {
	if h.members == nil {
		h.members = map[uint64]activity{}
	}
	h.members[key] = a
	h.tot(a, 1)
}

func (h *cohort) tot(a activity, sign int) {
	if a.failing {
		h.failing += sign
		h.weight += sign * int(a.run)
	}
}

// age forgets the partitions that have been idle for a whole window.
func (c *census) age(now, window breaker.Millis) {
	switch passed := now - c.born; {
	case passed >= 2*window:
		c.young, c.old, c.born = cohort{}, cohort{}, now
	case passed >= window:
		c.young, c.old, c.born = cohort{}, c.young, c.born+window
	}
}

// note takes one result. A partition is failing from its second failure in a
// row, or from its first if it has hardly any successes to set against that.
func (c *census) note(partition call.Partition, result Result, now breaker.Millis, r breaker.Rules) {
	c.age(now, r.Window)
	key := maphash.String(partitionSeed, string(partition))
	a, young := c.young.members[key]
	if young {
		c.young.tot(a, -1)
	} else {
		a = c.promote(key, now)
	}
	if result == Success {
		if a.lastSuccess != 0 {
			a.gap, a.earlierGap = uint16(min(max(now-a.lastSuccess, 1), math.MaxUint16)), a.gap
		}
		a.ok, a.lastSuccess, a.run, a.failing = a.ok+1, now, 0, false
	} else {
		a.failing = a.failing || a.run > 0 || a.ok+a.okBefore <= 1
		a.run = uint16(min(int(a.run)+1, fullWeight(r)))
	}
	c.young.put(key, a)
}

// promote takes a partition out of the old cohort, if it is there, and makes room in the young one.
func (c *census) promote(key uint64, now breaker.Millis) activity {
	a := c.old.members[key]
	delete(c.old.members, key)
	c.old.tot(a, -1)
	if len(c.young.members) >= c.room {
		c.young, c.old, c.born = cohort{}, c.young, now
	}
	a.ok, a.okBefore = 0, a.ok
	return a
}

func (c *census) find(partition call.Partition) (key uint64, a activity, in *cohort) {
	key = maphash.String(partitionSeed, string(partition))
	for _, in := range []*cohort{&c.young, &c.old} {
		if a, ok := in.members[key]; ok {
			return key, a, in
		}
	}
	return key, a, nil
}

// setOpen tells that an active partition's breaker has opened, or closed again.
func (c *census) setOpen(partition call.Partition, open bool, r breaker.Rules) {
	key, a, in := c.find(partition)
	if in == nil {
		return
	}
	in.tot(a, -1)
	if a.failing, a.run = open, 0; open {
		a.run = uint16(fullWeight(r))
	}
	in.put(key, a)
}

// successes estimates a partition's within the window, and gives the time of the last and their usual gap.
func (c *census) successes(partition call.Partition, now, window breaker.Millis) (n int, last, gap breaker.Millis) {
	c.age(now, window)
	_, a, in := c.find(partition)
	if in == &c.old {
		a.ok, a.okBefore = 0, a.ok
	}
	left := float64(window-(now-c.born)) / float64(window)
	return int(a.ok) + int(float64(a.okBefore)*left), a.lastSuccess, breaker.Millis(min(a.gap, a.earlierGap))
}

func (c *census) count() breaker.Census {
	failing := c.young.failing + c.old.failing
	return breaker.Census{Well: len(c.young.members) + len(c.old.members) - failing, Failing: failing}
}

// mostFail also wants as many failures as would open two partitions, of which no partition supplies more than half.
func (c *census) mostFail(r breaker.Rules) bool {
	n := c.count()
	return n.Failing > max(1, n.Well) && c.young.weight+c.old.weight >= 2*fullWeight(r)
}

// forgive forgets the failing partitions, so that the API's breaker starts afresh.
func (c *census) forgive() {
	for _, h := range []*cohort{&c.young, &c.old} {
		if h.failing > 0 {
			maps.DeleteFunc(h.members, func(_ uint64, a activity) bool { return a.failing })
			h.failing, h.weight = 0, 0
		}
	}
}

func fullWeight(r breaker.Rules) int { return min(r.Threshold, math.MaxUint16) }
