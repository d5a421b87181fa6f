package chaos_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"
)

// longestCalm keeps a run going that has stalled, so that the checks can say why.
const longestCalm = 30 * time.Second

// campaign injects the faults.
type campaign struct {
	history
	system       *system
	vendor       *vendor
	app          *application
	wantPromises int64
	wantFaults   int
	began        time.Time
}

// run injects bursts that each have every kind of fault, and spreads them evenly over the promises.
// Between them the backlog drains at full speed, which it could not reach between single faults.
func (c *campaign) run() {
	c.began = time.Now()
	faults := c.system.faults(c.vendor, func(agent int) {
		c.kills = append(c.kills, agentKill{agent, time.Now()})
		c.app.lose(agent)
	})
	dice := rand.New(rand.NewPCG(*seed, 0))
	for burst := 0; len(c.spells) < c.wantFaults || c.app.promised.Load() < c.wantPromises; burst++ {
		dice.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		if burst%2 == 0 { // a lost Redis excuses disorder, so the other faults need bursts in which they come first
			slices.SortStableFunc(faults, func(a, b fault) int { return cmp.Compare(a.upsets/reach, b.upsets/reach) })
		}
		c.app.quota.Store(c.share(len(c.spells) + len(faults)))
		for _, f := range faults {
			length, from := faultLength(dice), time.Now()
			f.inject(dice, func() { time.Sleep(length) })
			c.spells = append(c.spells, spell{f.upsets, from, time.Now()})
			time.Sleep(length / 4)
		}
		c.awaitProgress(c.share(len(c.spells) - 2*len(faults)))
		c.system.t.Logf("%s: %d of %d faults, %d of %d promised, %d applied", time.Since(c.began).Round(time.Second),
			len(c.spells), max(c.wantFaults, len(faults)), c.app.promised.Load(), c.wantPromises, c.vendor.applied.Load())
	}
}

// share is the promises that go with so many faults.
func (c *campaign) share(faults int) int64 {
	return c.wantPromises * int64(min(max(faults, 0), c.wantFaults)) / int64(c.wantFaults)
}

// awaitProgress leaves a backlog for the next burst to meet.
func (c *campaign) awaitProgress(applied int64) {
	for began := time.Now(); time.Since(began) < longestCalm; time.Sleep(20 * time.Millisecond) {
		if c.app.promised.Load() >= c.app.quota.Load() && c.vendor.applied.Load() >= applied {
			return
		}
	}
}
