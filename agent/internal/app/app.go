// Package app builds the agent from its parts, and takes it down in order.
package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/budget"
	"github.com/outrigger-io/outrigger/agent/internal/certs"
	"github.com/outrigger-io/outrigger/agent/internal/chains"
	"github.com/outrigger-io/outrigger/agent/internal/gate"
	"github.com/outrigger-io/outrigger/agent/internal/limit"
	"github.com/outrigger-io/outrigger/agent/internal/pipeline"
	"github.com/outrigger-io/outrigger/agent/internal/proxy"
	"github.com/outrigger-io/outrigger/agent/internal/record"
	"github.com/outrigger-io/outrigger/agent/internal/spool"
	"github.com/outrigger-io/outrigger/agent/internal/transform"
	"github.com/outrigger-io/outrigger/agent/internal/uplink"
	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/dirlock"
	"github.com/outrigger-io/outrigger/shared/redact"
	"github.com/outrigger-io/outrigger/shared/telemetry"
)

type app struct {
	options Options
	log     *slog.Logger
	logs    *redact.LogFilter

	telemetry  *telemetry.Telemetry
	budget     *budget.Budget
	spool      *spool.Spool
	uplink     *uplink.Uplink
	copier     *uplink.Copier // nil without --copy-records
	recorder   *record.Recorder
	gate       *gate.Gate
	limiter    *limit.Limiter
	chains     *chains.Chains
	transforms *transform.Host
	pipeline   *pipeline.Pipeline
	proxy      *proxy.Proxy

	applied  atomic.Pointer[control.Config]  // nil until there is a policy
	refusal  atomic.Pointer[control.Problem] // why the latest Config is not in force
	stopping atomic.Bool

	configuring sync.Mutex
	postponed   *control.Config // its policy waits for a plugin
}

// Run serves until ctx ends, then shuts down gracefully. The log is expected to pass through logs.
func Run(ctx context.Context, options Options, log *slog.Logger, logs *redact.LogFilter) (err error) {
	if options.Token == "" && options.TokenFile == "" {
		return errors.New("the agent has no token; give --token or --token-file")
	}
	if options.ShutdownTimeout < time.Second {
		return errors.New("--shutdown-timeout must be at least 1s")
	}
	if options.Dir, err = filepath.Abs(options.Dir); err != nil {
		return fmt.Errorf("--dir: %w", err)
	}
	a := &app{options: options, log: log, logs: logs}

	lock, err := dirlock.Take(options.Dir)
	if errors.Is(err, dirlock.ErrHeld) {
		return fmt.Errorf("another agent is using %s; give each agent its own --dir", options.Dir)
	} else if err != nil {
		return fmt.Errorf("--dir: %w", err)
	}
	defer lock.Close()

	listeners, err := listen(options, log)
	if err != nil {
		return err
	}
	defer listeners.close()

	if a.telemetry, err = telemetry.Start(ctx, "outrigger-agent"); err != nil {
		return err
	}
	defer a.stopTelemetry()

	if a.spool, err = spool.Open(filepath.Join(options.Dir, "spool"), int64(options.SpoolSize), log); err != nil {
		return err
	}
	defer a.spool.Close()
	a.divideMemory(ctx)

	if err := a.buildRecorder(); err != nil {
		return err
	}
	if err := a.buildProxy(); err != nil {
		return err
	}
	defer a.transforms.Close()
	defer a.pipeline.Close()

	if err := a.observeState(); err != nil {
		return err
	}
	a.restore()
	debug.FreeOSMemory() // reading the trust roots leaves megabytes that an idle agent would never collect
	return a.serve(ctx, listeners)
}

func (a *app) buildRecorder() (err error) {
	o := a.options
	recording := record.Options{Spool: a.spool, Meter: a.telemetry.Meter, Logs: a.logs}
	if a.telemetry.Tracing {
		recording.Tracer = a.telemetry.Tracer
	}
	if o.CopyRecords != "" {
		if a.copier, err = uplink.NewCopier(o.CopyRecords, o.CopyHeaders, a.log); err != nil {
			return err
		}
		recording.Copy = a.copier.Add
	}
	a.uplink, err = uplink.New(uplink.Options{
		Collectors: o.Collector, CAFile: o.CollectorCA, Token: o.Token, TokenFile: o.TokenFile, Spool: a.spool, Log: a.log,
		PulseFile: filepath.Join(o.Dir, "pulse"),
	})
	if err != nil {
		return err
	}
	if o.Ephemeral {
		recording.Reachable = a.uplink.AwaitReachable
	}
	recording.Labels, recording.Log = o.Labels, a.log
	a.recorder = record.New(recording)
	return nil
}

func (a *app) buildProxy() error {
	o := a.options
	authority, err := certs.Open(certs.Options{
		Dir: o.Dir, PublishDir: o.TrustDir, CACertFile: o.CACert, CAKeyFile: o.CAKey, ExtraRootsFile: o.ExtraRoots,
	})
	if err != nil {
		return err
	}
	if o.TrustHelper {
		if err := certs.PublishHelper(o.TrustDir); err != nil {
			return fmt.Errorf("--trust-helper: %w", err)
		}
	}
	a.gate = gate.New(a.log, a.telemetry.Meter, a.recorder.Emit)
	a.gate.PartitionBytes = a.budget.PartitionBytes
	a.chains = a.newChains()
	a.limiter = limit.New(a.log, a.telemetry.Meter, o.Dir)
	a.transforms = transform.NewHost(transform.Options{Dir: o.PluginDir, SocketDir: filepath.Join(o.Dir, "plugins"), Processes: a.budget.IdlePlugins, Log: a.log})
	a.pipeline = pipeline.New(pipeline.Options{
		Gate: a.gate, Transforms: a.transforms, Recorder: a.recorder, Collector: a.uplink, Roots: authority.Roots(), Log: a.log,
		Results: a.spool, Chains: a.chains, Budget: a.budget, Limiter: a.limiter, Clock: a.uplink.Clock,
	})
	a.proxy = proxy.New(proxy.Options{Pipeline: a.pipeline, Authority: authority, Dir: o.Dir, AllowedClients: o.AllowClients, Log: a.log})
	return nil
}
