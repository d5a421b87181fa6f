package breakers

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

func (b *Breakers) registerGauges() error {
	return errors.Join(
		b.gauge("outrigger_breaker_state", "The fleet's breaker: 0 closed, 1 half-open, 2 open.",
			func(api string) (float64, bool) { return float64(b.Status(api).State.Level()), true }),
		b.gauge("outrigger_breaker_forced", "1 while a person holds the breaker open or closed.",
			func(api string) (float64, bool) {
				if b.Status(api).Forced {
					return 1, true
				}
				return 0, true
			}),
		b.gauge("outrigger_breaker_open_percent_7d", "Share of the last 7 days that the API's own failures kept the breaker open or half-open.",
			func(api string) (float64, bool) {
				b.mu.Lock()
				defer b.mu.Unlock()
				percent, known := b.openPercent[api]
				return percent, known
			}),
	)
}

// gauge has one series for each API in the policy whose value is known.
func (b *Breakers) gauge(name, help string, read func(api string) (value float64, known bool)) error {
	_, err := b.Meter.Float64ObservableGauge(name, metric.WithDescription(help),
		metric.WithFloat64Callback(func(_ context.Context, o metric.Float64Observer) error {
			for _, api := range b.Policy.Current().APIs {
				if value, known := read(api.Name); known {
					o.Observe(value, metric.WithAttributes(attribute.String("api", api.Name), attribute.String("owner", api.Owner)))
				}
			}
			return nil
		}))
	return err
}
