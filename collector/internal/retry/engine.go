// Package retry keeps the ledger of what Outrigger owes.
//
// ClickHouse is the truth. Whoever learns something of a call records it here as a
// fact. The engine then settles the call: it folds the facts by the rules in
// lifecycle, stores the result, and tells schedule when to look again. The sends
// themselves are dispatch's.
package retry

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel/metric"

	"github.com/outrigger-io/outrigger/collector/internal/keyring"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/collector/internal/retry/schedule"
	"github.com/outrigger-io/outrigger/collector/internal/store/archive"
	"github.com/outrigger-io/outrigger/collector/internal/store/ledger"
	"github.com/outrigger-io/outrigger/shared/order"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Options are the engine's collaborators.
type Options struct {
	Meter    metric.Meter
	Policy   *policy.Source
	Keyring  *keyring.Keyring
	Ledger   *ledger.Ledger
	Archive  *archive.Archive
	Schedule *schedule.Schedule
	Marks    *order.Marks
	Clock    func() time.Time // nil is the system's
}

// Event is something about one call that its API's owner should hear of.
type Event struct {
	Kind   policy.Event
	API    string
	CallID uuid.UUID
}

// Engine records facts and settles calls. Every collector has one.
type Engine struct {
	Options
	listeners []func(Event)
	ends      metric.Int64Counter

	marksMissed atomic.Bool
}

// New returns an engine. Add its listeners before using it.
func New(options Options) (*Engine, error) {
	if options.Clock == nil {
		options.Clock = time.Now
	}
	ends, err := options.Meter.Int64Counter("outrigger_retry_ends", metric.WithDescription("Calls that the rules ended undelivered."))
	return &Engine{Options: options, ends: ends}, err
}

// Now is the time as facts store it.
func (e *Engine) Now() time.Time { return e.Clock().Truncate(time.Millisecond) }

// OnEvent adds a listener, which must not block. Each event reaches the collector that saw it happen.
func (e *Engine) OnEvent(listener func(Event)) { e.listeners = append(e.listeners, listener) }

// Announce tells the listeners.
func (e *Engine) Announce(event Event) {
	for _, listener := range e.listeners {
		listener(event)
	}
}

// Histories folds the calls with these ids as they stand. One with no facts is left out.
func (e *Engine) Histories(ctx context.Context, ids []uuid.UUID) (map[model.Key]*lifecycle.History, error) {
	known, err := e.Ledger.Facts(ctx, ids)
	histories := make(map[model.Key]*lifecycle.History, len(known))
	for key, facts := range known {
		if h, ok := lifecycle.Fold(facts); ok {
			histories[key] = &h
		}
	}
	return histories, err
}

// SettledHistories is Histories, with nil for each call whose stored state is yet to catch up with
// its facts. What is reported from it is thus never ahead of what a person can see of the call.
func (e *Engine) SettledHistories(ctx context.Context, ids []uuid.UUID) (map[model.Key]*lifecycle.History, error) {
	known, err := e.Ledger.Facts(ctx, ids)
	if err != nil {
		return nil, err
	}
	folded, err := e.Ledger.FactsFolded(ctx, ids)
	histories := make(map[model.Key]*lifecycle.History, len(known))
	for key, facts := range known {
		if h, ok := lifecycle.Fold(facts); ok && folded[key] >= len(facts) {
			histories[key] = &h
		} else if ok {
			histories[key] = nil
		}
	}
	return histories, err
}
