package limit

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

type metrics struct {
	calls metric.Int64Counter
	waits metric.Float64Counter
}

func (l *Limiter) observe(meter metric.Meter) error {
	var errs [3]error
	l.metrics.calls, errs[0] = meter.Int64Counter("outrigger_limit_calls",
		metric.WithDescription("Calls that met a limit, by api, kind (live or retry) and result (passed, waited or refused)."))
	l.metrics.waits, errs[1] = meter.Float64Counter("outrigger_limit_wait_seconds",
		metric.WithDescription("Time that calls have waited for a limit, by api and kind."))
	_, errs[2] = meter.Int64ObservableGauge("outrigger_limit_shared",
		metric.WithDescription("1 while this agent's limits are the fleet's, 0 while it keeps to its share. Absent if no API has a limit."),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			if l.fleet.Load() != nil {
				o.Observe(1)
			} else if l.login.Load().limited {
				o.Observe(0)
			}
			return nil
		}))
	return errors.Join(errs[:]...)
}

func (m metrics) count(ctx context.Context, r Request, turn Turn) {
	api, kind, result := attribute.String("api", r.API.Name), attribute.String("kind", "live"), "passed"
	if r.Retry {
		kind = attribute.String("kind", "retry")
	}
	if turn.Waited > 0 {
		result = "waited"
		m.waits.Add(ctx, turn.Waited.Seconds(), metric.WithAttributes(api, kind))
	}
	if !turn.Granted {
		result = "refused"
	}
	m.calls.Add(ctx, 1, metric.WithAttributes(api, kind, attribute.String("result", result)))
}
