package breaker

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"
)

// Invalidate has every follower read the partitions and the overrides whole, and so forget those that
// were deleted from Redis by hand. It leaves a gap in the ring of changes, which none can follow across.
func Invalidate(ctx context.Context, client redis.UniversalClient) error {
	return errors.Join(
		client.HIncrBy(ctx, boardKey, "#partitions", 1).Err(),
		client.HIncrBy(ctx, boardKey, "#overrides", 1).Err(),
		client.Publish(ctx, channel, "").Err(),
	)
}
