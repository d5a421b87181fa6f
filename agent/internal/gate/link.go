package gate

import (
	"context"
	"sync"
	"time"

	"github.com/outrigger-io/outrigger/shared/breaker"
)

// pace is the least time between two reports. It also lets a lone failure be
// followed by a success, after which it is no longer urgent.
const pace = 15 * time.Millisecond

type link struct {
	conn  *breaker.Conn
	board *breaker.Board
}

// Run keeps the gate in touch with Redis until ctx ends.
func (g *Gate) Run(ctx context.Context) error {
	for ctx.Err() == nil {
		g.mu.Lock()
		current := g.login
		select {
		case <-g.newLogin:
		default:
		}
		g.mu.Unlock()

		following, stop := context.WithCancel(ctx)
		var wg sync.WaitGroup
		if current.url != "" {
			wg.Go(func() { g.followRedis(following, current) })
		}
		select {
		case <-ctx.Done():
		case <-g.newLogin:
		}
		stop()
		wg.Wait()
		g.unlink()
	}
	return nil
}

func (g *Gate) followRedis(ctx context.Context, l login) {
	warned := false
	breaker.Follow(ctx, l.url, l.caPEM, g.session, func(err error) {
		if wasLinked := g.unlink(); wasLinked || !warned {
			g.log.Warn("Redis is out of reach; this agent's breakers work alone until it is back", "error", err)
			warned = true
		}
	})
}

func (g *Gate) unlink() (wasLinked bool) {
	wasLinked = g.link.Swap(nil) != nil
	g.each((*circuit).unlink)
	return wasLinked
}

func (g *Gate) session(ctx context.Context, conn *breaker.Conn) error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	var last time.Time
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-timer.C:
		case <-conn.Hints():
			time.Sleep(pace - time.Since(last))
		case <-g.kicks:
			time.Sleep(pace)
			urgent := false
			g.each(func(c *circuit) { urgent = urgent || c.urgent() })
			if !urgent {
				continue
			}
		}
		next, err := g.sync(ctx, conn)
		if err != nil {
			return err
		}
		last = time.Now()
		timer.Reset(next)
	}
}

// sync makes one round trip for all APIs, and returns the time until the next is needed.
func (g *Gate) sync(ctx context.Context, conn *breaker.Conn) (time.Duration, error) {
	g.seq++
	report := breaker.Report{Reporter: g.id, Seq: g.seq}
	sent := map[*circuit][]breaker.Verdict{}
	if l := g.link.Load(); l != nil {
		report.Epoch = l.board.Epoch
		g.each(func(c *circuit) {
			if step, owed := c.step(report.Epoch); owed {
				report.Steps, sent[c] = append(report.Steps, step), step.Verdicts
			}
		})
	}
	board, _, err := conn.Sync(ctx, report)
	if err != nil {
		return 0, err
	}
	if g.link.Swap(&link{conn, board}) == nil {
		defer g.log.Info("breakers are shared with the fleet through Redis")
	}

	next := breaker.Reread
	g.each(func(c *circuit) {
		c.confirm(sent[c])
		c.follow(board)
		if c.accuser = c.accuser && c.view.Due != 0; c.accuser {
			next = min(next, max(time.Millisecond, time.Until(board.Clock.Time(c.view.Due+1))))
		}
		if c.urgent() {
			signal(g.kicks)
		}
	})
	return next, nil
}
