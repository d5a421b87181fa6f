package retry

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"

	"github.com/outrigger-io/outrigger/collector/internal/store"
)

const (
	keyPrefix = "outrigger:v1:sched:"
	queuesKey = keyPrefix + "queues" // a set of "API WORKLOAD"
	epochKey  = keyPrefix + "epoch"

	// leaseFor is how long a call is hidden from other collectors while one writes its claim.
	leaseFor = 10 * time.Second
)

//go:embed lease.lua
var leaseSource string

var leaseScript = redis.NewScript(leaseSource)

// schedule says when to look at each waiting call: a sorted set a queue, scored
// in milliseconds. An entry that is early or left over costs only a look at the facts.
type schedule struct {
	redis redis.UniversalClient
}

type entry struct {
	queue store.Queue
	id    uuid.UUID
	due   time.Time
	ended bool
}

// An API's queues and its rate bucket share a hash tag, so one script reaches both in a cluster.
func queueKey(q store.Queue) string  { return keyPrefix + "{" + q.API + "}:queue:" + q.Workload }
func bucketKey(api string) string    { return keyPrefix + "{" + api + "}:bucket" }
func queueName(q store.Queue) string { return q.API + " " + q.Workload }

func member(id uuid.UUID, due time.Time) redis.Z {
	return redis.Z{Member: string(id[:]), Score: float64(due.UnixMilli())}
}

func (s schedule) put(ctx context.Context, entries []entry) error {
	if len(entries) == 0 {
		return nil
	}
	pipe := s.redis.Pipeline()
	waiting := map[store.Queue][]redis.Z{}
	for _, e := range entries {
		if e.ended {
			pipe.ZRem(ctx, queueKey(e.queue), string(e.id[:]))
		} else {
			waiting[e.queue] = append(waiting[e.queue], member(e.id, e.due))
		}
	}
	for queue, members := range waiting {
		pipe.ZAdd(ctx, queueKey(queue), members...)
		pipe.SAdd(ctx, queuesKey, queueName(queue))
	}
	_, err := pipe.Exec(ctx)
	return err
}

// restore adds the calls that are missing, and brings forward those that are late.
func (s schedule) restore(ctx context.Context, queue store.Queue, owed []store.Owed) error {
	members := make([]redis.Z, len(owed))
	for i, call := range owed {
		members[i] = member(call.ID, call.DueAt)
	}
	if err := s.redis.ZAddLT(ctx, queueKey(queue), members...).Err(); err != nil {
		return err
	}
	return s.list(ctx, queue)
}

func (s schedule) list(ctx context.Context, queue store.Queue) error {
	return s.redis.SAdd(ctx, queuesKey, queueName(queue)).Err()
}

func (s schedule) unlist(ctx context.Context, queue store.Queue) error {
	return s.redis.SRem(ctx, queuesKey, queueName(queue)).Err()
}

func (s schedule) queues(ctx context.Context) ([]store.Queue, error) {
	names, err := s.redis.SMembers(ctx, queuesKey).Result()
	queues := make([]store.Queue, len(names))
	for i, name := range names {
		queues[i].API, queues[i].Workload, _ = strings.Cut(name, " ")
	}
	return queues, err
}

func (s schedule) size(ctx context.Context, queue store.Queue) (uint64, error) {
	size, err := s.redis.ZCard(ctx, queueKey(queue)).Result()
	return uint64(size), err
}

// lease takes at most the given number of due calls. A trial is outside the rate.
func (s schedule) lease(ctx context.Context, queue store.Queue, now time.Time, most int, rate float64, trial bool) ([]uuid.UUID, error) {
	keys := []string{queueKey(queue), bucketKey(queue.API)}
	members, err := leaseScript.Run(ctx, s.redis, keys, now.UnixMilli(), leaseFor.Milliseconds(), most, rate, trial).StringSlice()
	ids := make([]uuid.UUID, len(members))
	for i, member := range members {
		copy(ids[i][:], member)
	}
	return ids, err
}

// epoch is a random value that changes when Redis has been emptied.
func (s schedule) epoch(ctx context.Context) (string, error) {
	epoch, err := s.redis.Get(ctx, epochKey).Result()
	if errors.Is(err, redis.Nil) {
		epoch = rand.Text()
		err = s.redis.SetNX(ctx, epochKey, epoch, 0).Err()
	}
	return epoch, err
}
