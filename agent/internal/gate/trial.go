package gate

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/outrigger-io/outrigger/shared/breaker"
)

// Limit: a call's wait for Redis to grant a trial, after which it is refused.
const askTimeout = 200 * time.Millisecond

type fleetTrial struct {
	gen   int64
	limit time.Time // when its lease stops being renewed
}

func (c *circuit) mayAsk() bool {
	free := c.view.TrialFree(c.rules, c.board.Clock.Now()) || len(c.verdicts) > 0
	return free && !c.stalled && c.asking < c.rules.Trials
}

// askFleet asks Redis for a trial, if one could be free. It lets go of mu
// meanwhile. The request carries the verdicts not yet confirmed, so the call
// after a passed trial finds the breaker closed.
func (c *circuit) askFleet(ctx context.Context) (Permit, bool) {
	l := c.gate.link.Load()
	if l == nil || !c.mayAsk() {
		return Permit{}, false
	}
	id := rand.Text()
	step := breaker.Step{Name: c.key, Rules: c.rules, Verdicts: c.verdicts, Ask: id}
	report := breaker.Report{Reporter: c.gate.id, Epoch: c.board.Epoch, Steps: []breaker.Step{step}}

	c.asking++
	c.mu.Unlock()
	// A caller that hangs up must not look like a Redis that is silent.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), askTimeout)
	board, gen, err := l.conn.Sync(ctx, report)
	cancel()
	c.mu.Lock()
	c.asking--

	if err != nil || !c.linked {
		c.stalled = true
		c.owe(breaker.Verdict{Trial: id, Result: Neutral}) // it may have been granted
		return Permit{}, false
	}
	c.confirm(step.Verdicts)
	c.follow(board)
	if gen == 0 || gen != c.view.Gen {
		return Permit{}, false
	}
	if c.trials == nil {
		c.trials = map[string]fleetTrial{}
	}
	c.trials[id] = fleetTrial{gen: gen, limit: time.Now().Add(c.trialLimit())}
	return Permit{circuit: c, trial: id, fleetTrial: true}, true
}

func (c *circuit) endFleetTrial(id string, result Result) {
	if t, ok := c.trials[id]; ok {
		delete(c.trials, id)
		c.owe(breaker.Verdict{Trial: id, Gen: t.gen, Result: result})
	}
}

// owe and confirm never write to the old slice, which a request in flight may be reading.
func (c *circuit) owe(v breaker.Verdict) {
	c.verdicts = append(slices.Clip(c.verdicts), v)
	signal(c.gate.kicks)
}

func (c *circuit) confirm(sent []breaker.Verdict) {
	if len(sent) > 0 {
		c.verdicts = slices.DeleteFunc(slices.Clone(c.verdicts), func(v breaker.Verdict) bool { return slices.Contains(sent, v) })
	}
}

func (c *circuit) renewals() (ids []string) {
	for id, t := range c.trials {
		if t.gen == c.view.Gen && time.Now().Before(t.limit) {
			ids = append(ids, id)
		}
	}
	return ids
}
