// Package schedule says when to look at each waiting call, and how many of a
// partition's calls may be sent now.
//
// A queue's partitions take turns. Each has a time before which it is not looked
// at, so one that is held, full or not yet due costs a round nothing.
//
// It is all in Redis, and none of it is needed for safety. The entries are a
// bounded window on what the ledger says is owed: one that is early or left over
// costs a look at the call's facts, and one that is missing is copied back.
//
// Redis lets a script that has already written go on when memory is full. Each
// script here therefore begins with a removal, and a full Redis stops no retries.
// One that evicts whatever it is given is done without: see Standby.
package schedule

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"

	"github.com/outrigger-io/outrigger/collector/internal/model"
)

const (
	keyPrefix  = "outrigger:v1:sched:"
	queuesKey  = keyPrefix + "queues"  // a set of "API WORKLOAD"
	spilledKey = keyPrefix + "spilled" // the same with "\nPARTITION", of lines that have had no room for an entry
	epochKey   = keyPrefix + "epoch"
	markKey    = keyPrefix + "mark:" // and a name for each collector

	// writeLimit keeps a frozen Redis from holding up ingest.
	writeLimit = time.Second
)

// Schedule is a sorted set for each lane of each line, scored in milliseconds, and a pace for each partition and each API.
type Schedule struct {
	redis   redis.UniversalClient
	behind  atomic.Bool // a Put was lost
	wake    chan struct{}
	memory  memory
	name    string
	standby Standby
	writes  sync.Map // the accounts that have taken a live write since the last Tend
}

// New returns the schedule in a Redis.
func New(client redis.UniversalClient) *Schedule {
	s := &Schedule{redis: client, wake: make(chan struct{}, 1), memory: memory{evicted: map[string]float64{}}}
	s.name, s.standby.partitions, s.standby.apis = uuid.NewString(), map[model.Account]*window{}, map[string]*window{}
	s.memory.laneSize.Store(largestLane)
	return s
}

// Lane parts a line's calls by who goes first.
type Lane string

const (
	UrgentLane   Lane = "urgent" // a person asked for this one call
	OrdinaryLane Lane = "queue"
	LoginLane    Lane = "login" // refused for their credentials; they get what the others leave
)

var lanes = []Lane{UrgentLane, OrdinaryLane, LoginLane}

// An API's keys share a hash tag, so one script reaches them all in a cluster. lua/keys.lua describes them.
func apiKey(api, name string) string             { return keyPrefix + "{" + api + "}:" + name }
func queueKey(q model.Queue, name string) string { return apiKey(q.API, name+":"+q.Workload) }
func paceKey(api string) string                  { return apiKey(api, "bucket") }

// Woken signals when this collector has learnt that more may be sent.
func (s *Schedule) Woken() <-chan struct{} { return s.wake }

// Wake signals Woken.
func (s *Schedule) Wake() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Tend passes on to Redis what this collector alone knows, and sees how much room is left there. Call it every second.
func (s *Schedule) Tend(ctx context.Context) error {
	if s.behind.Swap(false) {
		// A new epoch has the reconciler copy everything afresh.
		if err := s.redis.Del(ctx, epochKey).Err(); err != nil {
			s.behind.Store(true)
			return err
		}
	}
	s.watchMemory(ctx)
	s.watchEvictions(ctx)
	s.standby.forget()
	return s.reportLiveWrites(ctx)
}
