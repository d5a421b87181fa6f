package alert

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"
	"go.opentelemetry.io/otel/metric"

	"github.com/outrigger-io/outrigger/collector/internal/lease"
	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store/admin"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	leaderKey    = "outrigger:v1:alert:leader"
	storeTimeout = 10 * time.Second
	// maxSignals bounds what is held in memory while ClickHouse is away.
	maxSignals = 100_000
)

// Options are a Notifier's parts.
type Options struct {
	Log        *slog.Logger
	Policy     *policy.Source
	Store      *admin.Admin
	Redis      redis.UniversalClient
	Meter      metric.Meter
	ConsoleURL string
	Watches    []Watch
}

// Notifier is one collector's share in alerting.
type Notifier struct {
	opts  Options
	tries metric.Int64Counter

	mu      sync.Mutex
	signals []model.AlertSignal
}

// New returns a Notifier that does nothing until it is run.
func New(opts Options) (*Notifier, error) {
	tries, err := opts.Meter.Int64Counter("outrigger_alert_sends", metric.WithDescription("Tries at sending an alert, by type and ok."))
	return &Notifier{opts: opts, tries: tries}, err
}

// Signal notes something that happened to one call. Such calls
// are announced in groups. It never blocks.
func (n *Notifier) Signal(event policy.Event, api string, callID uuid.UUID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.signals) < maxSignals {
		n.signals = append(n.signals, model.AlertSignal{Event: event, API: api, CallID: callID})
	}
}

// Run stores this collector's signals, and announces whenever it is the leader.
func (n *Notifier) Run(ctx context.Context) error {
	var leading sync.WaitGroup
	leading.Go(func() { lease.While(ctx, n.opts.Redis, leaderKey, n.lead) })
	for loop.Sleep(ctx, 500*time.Millisecond) {
		n.flush(ctx)
	}
	n.flush(context.WithoutCancel(ctx))
	leading.Wait()
	return nil
}

func (n *Notifier) flush(ctx context.Context) {
	n.mu.Lock()
	signals := n.signals
	n.mu.Unlock()
	if len(signals) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if err := n.opts.Store.InsertAlertSignals(ctx, signals); err != nil {
		n.opts.Log.Warn("could not store calls to alert on; will try again", "error", err)
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.signals = n.signals[len(signals):]
}
