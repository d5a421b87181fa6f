// Package chains is the agent's part in ordered delivery: it says whether a live call may
// go, gives it a place in its key's chain, and marks it in Redis if it is promised.
//
// Without Redis it goes by the keys that this agent has itself promised calls of.
package chains

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/redis/go-redis/v9"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/order"
)

const (
	// deadline is how long a live call waits for Redis. After one miss none does, until Redis has answered again.
	// Limit: an ordered write's wait for Redis.
	deadline = 250 * time.Millisecond
	// stalled is how late a missed deadline is noticed when it was this process that stood still, and not Redis.
	stalled = 50 * time.Millisecond

	// A call that finds its chain moving waits for it to empty. Were each to join at once, steady
	// traffic would always find the one before it on its way through the collector.
	// Limit: an ordered write's wait for its key's last calls to drain, before it is queued.
	waitForShort = 2 * time.Second
	waitForLong  = 50 * time.Millisecond
	lookAgain    = 20 * time.Millisecond

	// Limit: order keys that an agent knows of without Redis.
	maxKeys      = 1 << 15
	maxUnshipped = 1 << 15
)

// Options are what the chains need of the agent.
type Options struct {
	// File keeps the agent's name, which lasts as long as its spool.
	File string
	// Shipped returns a channel that is closed once the collector has every promise made so far.
	Shipped func() <-chan struct{}
	// Ended reports whether the collector says that a call is no longer owed.
	Ended func(context.Context, uuid.UUID) bool
	Log   *slog.Logger
}

// Chains is safe for concurrent use.
type Chains struct {
	options Options
	reached atomic.Pointer[order.Marks] // nil while Redis is out of reach
	wake    chan struct{}
	clock   clock

	mu        sync.Mutex
	settings  settings
	client    redis.UniversalClient // nil without settings
	name      string
	serial    order.Serial // the next
	unshipped map[order.Serial]*Promise
	untracked *untracked
	last      *simplelru.LRU[call.Hash, *Promise] // of each key, while it may be owed
}

// New returns chains that go by their own knowledge until Configure. The spool must be open.
func New(options Options) *Chains {
	last, _ := simplelru.NewLRU[call.Hash, *Promise](maxKeys, nil) // fails only for a size below 1
	return &Chains{
		options: options, wake: make(chan struct{}, 1), last: last,
		unshipped: map[order.Serial]*Promise{}, untracked: &untracked{shipped: options.Shipped()},
	}
}

// Ask returns a live call's place, and whether it may be sent. content tells it from the key's other writes.
func (l *Chains) Ask(ctx context.Context, key, content call.Hash) (place call.Place, free bool) {
	began := time.Now()
	for {
		l.mu.Lock()
		own, known := l.last.Get(key)
		marked := known && own.marked
		l.mu.Unlock()

		chain, heard := l.enter(ctx, key, content)
		place = max(l.clock.now(), chain.Now, chain.Last+1)
		if known {
			place = max(place, own.Place+1)
		}
		patience := waitForShort
		if chain.Long {
			patience = waitForLong
		}
		switch {
		case heard && !chain.Whole:
			return place, false
		case chain.Last == 0 && !known:
			return place, true
		case chain.Last == 0:
			free = heard && marked || closed(own.shipped) && l.options.Ended(ctx, own.ID)
			if free {
				l.forget(own)
			}
			return place, free
		case !chain.Moving || time.Since(began) >= patience:
			return place, false
		}
		select {
		case <-time.After(lookAgain):
		case <-ctx.Done():
			return place, false
		}
	}
}

// Followed reports whether Redis knows of an owed call of the key that stands behind this place.
func (l *Chains) Followed(ctx context.Context, key call.Hash, place call.Place) (followed bool) {
	l.try(ctx, func(ctx context.Context, marks *order.Marks) error {
		chain, err := marks.Look(ctx, key)
		followed = chain.Last > place
		return err
	})
	return followed
}

// SetLatest is order.Marks.SetLatest, if Redis is in reach.
func (l *Chains) SetLatest(ctx context.Context, key call.Hash, write order.Latest, keep time.Duration) {
	l.try(ctx, func(ctx context.Context, marks *order.Marks) error { return marks.SetLatest(ctx, key, write, keep) })
}

// Latest is order.Marks.Latest, and zero without Redis.
func (l *Chains) Latest(ctx context.Context, key call.Hash, keep time.Duration) (write order.Latest) {
	l.try(ctx, func(ctx context.Context, marks *order.Marks) (err error) {
		write, err = marks.Latest(ctx, key, keep)
		return err
	})
	return write
}

func (l *Chains) enter(ctx context.Context, key, content call.Hash) (chain order.Chain, heard bool) {
	heard = l.try(ctx, func(ctx context.Context, marks *order.Marks) (err error) {
		chain, err = marks.Enter(ctx, key, content)
		return err
	})
	if heard {
		l.clock.observe(chain)
	}
	return chain, heard
}

// try reports whether Redis did it in time. A caller that leaves says nothing of Redis.
func (l *Chains) try(ctx context.Context, do func(context.Context, *order.Marks) error) bool {
	marks := l.reached.Load()
	if marks == nil {
		return false
	}
	once := func(marks *order.Marks) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), deadline)
		defer cancel()
		return do(ctx, marks)
	}
	began := time.Now()
	err := once(marks)
	// A failure is not the last word if Redis has answered a report since, or the client was replaced.
	if latest := l.reached.Load(); err != nil && latest != nil && (latest != marks || time.Since(began) > deadline+stalled) {
		err = once(latest)
	}
	if err != nil && !order.Full(err) && l.reached.Swap(nil) != nil {
		l.warnOutOfReach(err)
		l.nudge()
	}
	return err == nil
}

// warnOutOfReach is for each time that order across agents stops being kept.
func (l *Chains) warnOutOfReach(err error) {
	l.options.Log.Warn("Redis is out of reach; this agent keeps order only among its own calls until it is back", "error", err)
}

func (l *Chains) forget(p *Promise) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last, _ := l.last.Peek(p.Key); last == p {
		l.last.Remove(p.Key)
	}
}

func (l *Chains) nudge() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
