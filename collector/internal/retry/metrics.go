package retry

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/outrigger-io/outrigger/collector/internal/store"
)

type metrics struct {
	claims, ends metric.Int64Counter
	backlog      atomic.Pointer[[]store.QueueBacklog] // as the reconciler last read it
}

func (e *Engine) registerMetrics() error {
	m := &e.metrics
	var errs [5]error
	m.claims, errs[0] = e.Meter.Int64Counter("outrigger_retry_claims", metric.WithDescription("Retries that this collector has claimed."))
	m.ends, errs[1] = e.Meter.Int64Counter("outrigger_retry_ends", metric.WithDescription("Calls that the rules ended undelivered."))
	var size, age metric.Int64ObservableGauge
	size, errs[2] = e.Meter.Int64ObservableGauge("outrigger_backlog_calls", metric.WithDescription("Calls owed a retry, in the whole fleet."))
	age, errs[3] = e.Meter.Int64ObservableGauge("outrigger_backlog_age_seconds", metric.WithDescription("How long the oldest has been owed."))
	_, errs[4] = e.Meter.RegisterCallback(func(_ context.Context, observer metric.Observer) error {
		backlog := m.backlog.Load()
		if backlog == nil {
			return nil
		}
		for _, api := range e.Policy.Current().APIs {
			var calls uint64
			var oldest time.Duration
			for _, queue := range *backlog {
				if queue.API == api.Name {
					calls, oldest = calls+queue.Count, max(oldest, time.Since(queue.Oldest))
				}
			}
			labels := metric.WithAttributes(attribute.String("api", api.Name))
			observer.ObserveInt64(size, int64(calls), labels)
			observer.ObserveInt64(age, int64(oldest.Seconds()), labels)
		}
		return nil
	}, size, age)
	return errors.Join(errs[:]...)
}

func (m *metrics) countClaims(ctx context.Context, api string, n int) {
	m.claims.Add(ctx, int64(n), metric.WithAttributes(attribute.String("api", api)))
}

func (m *metrics) countEnds(ctx context.Context, facts []store.Fact) {
	for i := range facts {
		if f := &facts[i]; f.Kind == store.FactEnd {
			m.ends.Add(ctx, 1, metric.WithAttributes(attribute.String("state", string(f.State)), attribute.String("reason", string(f.Reason))))
		}
	}
}
