// Package retry delivers the calls that Outrigger owes.
//
// ClickHouse is the truth. A call is a set of append-only facts; fold turns
// them into its history, in any order and with any repeats, and decide turns
// the history, the policy and the time into its next step. Redis holds only
// when to look at each call next, and the reconciler rebuilds that.
//
// To send, a collector leases the call in Redis, inserts a claim, reads the
// facts back, and gives the order only if its claim is the one live claim. Two
// collectors that race see each other, and at least one stands down. An order
// must start within seconds of its claim and end within the API's timeout.
// After that the claim lapses, and counts as unknown until its result arrives.
package retry

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"
	"go.opentelemetry.io/otel/metric"
	"golang.org/x/sync/errgroup"

	"github.com/outrigger-io/outrigger/collector/internal/fleet"
	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Options are the engine's collaborators.
type Options struct {
	Log    *slog.Logger
	Meter  metric.Meter
	Policy *policy.Source
	Store  *store.Store
	Redis  redis.UniversalClient
	Fleet  *fleet.Fleet
}

// Event is something about one call that its API's owner should hear of.
type Event struct {
	Kind   policy.Event // MaxedOut or Unauthorized
	API    string
	CallID uuid.UUID
}

// Engine schedules and dispatches retries. Every collector runs one.
type Engine struct {
	Options
	schedule  schedule
	gates     []func(*policy.API) Hold
	listeners []func(Event)
	onLate    func(context.Context, []store.Row) error
	metrics   metrics
	now       func() time.Time

	// scheduleBehind is set when a write to Redis failed, until the reconciler has made up for it.
	scheduleBehind atomic.Bool
	// lastClaimTook is how long the latest batch took to store its claims and read them back.
	lastClaimTook atomic.Int64
	// slotsACall is the mean size of each API's latest batch, so that the next leases no more than will fit.
	slotsACall sync.Map
	unstored   unstored
}

// New returns an engine. Add its gates and listeners before Run.
func New(options Options) (*Engine, error) {
	e := &Engine{
		Options:  options,
		schedule: schedule{options.Redis},
		now:      func() time.Time { return time.Now().Truncate(time.Millisecond) }, // as facts store it
	}
	return e, e.registerMetrics()
}

// OnEvent adds a listener, which must not block. Each event reaches the collector that saw it happen.
func (e *Engine) OnEvent(listener func(Event)) { e.listeners = append(e.listeners, listener) }

// OnLateDelivery sets who hears of attempts that a person asked for, and that turn out to have
// been delivered after their claims lapsed. It may hear of one again; its error fails Receive.
func (e *Engine) OnLateDelivery(hear func(context.Context, []store.Row) error) { e.onLate = hear }

func (e *Engine) emit(event Event) {
	for _, listener := range e.listeners {
		listener(event)
	}
}

// Run works until the context ends.
func (e *Engine) Run(ctx context.Context) error {
	var group errgroup.Group
	group.Go(func() error { return newDispatcher(e).run(ctx) })
	group.Go(func() error {
		return loop.Every(ctx, e.Log, "reconcile the schedule", time.Second, newReconciler(e).pass)
	})
	group.Go(func() error { return loop.Every(ctx, e.Log, "settle overdue calls", sweepEvery, newSweeper(e).pass) })
	group.Go(func() error { return loop.Every(ctx, e.Log, "publish queue holds", time.Second, e.publishHolds) })
	group.Go(func() error { return loop.Every(ctx, e.Log, "release unsent claims", dispatchEvery, e.storeUnstored) })
	err := group.Wait()
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if err := e.storeUnstored(last); err != nil {
		e.Log.Warn("claims that sent nothing will count as unknown", "error", err)
	}
	return err
}
