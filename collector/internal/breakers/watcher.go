package breakers

import (
	"context"
	"time"

	"github.com/outrigger-io/outrigger/shared/breaker"
)

// maxUnstored bounds memory while ClickHouse is down. What is lost past it shows as a resync.
const maxUnstored = 40_000

const forgetEvery = time.Minute

// watch keeps the board current. It never waits on ClickHouse.
func (b *Breakers) watch(ctx context.Context) {
	warned := false
	breaker.Follow(ctx, b.RedisURL, b.RedisCA, b.session, func(err error) {
		defer b.notify()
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
	forget := time.NewTicker(forgetEvery)
	defer forget.Stop()
	for {
		if err := b.read(ctx, conn); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		case <-conn.Hints():
		case <-forget.C:
			if err := forgetIdle(ctx, conn, b.Policy.Current(), b.board); err != nil { // only this goroutine writes board
				return err
			}
		}
	}
}

// read takes the board before the log, so every transition that the board shows is either stored or in unstored.
func (b *Breakers) read(ctx context.Context, conn *breaker.Conn) error {
	if _, _, err := conn.Sync(ctx, breaker.Report{}); err != nil {
		return err
	}
	board, changes := conn.Changed()
	entries, err := conn.Log(ctx)
	if err != nil {
		return err
	}

	var fresh []breaker.Entry
	b.mu.Lock()
	b.board, b.linked = board, true
	for name, o := range board.Overrides {
		b.learn(name, o)
	}
	for _, e := range entries {
		if !b.unstored[e] && len(b.unstored) < maxUnstored {
			b.unstored[e] = true
			fresh = append(fresh, e)
		}
	}
	b.mu.Unlock()

	signal(b.wake)
	if changes.All || len(changes.Names) > 0 {
		b.notify()
	}
	for _, e := range fresh {
		if e.Valid() {
			b.logChange(b.eventOf(e))
		}
	}
	return nil
}

// learn expects mu held.
func (b *Breakers) learn(name breaker.Name, o breaker.Override) {
	if o.Since > b.overrides[name].Since {
		b.overrides[name] = o
	}
}
