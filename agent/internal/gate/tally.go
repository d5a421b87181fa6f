package gate

import (
	"slices"
	"time"
)

// maxExpected bounds how long the fleet waits for this agent's next success.
// Limit: the fleet's wait for a well agent's next call, while one agent alone fails.
const maxExpected = 30 * time.Second

// tally is the results that Redis has not been told of.
type tally struct {
	unsent
	lastSuccess time.Time
	gaps        [5]time.Duration // between the latest successes
	nextGap     int
}

type unsent struct {
	successes, failures int
	run                 int // the failures after the last success
	runStart            time.Time
}

// add takes n failures, or one success.
func (t *tally) add(at time.Time, result Result, n int) {
	if result == Failure {
		t.failures += n
		if t.run += n; t.run == n {
			t.runStart = at
		}
		return
	}
	if !t.lastSuccess.IsZero() {
		t.gaps[t.nextGap] = at.Sub(t.lastSuccess)
		t.nextGap = (t.nextGap + 1) % len(t.gaps)
	}
	t.successes++
	t.run, t.lastSuccess = 0, at
}

func (t *tally) take() unsent {
	taken := t.unsent
	t.unsent = unsent{}
	return taken
}

// expected is the time by which traffic at its usual pace brings another
// success. The median ignores a pause between bursts, and is 0 until there is a pace.
func (t *tally) expected() time.Time {
	gaps := t.gaps
	slices.Sort(gaps[:])
	return t.lastSuccess.Add(min(3*gaps[len(gaps)/2], maxExpected))
}
