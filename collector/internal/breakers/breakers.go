// Package breakers is the collector's side of the fleet's circuit breakers.
//
// Agents move the breakers, in Redis. A collector watches them, holds retries
// while they are open, and copies each transition to ClickHouse. Overrides go
// the other way: ClickHouse is their truth, and Redis is restored from it.
//
// Collectors are equal and take no lock. An event's id is derived from what
// happened, so storing it twice leaves one row.
package breakers

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"go.opentelemetry.io/otel/metric"

	"github.com/outrigger-io/outrigger/collector/internal/store/admin"
	"github.com/outrigger-io/outrigger/collector/internal/store/archive"
	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Options are what Breakers works with.
type Options struct {
	Log      *slog.Logger
	Policy   *policy.Source
	Archive  *archive.Archive
	Admin    *admin.Admin
	Meter    metric.Meter
	Redis    redis.UniversalClient
	RedisURL string // Redis's URL and CA, for the connection that watches
	RedisCA  []byte
	Login    *Login // nil when the agents' login is not the collector's to make
}

// Status is where a breaker stands.
type Status struct {
	State       breaker.State
	Forced      bool
	ForcedUntil time.Time
	Since       time.Time // zero if it has not changed since Redis was last empty
}

// Breakers follows the fleet's breakers.
type Breakers struct {
	Options
	conn    *breaker.Conn // for writing; the watcher has its own
	wake    chan struct{} // the historian has work
	notices []func()

	mu          sync.Mutex
	board       *breaker.Board
	linked      bool
	overrides   map[breaker.Name]breaker.Override // the newest from either store
	unstored    map[breaker.Entry]bool            // read from Redis's log, and safe here if that is emptied
	openPercent map[string]float64
}

// New returns Breakers that know nothing until Run is called.
func New(o Options) (*Breakers, error) {
	b := &Breakers{
		Options: o, conn: breaker.NewConn(o.Redis), wake: make(chan struct{}, 1),
		board:     &breaker.Board{Clock: breaker.LocalClock()},
		overrides: map[breaker.Name]breaker.Override{}, unstored: map[breaker.Entry]bool{},
	}
	if err := b.registerGauges(); err != nil {
		return nil, fmt.Errorf("register the breakers' metrics: %w", err)
	}
	return b, nil
}

// Run works until ctx ends, whatever becomes of Redis and ClickHouse.
func (b *Breakers) Run(ctx context.Context) error {
	var wg sync.WaitGroup
	wg.Go(func() { b.watch(ctx) })
	wg.Go(func() { b.keepHistory(ctx) })
	if b.Login != nil {
		wg.Go(func() { b.Login.keep(ctx, b.Log) })
	}
	wg.Wait()
	return nil
}

// Status answers from memory. While Redis is away it is the last state seen.
func (b *Breakers) Status(api string) Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.statusOf(b.Policy.Current().API(api), breaker.Name(api))
}

// HeldOpen reports whether a person is holding the API's breaker open.
func (b *Breakers) HeldOpen(api string) bool {
	s := b.Status(api)
	return s.Forced && s.State == breaker.Open
}

// statusOf expects mu held.
func (b *Breakers) statusOf(api *policy.API, name breaker.Name) Status {
	if name.OfPartition() && (api == nil || len(api.PartitionBy) == 0) {
		return Status{State: breaker.Closed}
	}
	return status(api, b.board.View(name), b.overrides[name], b.board.Clock.Now())
}

// Current reports whether Status comes from a Redis that is in reach.
func (b *Breakers) Current() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.linked
}

// status takes a nil api for one that has left the policy.
func status(api *policy.API, view breaker.View, o breaker.Override, now breaker.Millis) Status {
	switch {
	case o.Active(now):
		return Status{State: o.State, Forced: true, ForcedUntil: timeOf(o.Until), Since: timeOf(o.Since)}
	case api == nil || api.Breaker.Mode == policy.Disabled:
		return Status{State: breaker.Closed}
	default:
		return Status{State: view.State, Since: timeOf(max(view.Since, o.Since, o.Until))}
	}
}

// Hold says why an API's retries must wait, or "" if they may go. With trial,
// a few should go, so that retries alone can close the breaker.
func (b *Breakers) Hold(api *policy.API) (reason call.Reason, trial bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.hold(api, breaker.Name(api.Name))
}

// hold expects mu held.
func (b *Breakers) hold(api *policy.API, name breaker.Name) (reason call.Reason, trial bool) {
	now, view := b.board.Clock.Now(), b.board.View(name)
	switch s := status(api, view, b.overrides[name], now); {
	case s.State == breaker.Closed:
		return "", false
	case s.Forced:
		return call.ReasonForcedOpen, false
	case api.Breaker.Mode != policy.Enforce:
		return "", false
	default:
		// Without Redis the view is stale, and the agents' own breakers decide.
		return call.ReasonBreakerOpen, !b.linked || s.State == breaker.HalfOpen || view.TrialFree(breaker.RulesOf(api.Breaker), now)
	}
}

func timeOf(m breaker.Millis) time.Time {
	if m == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(m)).UTC()
}

func millisOf(t time.Time) breaker.Millis {
	if t.IsZero() {
		return 0
	}
	return breaker.Millis(t.UnixMilli())
}

func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
