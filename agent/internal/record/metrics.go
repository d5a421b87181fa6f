package record

import (
	"context"
	"errors"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/outrigger-io/outrigger/shared/call"
)

// unlistedLabel stands for every unlisted host, since the application chooses those.
// No API can have this name.
const unlistedLabel = "_unlisted"

// series holds only values from the policy and from fixed lists, which bounds it.
type series struct {
	api     string
	kind    call.Kind
	outcome call.Outcome
	cause   call.Cause
}

// labels are built once for a series; building them costs more than measuring.
type labels struct {
	count    []metric.AddOption
	duration []metric.RecordOption
}

type metrics struct {
	attempts, promises, refusedPromises metric.Int64Counter
	duration                            metric.Float64Histogram

	mu     sync.RWMutex
	labels map[series]labels
}

func newMetrics(meter metric.Meter) *metrics {
	m := &metrics{labels: map[series]labels{}}
	var errs [4]error
	m.attempts, errs[0] = meter.Int64Counter("outrigger_attempts", metric.WithDescription("Live calls, tunnels, retries and probes, by api, kind, outcome and cause. Unlisted hosts share the api _unlisted."))
	m.promises, errs[1] = meter.Int64Counter("outrigger_promises", metric.WithDescription("Failed calls that were promised a retry, with the same labels."))
	m.refusedPromises, errs[2] = meter.Int64Counter("outrigger_promises_refused", metric.WithDescription("Failed calls for which no promise could be stored."))
	m.duration, errs[3] = meter.Float64Histogram("outrigger_attempt_duration", metric.WithUnit("s"),
		metric.WithDescription("Time from the start of an attempt to the end of its reply, by api and kind, without refusals."),
		metric.WithExplicitBucketBoundaries(.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60))
	if err := errors.Join(errs[:]...); err != nil {
		otel.Handle(err) // the instruments are still safe to use
	}
	m.refusedPromises.Add(context.Background(), 0) // so that increase() sees the first
	return m
}

func (m *metrics) observe(record *call.Record) {
	ctx := context.Background()
	key := series{api: record.API, kind: record.Kind, outcome: record.Outcome, cause: record.Cause}
	if record.Unlisted {
		key.api = unlistedLabel
	}
	labels := m.labelsOf(key)
	m.attempts.Add(ctx, 1, labels.count...)
	if record.Promised {
		m.promises.Add(ctx, 1, labels.count...)
	}
	// Refusals would make an outage look fast.
	if !record.Declined && record.Cause != call.CauseBreakerOpen && record.Cause != call.CauseForcedOpen {
		m.duration.Record(ctx, record.Duration.Seconds(), labels.duration...)
	}
}

func (m *metrics) labelsOf(key series) labels {
	m.mu.RLock()
	found, ok := m.labels[key]
	m.mu.RUnlock()
	if ok {
		return found
	}
	api, kind := attribute.String("api", key.api), attribute.String("kind", string(key.kind))
	found = labels{
		count:    []metric.AddOption{metric.WithAttributes(api, kind, attribute.String("outcome", string(key.outcome)), attribute.String("cause", string(key.cause)))},
		duration: []metric.RecordOption{metric.WithAttributes(api, kind)},
	}
	m.mu.Lock()
	m.labels[key] = found
	m.mu.Unlock()
	return found
}
