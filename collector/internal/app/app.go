// Package app builds the collector top to bottom, and unwinds it in reverse.
package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"go.opentelemetry.io/otel/metric"
	"golang.org/x/sync/errgroup"

	"github.com/outrigger-io/outrigger/collector/internal/audit"
	"github.com/outrigger-io/outrigger/collector/internal/breakers"
	"github.com/outrigger-io/outrigger/collector/internal/fleet"
	"github.com/outrigger-io/outrigger/collector/internal/ingest"
	"github.com/outrigger-io/outrigger/collector/internal/keyring"
	"github.com/outrigger-io/outrigger/collector/internal/restore"
	"github.com/outrigger-io/outrigger/collector/internal/retry"
	"github.com/outrigger-io/outrigger/collector/internal/retry/dispatch"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/collector/internal/store/admin"
	"github.com/outrigger-io/outrigger/collector/internal/store/archive"
	"github.com/outrigger-io/outrigger/collector/internal/store/ledger"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/redisconn"
	"github.com/outrigger-io/outrigger/shared/telemetry"
)

// parts is what the wiring steps build on and add to.
type parts struct {
	Options Options
	Log     *slog.Logger
	Meter   metric.Meter
	Mux     *http.ServeMux

	Policy  *policy.Source
	Keyring *keyring.Keyring
	DB      *store.DB
	Ledger  *ledger.Ledger
	Archive *archive.Archive
	Admin   *admin.Admin
	Audit   *audit.Log
	Redis   redis.UniversalClient
	RedisCA []byte

	Fleet      *fleet.Fleet
	Retry      *retry.Engine
	Dispatcher *dispatch.Dispatcher
	Receiver   *ingest.Receiver
	Ingest     *ingest.Service
	Breakers   *breakers.Breakers
	Restores   *restore.Watch
	monitorParts
	operatorParts

	duties   []duty
	migrated atomic.Bool
}

type duty struct {
	name string
	run  func(context.Context) error
}

// Go adds a background duty. It starts once the migrations are done, and its error ends the collector.
func (p *parts) Go(name string, run func(context.Context) error) {
	p.duties = append(p.duties, duty{name, run})
}

// Run serves until the context ends. It starts even while ClickHouse or Redis is down.
func Run(ctx context.Context, options Options, log *slog.Logger) error {
	p := &parts{Options: options, Log: log, Mux: http.NewServeMux()}
	listeners, err := p.listen()
	if err != nil {
		return err
	}
	defer listeners.close()

	observed, err := telemetry.Start(ctx, "outrigger-collector")
	if err != nil {
		return err
	}
	defer func() {
		flush, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = observed.Shutdown(flush) // nothing is left to report it to
	}()
	p.Meter = observed.Meter
	p.Mux.Handle("GET /metrics", observed.Handler)

	if err := p.readFiles(); err != nil {
		return err
	}
	if p.DB, err = store.Open(ctx, options.ClickHouse); err != nil {
		return err
	}
	defer p.DB.Close()
	p.Ledger, p.Archive, p.Admin = ledger.New(p.DB), archive.New(p.DB), admin.New(p.DB)
	p.Audit = audit.New(log, p.Admin)
	if p.Redis, err = redisconn.Open(options.Redis, p.RedisCA); err != nil {
		return fmt.Errorf("--redis: %w", err)
	}
	defer p.Redis.Close()

	// Of several gates that hold a queue, the first wired gives the reason.
	for _, wire := range []func() error{p.wireFleet, p.wireRecovery, p.wireRestore, p.wireKube, p.wireBreakers, p.wireFaults, p.wireMonitor, p.wireOperator, p.wireConsole} {
		if err := wire(); err != nil {
			return err
		}
	}
	return p.run(ctx, listeners)
}

func (p *parts) readFiles() (err error) {
	if p.Policy, err = policy.NewSource(p.Options.Policy, p.Log); err != nil {
		return err
	}
	if p.Keyring, err = keyring.Load(p.Options.Keyring); err != nil {
		return err
	}
	if p.Options.RedisCA != "" {
		if p.RedisCA, err = os.ReadFile(p.Options.RedisCA); err != nil {
			return fmt.Errorf("--redis-ca: %w", err)
		}
	}
	return nil
}

// run stops the duties before the servers, so that claimed errands still go out,
// and the servers before ingest, so that batches under way are stored.
func (p *parts) run(ctx context.Context, listeners listeners) error {
	group, ctx := errgroup.WithContext(ctx)
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	ingesting, stopIngesting := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error { return p.Policy.Run(ctx) })
	// Not duties, which wait for ClickHouse: these must tell of its absence.
	group.Go(func() error { return p.Faults.Run(ctx) })
	group.Go(func() error { return p.Notifier.Guard(ctx, p.Faults.Current) })
	group.Go(func() error { return p.Ingest.Run(ingesting) })
	group.Go(func() error {
		defer stopIngesting()
		return p.serve(serving, listeners)
	})
	group.Go(func() error {
		defer stopServing()
		return p.runDuties(ctx)
	})
	return group.Wait()
}

func (p *parts) runDuties(ctx context.Context) error {
	if err := p.migrate(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	if p.recallTeams(ctx); ctx.Err() != nil {
		return nil
	}
	p.migrated.Store(true)
	p.Log.Info("collector ready", "console", p.Options.URL, "policy", p.Policy.Current().Version())
	group, ctx := errgroup.WithContext(ctx)
	for _, d := range p.duties {
		group.Go(func() error {
			if err := d.run(ctx); err != nil && !errors.Is(err, context.Canceled) {
				return fmt.Errorf("%s: %w", d.name, err)
			}
			return nil
		})
	}
	return group.Wait()
}
