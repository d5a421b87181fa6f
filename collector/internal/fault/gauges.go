package fault

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

func (w *Watcher) registerGauges() error {
	_, faults := w.opts.Meter.Int64ObservableGauge("outrigger_fault",
		metric.WithDescription("1 for each fault in Outrigger itself, by event, api, owner, workload and calls_fail; absent without one."),
		metric.WithInt64Callback(w.observeFaults))
	_, stores := w.opts.Meter.Int64ObservableGauge("outrigger_store_up",
		metric.WithDescription("1 while the store (clickhouse or redis) answers this collector and has room, else 0."),
		metric.WithInt64Callback(w.observeStores))
	return errors.Join(faults, stores)
}

func (w *Watcher) observeFaults(_ context.Context, gauge metric.Int64Observer) error {
	for _, f := range w.Current() {
		workloads := f.Workloads
		if len(workloads) == 0 {
			workloads = []string{""}
		}
		var owner string
		if api := w.opts.Policy.Current().API(f.API); api != nil {
			owner = api.Owner
		}
		for _, workload := range workloads {
			gauge.Observe(1, metric.WithAttributes(
				attribute.String("event", string(f.Event)), attribute.String("api", f.API), attribute.String("owner", owner),
				attribute.String("workload", workload), attribute.Bool("calls_fail", f.CallsFail)))
		}
	}
	return nil
}

func (w *Watcher) observeStores(_ context.Context, gauge metric.Int64Observer) error {
	for store, down := range w.down {
		var up int64
		if down.Load() == nil {
			up = 1
		}
		gauge.Observe(up, metric.WithAttributes(attribute.String("store", string(store))))
	}
	return nil
}
