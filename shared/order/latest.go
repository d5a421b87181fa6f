package order

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/outrigger-io/outrigger/shared/call"
)

// Latest is the newest write of a key. Redis keeps it for a while after a promise,
// so that an agent can tell whether a write has come between that call and its repeat.
type Latest struct {
	Content call.Hash
	Since   call.Place // when the key's writes last changed to this content; 0 stands for now
}

func latest(key call.Hash) string { return latestKey + hex.EncodeToString(key[:]) }

// SetLatest notes a write, unless a later one has been noted.
func (m *Marks) SetLatest(ctx context.Context, key call.Hash, write Latest, keep time.Duration) error {
	err := latestScript.Run(ctx, m.redis, []string{latest(key)}, write.Content[:], int64(write.Since), max(keep.Milliseconds(), 1)).Err()
	if err != nil {
		return fmt.Errorf("note an order key's newest write: %w", err)
	}
	return nil
}

// Latest returns the zero value if Redis does not know, and otherwise keeps what it knows for longer.
func (m *Marks) Latest(ctx context.Context, key call.Hash, keep time.Duration) (write Latest, _ error) {
	pipe := m.redis.Pipeline()
	stored := pipe.Get(ctx, latest(key))
	pipe.PExpire(ctx, latest(key), keep)
	if _, err := pipe.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) {
		return write, fmt.Errorf("read an order key's newest write: %w", err)
	}
	text := stored.Val()
	write.Since = call.Place(number(text[copy(write.Content[:], text):]))
	return write, nil
}
