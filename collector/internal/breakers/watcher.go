package breakers

import (
	"context"
	"time"

	"github.com/outrigger-io/outrigger/shared/breaker"
)

// maxUnstored bounds memory while ClickHouse is down. What is lost past it shows as a resync.
const maxUnstored = 20_000

// watch keeps the board current. It never waits on ClickHouse.
func (b *Breakers) watch(ctx context.Context) {
	warned := false
	breaker.Follow(ctx, b.RedisURL, b.RedisCA, b.session, func(err error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.linked || !warned {
			b.Log.Warn("Redis is out of reach; breaker states are the last ones seen", "error", err)
		}
		b.linked, warned = false, true
	})
}

func (b *Breakers) session(ctx context.Context, conn *breaker.Conn) error {
	if b.Login != nil {
		signal(b.Login.remake) // a new connection may mean a restarted Redis
	}
	ticker := time.NewTicker(breaker.Reread)
	defer ticker.Stop()
	for {
		if err := b.read(ctx, conn); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		case <-conn.Hints():
		}
	}
}

// read takes the board before the log, so every transition that the board shows is either stored or in unstored.
func (b *Breakers) read(ctx context.Context, conn *breaker.Conn) error {
	board, _, err := conn.Sync(ctx, breaker.Report{})
	if err != nil {
		return err
	}
	entries, err := conn.Log(ctx)
	if err != nil {
		return err
	}

	var fresh []breaker.Entry
	b.mu.Lock()
	b.board, b.linked = board, true
	for api, o := range board.Overrides {
		b.learn(api, o)
	}
	for _, e := range entries {
		if !b.unstored[e] && len(b.unstored) < maxUnstored {
			b.unstored[e] = true
			fresh = append(fresh, e)
		}
	}
	b.mu.Unlock()

	signal(b.wake)
	for _, e := range fresh {
		if e.Valid() {
			b.logChange(b.eventOf(e))
		}
	}
	return nil
}

// learn expects mu held.
func (b *Breakers) learn(api string, o breaker.Override) {
	if o.Since > b.overrides[api].Since {
		b.overrides[api] = o
	}
}
