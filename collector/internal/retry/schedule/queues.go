package schedule

import (
	"context"
	"strings"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"

	"github.com/outrigger-io/outrigger/collector/internal/model"
)

var (
	addScript = redis.NewScript(`redis.call('SREM', KEYS[1], '')
		for _, name in ipairs(ARGV) do redis.call('SADD', KEYS[1], name) end
		return 1`)
	epochScript = redis.NewScript(`local epoch = redis.call('GET', KEYS[1])
		if epoch then return epoch end
		redis.call('DEL', KEYS[1])
		redis.call('SET', KEYS[1], ARGV[1])
		return ARGV[1]`)
)

// Epoch is a random value that changes when Redis has been emptied, or has missed a write.
func (s *Schedule) Epoch(ctx context.Context) (string, error) {
	return epochScript.Run(ctx, s.redis, []string{epochKey}, uuid.NewString()).Text()
}

// Queues returns the queues that may hold calls.
func (s *Schedule) Queues(ctx context.Context) ([]model.Queue, error) {
	names, err := s.redis.SMembers(ctx, queuesKey).Result()
	queues := make([]model.Queue, len(names))
	for i, name := range names {
		queues[i] = queueNamed(name)
	}
	return queues, err
}

// List adds to Queues.
func (s *Schedule) List(ctx context.Context, queues []model.Queue) error {
	return s.addTo(ctx, queuesKey, namesOf(queues))
}

// UnlistEmpty removes from Queues those of these that hold no call.
func (s *Schedule) UnlistEmpty(ctx context.Context, queues []model.Queue) error {
	pipe := s.redis.Pipeline()
	for _, queue := range queues {
		pipe.Exists(ctx, queueKey(queue, "asked"), queueKey(queue, "ready"), queueKey(queue, "parked"))
	}
	replies, err := pipe.Exec(ctx)
	var empty []model.Queue
	for i, reply := range replies {
		if reply.(*redis.IntCmd).Val() == 0 {
			empty = append(empty, queues[i])
		}
	}
	if err != nil || len(empty) == 0 {
		return err
	}
	return s.redis.SRem(ctx, queuesKey, namesOf(empty)...).Err()
}

func (s *Schedule) addTo(ctx context.Context, key string, names []any) error {
	if len(names) == 0 {
		return nil
	}
	return addScript.Run(ctx, s.redis, []string{key}, names...).Err()
}

func nameOf(q model.Queue) string { return q.API + " " + q.Workload }

func namesOf(queues []model.Queue) []any {
	names := make([]any, len(queues))
	for i, queue := range queues {
		names[i] = nameOf(queue)
	}
	return names
}

func queueNamed(name string) (q model.Queue) {
	q.API, q.Workload, _ = strings.Cut(name, " ")
	return q
}
