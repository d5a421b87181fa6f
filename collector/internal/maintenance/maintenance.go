// Package maintenance is the background duties that keep the stores in order, one to a file.
//
// One collector at a time runs them for the fleet. Its lease only spares repeated
// work: every pass is safe to run twice at once, and without Redis each collector does.
package maintenance

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/outrigger-io/outrigger/collector/internal/audit"
	"github.com/outrigger-io/outrigger/collector/internal/lease"
	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/collector/internal/retry"
	"github.com/outrigger-io/outrigger/collector/internal/retry/dispatch"
	"github.com/outrigger-io/outrigger/collector/internal/store/admin"
)

const leaseKey = "outrigger:v1:maintenance:leader"

// Options are the duties' collaborators.
type Options struct {
	*retry.Engine
	Log        *slog.Logger
	Redis      redis.UniversalClient
	Admin      *admin.Admin
	Audit      *audit.Log
	Dispatcher *dispatch.Dispatcher
}

// Maintenance runs the duties.
type Maintenance struct {
	Options
	gauges gauges
}

// New returns duties that do nothing until they are run.
func New(options Options) (*Maintenance, error) {
	m := &Maintenance{Options: options}
	return m, errors.Join(m.registerGauges(), m.registerUndelivered(), m.registerService())
}

// duty is a ticker round one pass.
type duty struct {
	name  string
	every time.Duration
	pass  func(context.Context) error
}

func (m *Maintenance) duties() []duty {
	return append(m.retentionDuties(),
		duty{"count calls by the minute", 3 * time.Second, m.paced(m.Archive.RollUp)},
		duty{"count calls by label", 3 * time.Second, m.paced(m.Archive.RollUpUsage)},
		duty{"reconcile the schedule", reconcileEvery, newReconciler(m).pass},
		duty{"trace outages", 3 * time.Second, m.paced(m.traceOutages)},
		duty{"sum calls by the hour and the day", 10 * time.Second, catchingUp(m.Archive.SumSpans)},
		duty{"settle overdue calls", sweepEvery, newSweeper(m).pass},
		duty{"look again at calls that wait for credentials", time.Second, m.loginWaker()},
		duty{"forget calls that are no longer owed", time.Minute, m.compactOwed},
		duty{"tidy the list of undelivered writes", time.Minute, m.tidyUndelivered},
		duty{"write down the results of retries", 500 * time.Millisecond, func(ctx context.Context) error { return m.Audit.SettleResults(ctx, m.Engine) }},
		duty{"publish holds", time.Second, (&publisher{Maintenance: m}).pass},
		duty{"look again at partitions that were held", time.Second, m.unparker()},
	)
}

// Run works whenever this collector holds the lease, until the context ends.
func (m *Maintenance) Run(ctx context.Context) error {
	duties := m.duties()
	lease.WhileOrAlone(ctx, m.Redis, leaseKey, func(ctx context.Context) {
		var loops sync.WaitGroup
		for _, d := range duties {
			loops.Go(func() { _ = loop.Every(ctx, m.Log, d.name, d.every, d.pass) })
		}
		loops.Wait()
	})
	return nil
}
