package fleet

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	// probeRoom is the part of an agent's queue that retries cannot fill.
	probeRoom        = 64
	probeStartWithin = 5 * time.Second
)

// outgoing is a message that waits for its agent's stream.
type outgoing struct {
	message *control.CollectorMessage
	unsent  func() // called if the stream ends first; may be nil
}

func (s *session) usable(now time.Time) bool {
	return !s.closed && !s.status.GetDraining() && now.Sub(s.statusAt) < silentAfter
}

func (s *session) clockAt(t time.Time) int64 { return t.Sub(s.clockZero).Milliseconds() }

func (s *session) offer(errand outgoing, now time.Time) bool {
	if !s.usable(now) {
		return false
	}
	select {
	case s.errands <- errand:
		return true
	default:
		return false
	}
}

// Slots is room set aside for errands that are about to be claimed.
type Slots struct {
	fleet  *Fleet
	places []place
}

// Reserve sets aside room for as many of the errands as fit, from the first, spread over the
// workload's agents. Each is given as its SlotsFor. Call Free when done.
func (f *Fleet) Reserve(workload, api string, errands []int) *Slots {
	f.mu.Lock()
	defer f.mu.Unlock()
	reserved, sessions, now := &Slots{fleet: f}, f.sessions[workload], time.Now()
	for i, misses := rand.Int32N(1<<20), 0; reserved.Len() < len(errands) && misses < len(sessions); i++ {
		s := sessions[int(i)%len(sessions)]
		if misses++; s.room(api, errands[reserved.Len()], now) > 0 {
			held := place{s, api, errands[reserved.Len()]}
			held.take()
			reserved.places, misses = append(reserved.places, held), 0
		}
	}
	return reserved
}

// Len is how many of the errands have room.
func (s *Slots) Len() int { return len(s.places) }

// Honours reports whether the i-th errand's agent has announced a capability.
func (s *Slots) Honours(i int, setting string) bool {
	return slices.Contains(s.places[i].agent.hello.GetCapabilities(), setting)
}

// Send queues the i-th errand for its agent. If it returns false, or later calls
// unsent, the errand certainly did not go out. unsent must not block.
func (s *Slots) Send(i int, errand *control.Retry, startBy time.Time, unsent func()) bool {
	s.fleet.mu.Lock()
	defer s.fleet.mu.Unlock()
	held, now := s.places[i], time.Now()
	errand.StartByMs = held.agent.clockAt(startBy)
	if now.After(startBy) || !held.agent.offer(outgoing{&control.CollectorMessage{Message: &control.CollectorMessage_Retry{Retry: errand}}, unsent}, now) {
		return false
	}
	held.agent.running[uuid.UUID(errand.GetErrandId())], s.places[i].slots = held, 0
	return true
}

// Free gives back the slots that were not used. Nil holds none.
func (s *Slots) Free() {
	if s == nil {
		return
	}
	s.fleet.mu.Lock()
	defer s.fleet.mu.Unlock()
	for _, held := range s.places {
		held.free()
	}
	s.places = nil
}

// ProbeWorkload picks, at random, a workload with an agent here whose policy has the API.
func (f *Fleet) ProbeWorkload(api *policy.API) (workload string, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var able []string
	for workload := range f.sessions {
		if api.KnownTo(workload) && f.anyUsable(workload) != nil {
			able = append(able, workload)
		}
	}
	if len(able) == 0 {
		return "", false
	}
	return able[rand.N(len(able))], true
}

// Probe has one of the workload's agents probe the API. The result comes back as a record.
func (f *Fleet) Probe(api *policy.API, workload string, errandID uuid.UUID) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	s, now := f.anyUsable(workload), time.Now()
	if s == nil {
		return false
	}
	probe := &control.Probe{ErrandId: errandID[:], Api: api.Name, StartByMs: s.clockAt(now.Add(probeStartWithin))}
	return s.offer(outgoing{message: &control.CollectorMessage{Message: &control.CollectorMessage_Probe{Probe: probe}}}, now)
}

func (f *Fleet) anyUsable(workload string) *session {
	sessions, now := f.sessions[workload], time.Now()
	for _, i := range rand.Perm(len(sessions)) {
		if sessions[i].usable(now) {
			return sessions[i]
		}
	}
	return nil
}
