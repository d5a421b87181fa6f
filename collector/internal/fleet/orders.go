package fleet

import (
	"math/rand/v2"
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

func (s *session) usable(now time.Time) bool {
	return !s.closed && !s.status.GetDraining() && now.Sub(s.statusAt) < silentAfter
}

// room is how many more orders for the API the agent can take. An API gets at
// most three quarters of what the others leave, so a slow one cannot starve them.
func (s *session) room(api string, now time.Time) int {
	if !s.usable(now) {
		return 0
	}
	left := s.capacity
	for other, taken := range s.taken {
		if other != api {
			left -= taken
		}
	}
	share := (left*3 + 3) / 4
	if gatedAt, gated := s.gatedAt[api]; gated {
		if share = min(share, 1); now.Sub(gatedAt) < easeOffFor {
			share = 0
		}
	}
	return max(share-s.taken[api], 0)
}

func (s *session) clockAt(t time.Time) int64 { return t.Sub(s.clockZero).Milliseconds() }

func (s *session) offer(message *control.CollectorMessage, now time.Time) bool {
	if !s.usable(now) {
		return false
	}
	select {
	case s.orders <- message:
		return true
	default:
		return false
	}
}

// Room is how many retries for the API this collector's agents of the workload can take now.
func (f *Fleet) Room(workload, api string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	room, now := 0, time.Now()
	for _, s := range f.sessions[workload] {
		room += s.room(api, now)
	}
	return room
}

// Slots is room set aside for orders that are about to be claimed.
type Slots struct {
	fleet    *Fleet
	api      string
	sessions []*session // one for each slot left
}

// Reserve sets aside at most n slots, spread over the workload's agents. Call Free when done.
func (f *Fleet) Reserve(workload, api string, n int) *Slots {
	f.mu.Lock()
	defer f.mu.Unlock()
	slots, sessions, now := &Slots{fleet: f, api: api}, f.sessions[workload], time.Now()
	for i, misses := rand.Int32N(1<<20), 0; len(slots.sessions) < n && misses < len(sessions); i++ {
		s := sessions[int(i)%len(sessions)]
		if misses++; s.room(api, now) > 0 {
			misses = 0
			s.taken[api]++
			slots.sessions = append(slots.sessions, s)
		}
	}
	return slots
}

// Len is how many slots are left.
func (s *Slots) Len() int { return len(s.sessions) }

// Send uses a slot. False means that the order certainly did not go out.
func (s *Slots) Send(order *control.Retry, startBy time.Time) bool {
	s.fleet.mu.Lock()
	defer s.fleet.mu.Unlock()
	agent, now := s.sessions[0], time.Now()
	s.sessions = s.sessions[1:]
	order.StartByMs = agent.clockAt(startBy)
	if now.After(startBy) || !agent.offer(&control.CollectorMessage{Message: &control.CollectorMessage_Retry{Retry: order}}, now) {
		agent.taken[s.api]--
		return false
	}
	agent.running[uuid.UUID(order.GetOrderId())] = s.api
	return true
}

// Free gives back the slots that were not used.
func (s *Slots) Free() {
	s.fleet.mu.Lock()
	defer s.fleet.mu.Unlock()
	for _, agent := range s.sessions {
		agent.taken[s.api]--
	}
	s.sessions = nil
}

// ProbeWorkload picks, at random, a workload with an agent here whose policy has the API.
func (f *Fleet) ProbeWorkload(api *policy.API) (workload string, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var able []string
	for workload := range f.sessions {
		if (api.AppliesTo(workload) || api.Retry.Via == workload) && f.anyUsable(workload) != nil {
			able = append(able, workload)
		}
	}
	if len(able) == 0 {
		return "", false
	}
	return able[rand.N(len(able))], true
}

// Probe has one of the workload's agents probe the API. The result comes back as a record.
func (f *Fleet) Probe(api *policy.API, workload string, orderID uuid.UUID) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	s, now := f.anyUsable(workload), time.Now()
	if s == nil {
		return false
	}
	probe := &control.Probe{OrderId: orderID[:], Api: api.Name, StartByMs: s.clockAt(now.Add(probeStartWithin))}
	return s.offer(&control.CollectorMessage{Message: &control.CollectorMessage_Probe{Probe: probe}}, now)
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
