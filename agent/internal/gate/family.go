package gate

import (
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/call"
)

const (
	// Limit: partitions of one API that an agent remembers, if its memory allows.
	maxPartitions = 100_000
	// What a partition costs, at worst, in the two cohorts of the census and as a circuit.
	censusBytes, circuitBytes = 128, 2048
	// However many APIs divide the memory, each has room for these.
	minPartitions, minCircuits = 1000, 64

	// idleCircuit is how long a run of failures waits for the partition's next call.
	idleCircuit breaker.Millis = 600_000
	sweepEvery                 = 10 * time.Second
)

// family is the partitions of one API. A partition that is well is only a line in the census.
// It has a circuit while it has failures, or while the fleet or a person has something to say of it.
// The parent's mu guards it all.
type family struct {
	parent    *circuit
	census    census
	children  *simplelru.LRU[call.Partition, *circuit]
	owing     map[*circuit]struct{}               // the children that Redis has yet to hear from
	overrides map[call.Partition]breaker.Override // outlive the link, and an emptied Redis
	tried     map[call.Partition]struct{}         // have failed a trial of the parent since it was last closed
}

// kinship is what only a partition's circuit has.
type kinship struct {
	parent    *circuit
	partition call.Partition
	used      breaker.Millis
	troubled  breaker.Millis // its making, or its last failure
	stepped   time.Time
}

func newFamily(parent *circuit) *family {
	f := &family{parent: parent, owing: map[*circuit]struct{}{}, overrides: map[call.Partition]breaker.Override{}}
	f.children, _ = simplelru.NewLRU(1, func(_ call.Partition, c *circuit) { // fails only for a size below 1
		if len(c.trials)+len(c.verdicts) == 0 {
			delete(f.owing, c)
		}
	})
	f.resize(0)
	return f
}

// resize gives half of the memory to the census, and half to circuits.
func (f *family) resize(bytes int64) {
	f.census.room = min(max(int(bytes/2/censusBytes), minPartitions), maxPartitions)
	f.children.Resize(min(max(int(bytes/2/circuitBytes), minCircuits), maxPartitions))
}

// child returns nil for a partition that needs no circuit.
func (f *family) child(partition call.Partition, now breaker.Millis) *circuit {
	if c, ok := f.children.Get(partition); ok {
		if c.used = now; c.api != f.parent.api {
			c.configure(f.parent.api)
		}
		return c
	}
	board := f.parent.board
	if board == nil {
		return nil
	}
	if o, ok := f.overrides[partition]; ok && o.Active(board.Clock.Now()) || !board.Partitions.View(f.parent.name, partition).Quiet() {
		return f.adopt(partition, now)
	}
	return nil
}

// adopt makes a partition's circuit, which starts with the successes that the census knows of.
func (f *family) adopt(partition call.Partition, now breaker.Millis) *circuit {
	parent := f.parent
	c := &circuit{gate: parent.gate, name: parent.name, key: breaker.PartitionName(parent.name, partition), mu: parent.mu}
	c.kinship = kinship{parent: parent, partition: partition, used: now, troubled: now}
	c.start(parent.api)

	if n, last, gap := f.census.successes(partition, now, c.rules.Window); last != 0 {
		c.own.Count(c.ownRules, now, 0, &c.self, breaker.Counts{Successes: n, LastSuccess: last})
		c.tally.successes, c.tally.lastSuccess = n, c.gate.clock.Time(last)
		copy(c.tally.gaps[:], slices.Repeat([]time.Duration{gap.Duration()}, len(c.tally.gaps)))
		c.silence.answered = c.tally.lastSuccess
	}
	if parent.board != nil {
		c.override = f.overrides[partition]
		c.follow(parent.board)
		if c.rejoin = false; !parent.linked {
			c.unlink()
		}
	}
	f.children.Add(partition, c)
	f.review(c)
	return c
}

// sweep forgets what is idle.
func (f *family) sweep(now breaker.Millis) {
	f.census.age(now, f.parent.rules.Window)
	for _, c := range f.children.Values() {
		if _, owing := f.owing[c]; !owing && c.spent(now) {
			f.children.Remove(c.partition)
		}
	}
}

// spent reports whether a partition's circuit holds nothing that is worth keeping and could not be made again.
func (c *circuit) spent(now breaker.Millis) bool {
	run, _ := c.own.Run()
	switch {
	case c.own.View().State != breaker.Closed:
		return now-c.used > c.rules.Cooldown+breaker.PartitionIdle
	case run > 0 || !c.view.Quiet() || c.forcedFor() > 0:
		return now-c.used > max(idleCircuit, c.rules.Window)
	default:
		return now-c.troubled > c.rules.Window
	}
}
