package app

import (
	"context"

	"github.com/outrigger-io/outrigger/collector/internal/alert"
	"github.com/outrigger-io/outrigger/collector/internal/fault"
	"github.com/outrigger-io/outrigger/collector/internal/health"
	"github.com/outrigger-io/outrigger/collector/internal/holds"
	"github.com/outrigger-io/outrigger/collector/internal/retry"
	"github.com/outrigger-io/outrigger/collector/internal/retry/dispatch"
	"github.com/outrigger-io/outrigger/collector/internal/retry/follow"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

type monitorParts struct {
	Pauses   *holds.Pauses
	Health   *health.Monitor
	Faults   *fault.Watcher
	Notifier *alert.Notifier
}

func (p *parts) wireMonitor() (err error) {
	p.Pauses = holds.NewPauses(p.Admin, p.Redis)
	p.Dispatcher.AddGate(func(api *policy.API) dispatch.Hold { return dispatch.Hold{Reason: p.Pauses.Hold(api)} })
	p.wirePartitionGates()
	p.Go("follow pauses", func(ctx context.Context) error { return p.Pauses.Run(ctx, p.Log) })
	p.Go("move backlogs", (&follow.Follower{Engine: p.Retry, Log: p.Log, Redis: p.Redis, Pauses: p.Pauses, HeldOpen: p.Breakers.HeldOpen}).Run)

	p.Health, err = health.New(health.Options{
		Log: p.Log, Policy: p.Policy, Archive: p.Archive, Redis: p.Redis, Prober: p.Fleet, Meter: p.Meter,
		Broken: func(api string) bool { _, broken := p.Faults.Breaking(api); return broken },
	})
	if err != nil {
		return err
	}
	p.Dispatcher.AddGate(func(api *policy.API) dispatch.Hold { return dispatch.Hold{Reason: p.Health.Hold(api)} })
	p.Ingest.Handle(call.KindProbe, p.Health.HandleProbes)
	p.Ingest.OnSuccess(p.Health.NoteSuccess)
	p.Go("watch health", p.Health.Run)

	notifier, err := alert.New(alert.Options{
		Log: p.Log, Policy: p.Policy, Store: p.Admin, Redis: p.Redis, Meter: p.Meter, ConsoleURL: p.Options.URL,
		Watches: []alert.Watch{
			alert.WatchRetries(p.Health, p.Pauses, p.Restores), alert.WatchBreakers(p.Breakers), alert.WatchBacklog(p.Ledger), alert.WatchOpenTime(p.Archive),
			alert.WatchBurn(p.Archive, p.Policy), alert.WatchBudget(p.Archive, p.Policy),
		},
	})
	if err != nil {
		return err
	}
	p.Retry.OnEvent(func(e retry.Event) { notifier.Signal(e.Kind, e.API, e.CallID) })
	p.Notifier = notifier
	p.Go("alert", notifier.Run)
	return nil
}
