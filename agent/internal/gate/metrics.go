package gate

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// observe registers the gauges. Unlisted hosts are left out, to keep the labels bounded by the policy.
func (g *Gate) observe(meter metric.Meter) error {
	_, stateErr := meter.Int64ObservableGauge("outrigger_agent_breaker_state",
		metric.WithDescription("The breaker that this agent's calls meet, by api: 0 closed, 1 half-open, 2 open."),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			g.each(func(c *circuit) {
				o.Observe(c.state().Level(), metric.WithAttributes(attribute.String("api", c.name)))
			})
			return nil
		}))
	_, sharedErr := meter.Int64ObservableGauge("outrigger_agent_breaker_shared",
		metric.WithDescription("1 while this agent shares its breakers through Redis, 0 while it works alone."),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			var shared int64
			if g.link.Load() != nil {
				shared = 1
			}
			o.Observe(shared)
			return nil
		}))
	return errors.Join(stateErr, sharedErr)
}
