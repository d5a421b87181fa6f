// Package dispatch has agents send the calls that are due.
//
// To send, a collector leases the call in Redis, inserts a claim, reads the
// facts back, and gives the errand only if its claim is the one live claim. Two
// collectors that race see each other, and at least one stands down. An errand
// must start within seconds of its claim and end within the API's timeout.
// After that the claim lapses, and counts as unknown until its result arrives.
package dispatch

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel/metric"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/outrigger-io/outrigger/collector/internal/fleet"
	"github.com/outrigger-io/outrigger/collector/internal/keyring"
	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry"
	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	dispatchEvery = 200 * time.Millisecond
	roundsAtOnce  = 4 // bounds the load on ClickHouse
	roundCalls    = 1000
	roundBytes    = 64 << 20 // of bodies; the call that passes it is the last
	roundLimit    = 30 * time.Second
)

// Options are a Dispatcher's collaborators.
type Options struct {
	*retry.Engine
	Log     *slog.Logger
	Fleet   *fleet.Fleet
	Keyring *keyring.Keyring
	// Vouch, if set, has the last word on the database that claims were read back from.
	Vouch func(context.Context) error
}

// Dispatcher sends, a round at a time, from every queue that may flow through an agent of this collector.
type Dispatcher struct {
	Options
	gates          []func(*policy.API) Hold
	partitionGates []PartitionGate
	claims         metric.Int64Counter
	turns          chan struct{}
	rounds         sync.WaitGroup
	warnings       rate.Sometimes
	unstored       unstored
	flights        flights
	reader         *ledgerReader // nil while Redis keeps the schedule
	// busyQueues is how many the latest round drew on.
	busyQueues int
	// quietUntil spares Redis the same question about each of very many queues.
	quietUntil map[model.Queue]time.Time
	// lastRoundTook is how long the latest round took from its lease to its claims' being read back.
	lastRoundTook atomic.Int64
}

// New returns a dispatcher. Add its gates before Run.
func New(options Options) (*Dispatcher, error) {
	claims, err := options.Meter.Int64Counter("outrigger_retry_claims", metric.WithDescription("Retries that this collector has claimed."))
	return &Dispatcher{
		Options: options, claims: claims, quietUntil: map[model.Queue]time.Time{}, flights: flights{byClaim: map[uuid.UUID]flight{}},
		turns: make(chan struct{}, roundsAtOnce), warnings: rate.Sometimes{Interval: 10 * time.Second},
	}, err
}

// Run works until the context ends.
func (d *Dispatcher) Run(ctx context.Context) error {
	var group errgroup.Group
	group.Go(func() error {
		defer d.rounds.Wait()
		return loop.EveryOrWoken(ctx, d.Log, "read the retry schedule", dispatchEvery, d.Schedule.Woken(), d.startRound)
	})
	group.Go(func() error { return loop.Every(ctx, d.Log, "release unsent claims", dispatchEvery, d.storeUnstored) })
	group.Go(func() error { return loop.Every(ctx, d.Log, "tend the retry schedule", time.Second, d.tend) })
	err := group.Wait()
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if err := d.storeUnstored(last); err != nil {
		d.Log.Warn("claims that sent nothing will count as unknown", "error", err)
	}
	return err
}

func (d *Dispatcher) tend(ctx context.Context) error {
	return errors.Join(d.Schedule.Depart(ctx, d.flights.renewals(d.Fleet.Running()), d.flightLife()), d.Schedule.Tend(ctx))
}

// startRound leases what may be sent now, and sends it in the background.
func (d *Dispatcher) startRound(ctx context.Context) error {
	select {
	case d.turns <- struct{}{}:
	case <-ctx.Done():
		return nil
	}
	r, err := d.lease(ctx)
	if len(r.batches) == 0 {
		<-d.turns
		return err
	}
	d.rounds.Go(func() {
		defer func() { <-d.turns }()
		// A round outlives a shutdown: claims that no agent was told of would lapse as unknown.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), roundLimit)
		defer cancel()
		if err := r.send(ctx); err != nil {
			d.warnings.Do(func() { d.Log.Warn("cannot dispatch retries; will keep trying", "error", err) })
		}
	})
	loop.Sleep(ctx, d.betweenRounds())
	return err
}

// betweenRounds lets quick rounds follow one another, since a large one costs ClickHouse
// little more than a small one, and spaces slow ones evenly so that they overlap.
func (d *Dispatcher) betweenRounds() time.Duration {
	took := time.Duration(d.lastRoundTook.Load())
	return min(took, max(took/roundsAtOnce, dispatchEvery), 2*time.Second)
}

// startWithin is how long after its claim an attempt may begin. It stretches while
// ClickHouse is slow, or every claim would expire before it had been read back.
func (d *Dispatcher) startWithin() time.Duration {
	return min(control.StartWithin+3*time.Duration(d.lastRoundTook.Load()), time.Minute).Truncate(time.Millisecond)
}

// flightLife is how long a call keeps its place in its window with no word from this collector.
func (d *Dispatcher) flightLife() time.Duration { return d.startWithin() + 5*time.Second }
