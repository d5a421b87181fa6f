package chains

import (
	"context"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/outrigger-io/outrigger/shared/order"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/redisconn"
)

const (
	beatEvery = time.Second
	// hurry is the pace while Redis is out of reach, or the marks are being rebuilt.
	hurry      = 200 * time.Millisecond
	beatWithin = 5 * time.Second
)

// settings are zero while there is nothing to ask Redis.
type settings struct{ url, caPEM string }

// Configure says where Redis is. With no order_by in the policy, it is left alone.
func (l *Chains) Configure(p *policy.Policy, url string, caPEM []byte) {
	var next settings
	if slices.ContainsFunc(p.APIs, func(api *policy.API) bool { return len(api.Retry.OrderBy) > 0 }) {
		next = settings{url, string(caPEM)}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if next == l.settings {
		return
	}
	l.settings = next
	l.connect()
	l.nudge()
}

// connect replaces the client, without dialling. It needs l.mu.
func (l *Chains) connect() {
	previous := l.client
	l.client = nil
	if l.settings.url != "" {
		var err error
		if l.client, err = redisconn.Open(l.settings.url, []byte(l.settings.caPEM)); err != nil {
			l.options.Log.Warn("this agent keeps order only among its own calls", "error", err)
		}
	}
	if l.client == nil {
		l.reached.Store(nil)
	} else if previous == nil || l.reached.Load() != nil {
		l.reached.Store(order.New(l.client))
	}
	if previous != nil {
		time.AfterFunc(deadline, func() { _ = previous.Close() }) // a live call may be using it
	}
}

// link is what Run remembers from one report to the next.
type link struct {
	marked   string // the epoch in which the tracked promises are marked
	caughtUp string
}

// Run reports to Redis until ctx ends, and then says whether anything is left to wait for.
func (l *Chains) Run(ctx context.Context) error {
	var state link
	for {
		var again <-chan time.Time
		if client := l.current(); client != nil {
			again = time.After(l.report(ctx, client, &state))
		}
		select {
		case <-again:
		case <-l.wake:
		case <-ctx.Done():
			l.leave(ctx)
			return nil
		}
	}
}

func (l *Chains) current() redis.UniversalClient {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.client != nil {
		l.named()
	}
	return l.client
}

// report returns the time until the next.
func (l *Chains) report(ctx context.Context, client redis.UniversalClient, state *link) time.Duration {
	marks := order.New(client)
	next, err := l.beat(ctx, marks, state)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.client != client || ctx.Err() != nil:
	case err == nil || order.Full(err):
		if l.reached.Swap(marks) == nil {
			l.options.Log.Info("order is kept with the fleet through Redis")
		}
	default:
		if l.reached.Swap(nil) != nil {
			l.warnOutOfReach(err)
		}
		l.connect() // a client that has failed to dial backs off for a second
	}
	return next
}

func (l *Chains) beat(ctx context.Context, marks *order.Marks, state *link) (next time.Duration, _ error) {
	ctx, cancel := context.WithTimeout(ctx, beatWithin)
	defer cancel()
	settled, _ := l.settle()
	epoch, chain, err := marks.Beat(ctx, order.Report{Agent: l.name, Settled: settled, CaughtUp: state.caughtUp})
	if err != nil {
		return hurry, err
	}
	l.clock.observe(chain)
	if err := l.markAgain(ctx, marks, epoch != state.marked); err != nil {
		return beatEvery, err
	}
	state.marked = epoch
	if _, tracked := l.settle(); tracked && state.caughtUp != epoch {
		state.caughtUp = epoch
		return 0, nil
	}
	if !chain.Whole {
		return hurry, nil
	}
	return beatEvery, l.prune(ctx, marks)
}

func (l *Chains) leave(ctx context.Context) {
	client := l.current()
	if client == nil {
		return
	}
	defer client.Close()
	settled, _ := l.settle()
	l.mu.Lock()
	report, shipped := order.Report{Agent: l.name, Settled: settled, CaughtUp: order.Gone}, settled == l.serial
	l.mu.Unlock()
	if shipped {
		l.try(ctx, func(ctx context.Context, marks *order.Marks) error {
			_, _, err := marks.Beat(ctx, report)
			return err
		})
	}
}
