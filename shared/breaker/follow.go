package breaker

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/outrigger-io/outrigger/shared/redisconn"
)

const (
	// Reread is how often a follower syncs when nothing prompts it.
	Reread = time.Second

	redial       = 200 * time.Millisecond // and up to half as much again
	quietChannel = 10 * time.Second       // before a ping, and again before giving up on its answer
)

// Follow keeps in touch with Redis until ctx ends. It runs session on each new
// connection, and calls lost each time that one fails or cannot be made.
//
// Every attempt has a new client: one that has failed to dial backs off for a
// second at a time, and holds on to a topology that may have changed.
func Follow(ctx context.Context, url string, caPEM []byte, session func(context.Context, *Conn) error, lost func(error)) {
	for {
		err := connect(ctx, url, caPEM, session)
		if ctx.Err() != nil {
			return
		}
		lost(err)
		select {
		case <-ctx.Done():
			return
		case <-time.After(redial + rand.N(redial/2)):
		}
	}
}

func connect(ctx context.Context, url string, caPEM []byte, session func(context.Context, *Conn) error) error {
	client, err := redisconn.Open(url, caPEM)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	defer client.Close()
	context.AfterFunc(ctx, func() { _ = client.Close() }) // cancellation alone does not end a blocked read

	conn := NewConn(client)
	group.Go(func() error {
		subscription := client.Subscribe(ctx)
		context.AfterFunc(ctx, func() { _ = subscription.Close() })
		if err := subscription.Subscribe(ctx, channel); err != nil {
			return fmt.Errorf("subscribe to breaker changes: %w", err)
		}
		group.Go(func() error { return session(ctx, conn) })
		return conn.listen(ctx, subscription)
	})
	return group.Wait()
}

// listen also hints when the subscription is confirmed, which covers any change just before it.
func (c *Conn) listen(ctx context.Context, subscription *redis.PubSub) error {
	for pinged := false; ; {
		message, err := subscription.ReceiveTimeout(ctx, quietChannel)
		if errors.Is(err, os.ErrDeadlineExceeded) && !pinged {
			if pinged, err = true, subscription.Ping(ctx); err == nil {
				continue
			}
		}
		if err != nil {
			return fmt.Errorf("listen for breaker changes: %w", err)
		}
		pinged = false
		switch message := message.(type) {
		case *redis.Message:
			c.hear(message.Payload)
		case *redis.Subscription:
			c.hear("")
		}
	}
}
