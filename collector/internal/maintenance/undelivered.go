package maintenance

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"golang.org/x/sync/singleflight"

	"github.com/outrigger-io/outrigger/collector/internal/store/ledger"
)

// notInPolicy is the label of every host and API that the policy does not list, since there is no bound to those.
const notInPolicy = "(unlisted)"

func (m *Maintenance) tidyUndelivered(ctx context.Context) error {
	return errors.Join(m.Archive.CheckUndelivered(ctx), m.Archive.CompactUndelivered(ctx, ledger.EndedKept))
}

func (m *Maintenance) registerUndelivered() error {
	var reading singleflight.Group
	var latest atomic.Pointer[map[string]int64]
	observe := func(ctx context.Context, observer metric.Int64Observer) error {
		select {
		case <-reading.DoChan("", func() (any, error) {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), backlogLimit)
			defer cancel()
			byAPI, err := m.Archive.Undelivered(ctx)
			if err == nil {
				latest.Store(&byAPI)
			}
			return nil, err
		}):
		case <-time.After(scrapeWait):
		}
		byAPI, p := latest.Load(), m.Policy.Current()
		if byAPI == nil {
			return nil
		}
		for _, api := range p.APIs {
			observer.Observe((*byAPI)[api.Name], metric.WithAttributes(attribute.String("api", api.Name)))
		}
		var others int64
		for name, n := range *byAPI {
			if p.API(name) == nil {
				others += n
			}
		}
		observer.Observe(others, metric.WithAttributes(attribute.String("api", notInPolicy)))
		return nil
	}
	_, err := m.Meter.Int64ObservableGauge("outrigger_undelivered_calls", metric.WithInt64Callback(observe),
		metric.WithDescription("Writes that ended undelivered and that nobody has dealt with, in the whole fleet."))
	return err
}
