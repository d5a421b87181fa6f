package app

import (
	"context"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/alert"
	"github.com/outrigger-io/outrigger/collector/internal/health"
	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/collector/internal/retry"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

type monitorParts struct {
	Health *health.Monitor
}

func (p *parts) wireMonitor() (err error) {
	p.Health, err = health.New(health.Options{Log: p.Log, Policy: p.Policy, Store: p.Store, Redis: p.Redis, Prober: p.Fleet, Meter: p.Meter})
	if err != nil {
		return err
	}
	p.Retry.AddGate(func(api *policy.API) retry.Hold { return retry.Hold{Reason: p.Health.Hold(api)} })
	p.Ingest.Handle(call.KindProbe, p.Health.HandleProbes)
	p.Ingest.OnSuccess(p.Health.NoteSuccess)
	p.Go("watch health", p.Health.Run)

	notifier, err := alert.New(alert.Options{
		Log: p.Log, Policy: p.Policy, Store: p.Store, Redis: p.Redis, Meter: p.Meter, ConsoleURL: p.Options.URL,
		Watches: []alert.Watch{
			alert.WatchRetries(p.Health), alert.WatchBreakers(p.Breakers), alert.WatchBacklog(p.Store), alert.WatchOpenTime(p.Store),
		},
	})
	if err != nil {
		return err
	}
	p.Retry.OnEvent(func(e retry.Event) { notifier.Signal(e.Kind, e.API, e.CallID) })
	p.Go("alert", notifier.Run)

	const duty = "remove old health events and alerts"
	p.Go(duty, func(ctx context.Context) error {
		return loop.Every(ctx, p.Log, duty, time.Minute, func(ctx context.Context) error {
			return p.Store.RetainHealth(ctx, time.Now().Add(-p.Policy.Current().Retention.Events))
		})
	})
	return nil
}
