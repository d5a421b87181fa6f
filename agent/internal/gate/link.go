package gate

import (
	"context"
	"sync"
	"time"

	"github.com/outrigger-io/outrigger/shared/breaker"
)

// pace is the least time between two reports. It also lets a lone failure be
// followed by a success, after which it is no longer urgent.
const pace = 10 * time.Millisecond

type link struct {
	conn  *breaker.Conn
	board *breaker.Board
}

// Run keeps the gate in touch with Redis until ctx ends.
func (g *Gate) Run(ctx context.Context) error {
	var sweeper sync.WaitGroup
	defer sweeper.Wait()
	sweeper.Go(func() { g.sweep(ctx) })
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

// sweep forgets idle partitions until ctx ends.
func (g *Gate) sweep(ctx context.Context) {
	for ticks := time.Tick(sweepEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		g.each(func(c *circuit) {
			if c.family != nil {
				c.family.sweep(g.clock.Now())
			}
		})
	}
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
	var last, due time.Time
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-timer.C:
		case <-conn.Hints():
			if conn.CatchUp() {
				if wait := g.follow(conn, nil); wait < time.Until(due) {
					due = time.Now().Add(wait)
					timer.Reset(wait)
				}
				continue
			}
			time.Sleep(pace - time.Since(last))
		case <-g.kicks:
			time.Sleep(pace)
			urgent := false
			g.eachOwing(func(c *circuit) { urgent = urgent || c.urgent() })
			if !urgent {
				continue
			}
		}
		next, err := g.sync(ctx, conn)
		if err != nil {
			return err
		}
		last, due = time.Now(), time.Now().Add(next)
		timer.Reset(next)
	}
}

// sync makes one round trip for all APIs, and returns the time until the next is needed.
func (g *Gate) sync(ctx context.Context, conn *breaker.Conn) (time.Duration, error) {
	report, sent, more := g.report()
	if _, _, err := conn.Sync(ctx, report); err != nil {
		return 0, err
	}
	next := g.follow(conn, sent)
	if more {
		next = min(next, pace)
	}
	return next, nil
}

// follow takes in the newest board and the verdicts that Redis has confirmed. It returns the time until a sync is needed.
func (g *Gate) follow(conn *breaker.Conn, sent map[*circuit][]breaker.Verdict) time.Duration {
	board, changes := conn.Changed()
	if g.link.Swap(&link{conn, board}) == nil {
		defer g.log.Info("breakers are shared with the fleet through Redis")
	}

	next := breaker.Reread
	g.eachOwing(func(c *circuit) {
		c.confirm(sent[c])
		if c.follow(board); c.family != nil {
			c.family.follow(board, changes)
		}
		if c.accuser = c.accuser && c.view.Due != 0; c.accuser {
			next = min(next, max(time.Millisecond, time.Until(board.Clock.Time(c.view.Due+1))))
		}
		if c.parent != nil {
			c.parent.family.review(c)
		} else if c.urgent() {
			signal(g.kicks)
		}
	})
	return next
}

// report takes what is owed to Redis, and says whose verdicts that has, and whether some partitions must wait for the next.
func (g *Gate) report() (report breaker.Report, sent map[*circuit][]breaker.Verdict, more bool) {
	g.seq++
	report, sent = breaker.Report{Reporter: g.id, Seq: g.seq}, map[*circuit][]breaker.Verdict{}
	l := g.link.Load()
	if l == nil {
		return report, sent, false
	}
	report.Epoch = l.board.Epoch
	room := breaker.MaxSteps
	g.eachOwing(func(c *circuit) {
		if c.parent != nil {
			if !c.ripe() {
				return
			}
			if room--; room < 0 {
				return
			}
			c.stepped = time.Now()
		}
		if step, owed := c.step(report.Epoch); owed {
			report.Steps, sent[c] = append(report.Steps, step), step.Verdicts
		}
	})
	return report, sent, room < 0
}
