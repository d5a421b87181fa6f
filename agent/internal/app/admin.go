package app

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/pprof"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/outrigger-io/outrigger/agent/internal/spool"
)

const noPolicyYet = "no policy yet: until the collector sends one, every host is treated as unlisted"

func (a *app) adminServer() *http.Server {
	started := time.Now()
	mux := http.NewServeMux()
	check := func(path string, obstacle func() string) {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
			if why := obstacle(); why != "" {
				http.Error(w, why, http.StatusServiceUnavailable)
				return
			}
			fmt.Fprintln(w, "ok")
		})
	}
	check("/healthz", func() string { return "" })
	check("/readyz", func() string {
		switch {
		case a.stopping.Load():
			return "shutting down"
		case a.applied.Load() == nil:
			return noPolicyYet
		}
		return ""
	})
	// An application waits on this, so an absent collector may hold it up only for a while.
	check("/startupz", func() string {
		if a.applied.Load() == nil && time.Since(started) < a.options.StartupWait {
			return noPolicyYet
		}
		return ""
	})
	mux.Handle("GET /metrics", a.telemetry.Handler)
	if a.options.Pprof { // not Cmdline, which may hold the token
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	}
	return &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 16 << 10}
}

// observeState adds the metrics that are read from the agent's parts at each scrape.
func (a *app) observeState() error {
	meter := a.telemetry.Meter
	var errs [5]error
	var records, bytes, connected metric.Int64ObservableGauge
	var dropped, uncopied metric.Int64ObservableCounter
	records, errs[0] = meter.Int64ObservableGauge("outrigger_spool_records", metric.WithDescription("Records waiting for the collector, by lane."))
	bytes, errs[1] = meter.Int64ObservableGauge("outrigger_spool_bytes", metric.WithDescription("Size of the records waiting for the collector, by lane."))
	connected, errs[2] = meter.Int64ObservableGauge("outrigger_collector_connected", metric.WithDescription("1 while the control stream is open."))
	dropped, errs[3] = meter.Int64ObservableCounter("outrigger_records_dropped", metric.WithDescription("Records that will never reach the collector, by reason: spool_full, disk, rejected or damaged."))
	uncopied, errs[4] = meter.Int64ObservableCounter("outrigger_copies_dropped", metric.WithDescription("Records that did not reach --copy-records."))
	_, err := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		stats := a.spool.Stats()
		for _, lane := range []spool.Lane{spool.Urgent, spool.Ordinary} {
			label := metric.WithAttributes(attribute.String("lane", lane.String()))
			o.ObserveInt64(records, stats.Records[lane], label)
			o.ObserveInt64(bytes, stats.Bytes[lane], label)
		}
		for loss, count := range stats.Dropped {
			o.ObserveInt64(dropped, int64(count), metric.WithAttributes(attribute.String("reason", string(loss))))
		}
		var open int64
		if a.uplink.Connected() {
			open = 1
		}
		o.ObserveInt64(connected, open)
		if a.copier != nil {
			o.ObserveInt64(uncopied, int64(a.copier.Dropped()))
		}
		return nil
	}, records, bytes, connected, dropped, uncopied)
	return errors.Join(append(errs[:], err, a.observeMemory())...)
}
