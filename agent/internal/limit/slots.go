package limit

import (
	"math"
	"slices"
	"time"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// micros is a time or a span in microseconds, which Lua's numbers hold exactly.
type micros int64

func microsOf(d time.Duration) micros    { return micros(d.Microseconds()) }
func (m micros) duration() time.Duration { return time.Duration(m) * time.Microsecond }

const (
	// horizon is how far ahead a retry may take a slot. With one slot, it is the most that a backlog delays a live call.
	horizon micros = 50_000
	// defaultBurst is in seconds of the rate. It is 5% of any two seconds, which leaves as much for the network's jitter.
	defaultBurst = 0.1
	// longestSpan keeps an absurd rate or burst from overflowing.
	longestSpan = 365 * 24 * 3600 * 1e6
)

type account struct {
	api       string
	partition call.Partition
}

type pace struct {
	interval micros // between slots
	lead     micros // how long before its slot a call may go
}

// paceOf is one of so many equal shares of a limit.
func paceOf(limit policy.Limit, shares int) pace {
	burst := float64(limit.Burst)
	if burst == 0 {
		burst = limit.Rate * defaultBurst
	}
	interval := min(math.Ceil(1e6*float64(shares)/limit.Rate), longestSpan)
	spare := max(math.Floor(burst/float64(shares))-1, 0)
	return pace{interval: micros(interval), lead: micros(min(spare*interval, longestSpan))}
}

type ask struct {
	account
	pace
	retry    bool
	patience micros
}

// answer is a slot and the pause before using it; or a pause before asking again; or, with neither, a refusal.
type answer struct {
	granted             bool
	slot, pause, roomIn micros
}

func (a answer) turn(l *Limiter, fleet *fleetSlots, asked ask) Turn {
	return Turn{Granted: a.granted, RoomIn: a.roomIn.duration(), limiter: l, fleet: fleet, ask: asked, slot: a.slot}
}

// slots is one account's bookings. take.lua and return.lua are the same rules for the fleet's.
type slots struct {
	next     micros   // the first slot after all that are booked
	liveNext micros   // what that would be had there been no retries
	recall   micros   // when the next waiting retry may be told to ask again
	returned []micros // in order
}

func (s *slots) take(a ask, now micros) answer {
	stale, _ := slices.BinarySearch(s.returned, now)
	s.returned = s.returned[stale:]
	slot := max(s.next, now)
	if len(s.returned) > 0 {
		slot = s.returned[0]
	}
	pause := max(slot-a.lead-now, 0)

	if a.retry {
		if near := slot - horizon - now; near > 0 {
			return s.putOff(a, near, now)
		}
	} else {
		// A call that only retries have made late goes when its patience ends, and later retries make up for it.
		madeLate := s.liveNext-a.lead-now <= a.patience && pause <= a.patience+horizon+a.interval
		if pause > a.patience && !madeLate {
			return answer{roomIn: pause}
		}
		pause, s.liveNext = min(pause, a.patience), max(s.liveNext, now)+a.interval
	}
	if len(s.returned) > 0 {
		s.returned = s.returned[1:]
	} else {
		s.next = slot + a.interval
	}
	return answer{granted: true, slot: slot, pause: pause}
}

// putOff spaces out the retries that wait, so that together they ask no more often than slots come.
func (s *slots) putOff(a ask, near, now micros) answer {
	if near > a.patience {
		return answer{roomIn: near}
	}
	pause := max(near, s.recall-now)
	if pause <= a.patience {
		s.recall = now + pause + a.interval
	}
	return answer{pause: min(pause, a.patience), roomIn: near}
}

// giveBack keeps a slot apart unless it is the last: moving next would book the later ones twice.
func (s *slots) giveBack(a ask, slot micros) {
	if !a.retry {
		s.liveNext -= a.interval
	}
	if s.next == slot+a.interval {
		s.next = slot
	} else if i, found := slices.BinarySearch(s.returned, slot); !found && slot < s.next {
		s.returned = slices.Insert(s.returned, i, slot)
	}
}
