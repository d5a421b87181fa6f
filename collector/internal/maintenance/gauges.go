package maintenance

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"golang.org/x/sync/singleflight"

	"github.com/outrigger-io/outrigger/collector/internal/model"
)

// A scrape waits scrapeWait for a fresh backlog, and then makes do with the last.
const scrapeWait, backlogLimit = time.Second, time.Minute

// gauges reads the backlog only when somebody asks for it.
type gauges struct {
	reading singleflight.Group
	backlog atomic.Pointer[[]model.QueueBacklog]
}

func (m *Maintenance) scrapeBacklog(ctx context.Context) *[]model.QueueBacklog {
	read := m.gauges.reading.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), backlogLimit)
		defer cancel()
		backlog, err := m.Ledger.Backlog(ctx)
		if err == nil {
			m.gauges.backlog.Store(&backlog)
		}
		return nil, err
	})
	select {
	case <-read:
	case <-time.After(scrapeWait):
	}
	return m.gauges.backlog.Load()
}

func (m *Maintenance) registerGauges() error {
	var errs [3]error
	var size, age metric.Int64ObservableGauge
	size, errs[0] = m.Meter.Int64ObservableGauge("outrigger_backlog_calls", metric.WithDescription("Calls owed a retry, in the whole fleet."))
	age, errs[1] = m.Meter.Int64ObservableGauge("outrigger_backlog_age_seconds", metric.WithDescription("How long the oldest has been owed."))
	_, errs[2] = m.Meter.RegisterCallback(func(ctx context.Context, observer metric.Observer) error {
		backlog := m.scrapeBacklog(ctx)
		if backlog == nil {
			return nil
		}
		for _, api := range m.Policy.Current().APIs {
			var calls uint64
			var oldest time.Duration
			for _, queue := range *backlog {
				if queue.API == api.Name {
					calls, oldest = calls+queue.Count, max(oldest, time.Since(queue.Oldest))
				}
			}
			labels := metric.WithAttributes(attribute.String("api", api.Name), attribute.String("owner", api.Owner))
			observer.ObserveInt64(size, int64(calls), labels)
			observer.ObserveInt64(age, int64(oldest.Seconds()), labels)
		}
		return nil
	}, size, age)
	return errors.Join(errs[:]...)
}
