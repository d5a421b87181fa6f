package order

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/outrigger-io/outrigger/shared/call"
)

// movingFor is how long after a delivery its chain counts as moving, unless a retry fails first.
const movingFor = 10 * time.Second

// Retry is what became of one errand of an ordered call.
type Retry struct {
	Key     call.Hash
	Outcome call.Outcome
	Cause   call.Cause
}

// Note keeps each chain's streak: how many of its calls have been delivered in a row.
func (m *Marks) Note(ctx context.Context, retries []Retry) error {
	_, err := m.redis.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, r := range retries {
			switch key := moving(r.Key); {
			case r.Outcome == call.Delivered:
				pipe.Incr(ctx, key)
				pipe.Expire(ctx, key, movingFor)
			case r.Cause == call.CauseInOrder || r.Cause == call.CauseRateLimited: // its run was too long, or failed before it
				pipe.SetXX(ctx, key, 1, redis.KeepTTL)
			default:
				pipe.Del(ctx, key)
			}
		}
		return nil
	})
	return err
}

// Streaks returns the streak of each chain.
func (m *Marks) Streaks(ctx context.Context, orderKeys []call.Hash) ([]int, error) {
	pipe, replies := m.redis.Pipeline(), make([]*redis.StringCmd, len(orderKeys))
	for i, key := range orderKeys {
		replies[i] = pipe.Get(ctx, moving(key))
	}
	if _, err := pipe.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) {
		return nil, err
	}
	streaks := make([]int, len(replies))
	for i, reply := range replies {
		streaks[i], _ = reply.Int() // none is 0
	}
	return streaks, nil
}
