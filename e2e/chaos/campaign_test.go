package chaos_test

import (
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// recovery is how long the agents may take to find Redis again, and the collectors to make their login.
	recovery = 2 * time.Second
	// longestCalm keeps a run going that has stalled, so that the checks can say why.
	longestCalm = 10 * time.Second
)

// history is when things were broken.
type history struct {
	spells []spell
	kills  []agentKill
}

type spell struct {
	upsets   upset
	from, to time.Time
}

type agentKill struct {
	agent int
	at    time.Time
}

// upset reports whether a fault of at least this kind, or the recovery from it, fell between two times.
func (h history) upset(least upset, from, to time.Time) bool {
	return slices.ContainsFunc(h.spells, func(s spell) bool {
		return s.upsets >= least && s.from.Before(to) && s.to.Add(recovery).After(from)
	})
}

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

// run spreads the faults evenly over the making of the promises and their delivery.
func (c *campaign) run() {
	c.began = time.Now()
	faults := c.system.faults(c.vendor, func(agent int) {
		c.kills = append(c.kills, agentKill{agent, time.Now()})
		c.app.lose(agent)
	})
	dice := rand.New(rand.NewPCG(*seed, 0))
	for len(c.spells) < c.wantFaults || c.app.promised.Load() < c.wantPromises {
		for _, i := range dice.Perm(len(faults)) { // so that even a short run has every kind
			c.awaitProgress()
			length, from := faultLength(dice), time.Now()
			faults[i].inject(dice, func() { time.Sleep(length) })
			c.spells = append(c.spells, spell{faults[i].upsets, from, time.Now()})
			time.Sleep(length / 4)
		}
		c.system.t.Logf("%s: %d faults, %d promised, %d applied",
			time.Since(c.began).Round(time.Second), len(c.spells), c.app.promised.Load(), c.vendor.applied.Load())
	}
}

func (c *campaign) awaitProgress() {
	due := 2 * c.wantPromises * int64(min(len(c.spells), c.wantFaults)) / int64(c.wantFaults)
	for began := time.Now(); *long && time.Since(began) < longestCalm; time.Sleep(20 * time.Millisecond) {
		if c.app.promised.Load()+c.vendor.applied.Load() >= due {
			return
		}
	}
}
