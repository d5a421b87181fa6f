package app

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/spool"
	"github.com/outrigger-io/outrigger/shared/version"
)

const (
	telemetryGrace = 2 * time.Second
	leaveWithin    = 5 * time.Second // bounds the wait for a collector that has frozen
)

// serve runs every part until ctx ends or one of them fails.
func (a *app) serve(ctx context.Context, l *listeners) error {
	// The background parts outlive ctx: they carry the last calls and records.
	background, stopBackground := context.WithCancel(context.WithoutCancel(ctx))
	failed := make(chan error, 1)
	var parts sync.WaitGroup
	start := func(name string, run func() error) {
		parts.Go(func() {
			if err := run(); err != nil && !a.stopping.Load() {
				select {
				case failed <- fmt.Errorf("%s: %w", name, err):
				default:
				}
			}
		})
	}

	admin := a.adminServer()
	start("admin server", func() error { return admin.Serve(l.admin) })
	start("breakers", func() error { return a.gate.Run(background) })
	start("limits", func() error { return a.limiter.Run(background) })
	start("order", func() error { return a.chains.Run(background) })
	start("uplink", func() error { return a.uplink.Run(background, a) })
	if a.copier != nil {
		start("record copy", func() error { return a.copier.Run(background) })
	}
	start("proxy", func() error { return a.proxy.Serve(l.proxy) })
	for _, listener := range l.transparent {
		start("transparent proxy", func() error { return a.proxy.ServeTransparent(listener) })
	}
	a.log.Info("agent started", "version", version.Version, "proxy", l.proxy.Addr().String(), "admin", l.admin.Addr().String())

	var err error
	select {
	case <-ctx.Done():
	case err = <-failed:
	}
	a.drain()
	stopBackground()
	_ = admin.Close() // its listener is closed below in any case
	l.close()
	parts.Wait()
	return err
}

// drain lets calls and errands end, and then ships their records. The last fifth
// of the time is kept for shipping, however long the calls take.
func (a *app) drain() {
	a.stopping.Store(true)
	a.log.Info("shutting down")
	timeout := a.options.ShutdownTimeout
	shipping, stopShipping := context.WithTimeout(context.Background(), timeout)
	defer stopShipping()
	calling, stopCalling := context.WithTimeout(shipping, timeout-timeout/5)
	defer stopCalling()

	var work sync.WaitGroup
	work.Go(func() { a.uplink.Drain(calling) })
	work.Go(func() {
		if err := a.proxy.Shutdown(calling); err != nil {
			a.log.Warn("calls were cut off by the shutdown", "error", err)
		}
	})
	work.Wait()
	leaving, stopLeaving := context.WithTimeout(calling, leaveWithin)
	defer stopLeaving()
	a.uplink.Leave(leaving)

	// On a lasting disk there is no need to wait for a collector that is away.
	if !a.options.Ephemeral {
		work.Go(func() {
			for shipping.Err() == nil && a.uplink.Reachable() {
				time.Sleep(20 * time.Millisecond)
			}
			stopShipping()
		})
	}
	if a.spool.Drain(shipping) != nil {
		left := a.spool.Stats().Records
		if left[spool.Urgent]+left[spool.Ordinary] > 0 {
			a.log.Warn("records stay in the spool for the next start", "urgent", left[spool.Urgent], "ordinary", left[spool.Ordinary])
		}
	}
	stopShipping()
	work.Wait()
}

func (a *app) stopTelemetry() {
	ctx, cancel := context.WithTimeout(context.Background(), telemetryGrace)
	defer cancel()
	if err := a.telemetry.Shutdown(ctx); err != nil {
		a.log.Warn("the last telemetry was not exported", "error", err)
	}
}
