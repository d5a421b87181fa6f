package trust

import "time"

// Sign is how a connection ended that carried no call.
type Sign int

const (
	// Alert is a handshake that the client failed, or could not make.
	Alert Sign = iota
	// HangUp is a close during the handshake.
	HangUp
	// Unused is a close right after it. Clients that pin do that, and so does a pool with a connection to spare.
	Unused
)

const (
	hangUpsNeeded = 2 // one may be a stray
	neededIfAlike = 3
	// spareWithin is how near to a call an unused connection is taken for a pool's spare.
	spareWithin = time.Second
)

// Visit is one connection of a client.
type Visit struct {
	Tunnelled bool

	began    time.Time
	trial    bool
	ledger   *Ledger
	standing *standing
}

// Accepted notes that the client has begun to use the opened connection.
func (v Visit) Accepted(now time.Time) {
	v.Called(now)
	v.ledger.mu.Lock()
	defer v.ledger.mu.Unlock()
	s := v.standing
	v.ledger.unsaved = v.ledger.unsaved || !s.Until.IsZero()
	s.accepted, s.hangUps, s.Until = now, 0, time.Time{}
	if now.Sub(s.Refused) > refusalLasts {
		s.Refusals, s.Waits, s.alerts, s.mixed = 0, 0, 0, false
	}
}

// Called notes a call over the opened connection. It takes no lock.
func (v Visit) Called(now time.Time) { v.standing.called.Store(now.UnixNano()) }

// Refused weighs a sign of refusal, and reports whether it is the one that first proves it.
func (v Visit) Refused(sign Sign, now time.Time) (news bool) {
	v.ledger.mu.Lock()
	defer v.ledger.mu.Unlock()
	s := v.standing
	switch {
	case sign == Unused && s.calledWithin(spareWithin, now):
		return false
	case sign == Alert:
		s.alerts++
	case !v.trial && v.began.Before(s.hungUp) && v.ledger.trustsTheCA(s.Client, now):
		return false // connections that give up together may share a timeout, so they count once
	default:
		s.hangUps, s.hungUp = s.hangUps+1, now
	}

	proven, wait, longest := s.alerts > 0 || s.hangUps >= hangUpsNeeded, firstWait, longestWait
	if s.calledWithin(trustLasts, now) {
		proven, wait, longest = s.alerts+s.hangUps >= neededIfAlike, firstWaitAlike, longestWaitAlike
	}
	if sign == Alert || proven || v.trial { // else it may be a stray
		s.mixed = s.mixed || s.Refusals > 0 && s.accepted.After(s.Refused)
		s.Refusals++
		s.Refused = now
	}
	// Connections that were already under way when the wait began do not lengthen it.
	if !v.trial && (!proven || now.Before(s.Until)) {
		return false
	}
	for range s.Waits {
		wait = min(4*wait, longest)
	}
	s.Waits, s.Until, v.ledger.unsaved = min(s.Waits+1, maxWaits), now.Add(wait), true
	return s.Waits == 1
}

// maxWaits is enough to reach the longest wait from the shortest.
const maxWaits = 8

// StillRefuses reports whether a tunnelled visit should stay so. A client that keeps one
// connection is not tried again, unless it may be a trusting one that only looks the same.
func (v Visit) StillRefuses(now time.Time) bool {
	v.ledger.mu.Lock()
	defer v.ledger.mu.Unlock()
	s := v.standing
	s.Seen = now
	return !s.Until.IsZero() && (now.Before(s.Until) || !s.calledWithin(trustLasts, now))
}
