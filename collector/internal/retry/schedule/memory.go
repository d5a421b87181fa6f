package schedule

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// A lane shrinks while Redis is short of memory, and grows back when it is not.
	// Limit: calls of one line that Redis holds, at about 120 bytes each.
	largestLane     = 2000
	smallestLane    = 125
	fullAt, roomyAt = 0.95, 0.75 // of maxmemory
	// A queue's lines share as much as fullLanes lanes hold, but each has room for leastShare.
	fullLanes, leastShare = 25, 8
	// troubleLasts keeps a shortage in sight, since each eviction ends it for a moment.
	troubleLasts = time.Minute
	// distrustLasts is how long the schedule is left unused after Redis has lost a key that it had just been given.
	distrustLasts = 10 * time.Second
)

// memory is what this collector has seen of the room in Redis.
type memory struct {
	laneSize atomic.Int64

	mu      sync.Mutex
	evicted map[string]float64 // keys so far, by server
	shortAt time.Time
	marked  bool      // markKey was set a second ago
	lostAt  time.Time // when it was last evicted within that second
}

// LaneSize is the most calls that Redis holds for one lane. The rest wait in the ledger.
func (s *Schedule) LaneSize() int { return int(s.memory.laneSize.Load()) }

// LaneSizeAmong is how many calls a lane is sure to hold in a queue of so many lines.
func (s *Schedule) LaneSizeAmong(lines int) int {
	return min(max(s.queueSize()/max(lines, 1), leastShare), s.LaneSize())
}

func (s *Schedule) queueSize() int { return fullLanes * s.LaneSize() }

// ShortOfMemory reports whether Redis has lately been full, or has evicted keys.
func (s *Schedule) ShortOfMemory() bool {
	s.memory.mu.Lock()
	defer s.memory.mu.Unlock()
	return time.Since(s.memory.shortAt) < troubleLasts
}

// watchMemory takes a server that will not say how full it is for one with room.
func (s *Schedule) watchMemory(ctx context.Context) {
	var fullest float64
	m := &s.memory
	look := func(ctx context.Context, server *redis.Client) error {
		info := server.InfoMap(ctx, "memory", "stats")
		figure := func(section, name string) float64 {
			n, _ := strconv.ParseFloat(info.Item(section, name), 64)
			return n
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		if limit := figure("Memory", "maxmemory"); limit > 0 {
			fullest = max(fullest, figure("Memory", "used_memory")/limit)
			addr, evicted := server.Options().Addr, figure("Stats", "evicted_keys")
			if before, seen := m.evicted[addr]; seen && evicted > before {
				fullest = 1
			}
			m.evicted[addr] = evicted
		}
		return nil
	}
	switch client := s.redis.(type) {
	case *redis.ClusterClient:
		_ = client.ForEachMaster(ctx, look)
	case *redis.Client:
		_ = look(ctx, client)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch size := m.laneSize.Load(); {
	case fullest >= fullAt:
		m.shortAt = time.Now()
		m.laneSize.Store(max(size/2, smallestLane))
	case fullest < roomyAt:
		m.laneSize.Store(min(size+size/8, largestLane))
	}
}

var markScript = redis.NewScript(`local kept = redis.call('DEL', KEYS[1])
	redis.call('SET', KEYS[1], '', 'EX', 3600)
	return kept`)

// watchEvictions finds out whether a Redis that is short of memory keeps a key from one second to the next.
func (s *Schedule) watchEvictions(ctx context.Context) {
	m, short := &s.memory, s.ShortOfMemory()
	var kept bool
	var err error
	if short {
		kept, err = markScript.Run(ctx, s.redis, []string{markKey + s.name}).Bool()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if short && err == nil && m.marked && !kept {
		m.lostAt = time.Now()
	}
	m.marked = short && err == nil
}

// Standby returns the pace to go by while Redis has no room for a schedule at all, and otherwise nil.
func (s *Schedule) Standby() *Standby {
	s.memory.mu.Lock()
	defer s.memory.mu.Unlock()
	if time.Since(s.memory.lostAt) < distrustLasts {
		return &s.standby
	}
	return nil
}
