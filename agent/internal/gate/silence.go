package gate

import "time"

const (
	// A run of this many callers giving up, with no answer to anyone, is an outage.
	silentRun = 3
	// briefWait is the share of abandoned_after under which a wait says more of the caller than of the API.
	briefWait = 20
)

// silence is what callers have spent on an API since it last answered.
type silence struct {
	answered time.Time
	gaveUp   int
	waited   time.Duration
}

// Abandoned tells that a caller gave up after waiting that long for the reply's
// header, and reports whether that counts as the API's failure.
func (p Permit) Abandoned(waited, abandonedAfter time.Duration) bool {
	if abandonedAfter <= 0 {
		return false
	}
	if p.circuit == nil {
		return waited >= abandonedAfter
	}
	p.circuit.mu.Lock()
	defer p.circuit.mu.Unlock()
	s := &p.circuit.silence
	if p.family != nil {
		s = p.family.silenceOf(p.partition)
	}
	return s.abandon(time.Now(), waited, abandonedAfter)
}

func (s *silence) abandon(now time.Time, waited, limit time.Duration) bool {
	if s.answered.After(now.Add(-waited)) {
		return waited >= limit // others were answered meanwhile
	}
	s.waited += waited
	if waited < limit/briefWait {
		return s.waited >= limit
	}
	s.gaveUp++
	return s.waited >= limit || s.gaveUp >= silentRun
}
