// Package health knows whether each API can be reached, and whether a person has paused its retries.
//
// ClickHouse is authoritative for both: each change is a row. Redis holds only what
// may be lost: whose turn it is to probe, the orders that are out, the run of like
// results, and a token that changes to tell collectors to read ClickHouse again.
//
// An API starts unknown and is healthy from its first good check. It is unhealthy
// after unhealthy_after failed probes in a row, and healthy again after healthy_after
// good checks. A live success within the interval stands in for a probe.
package health

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// State is what the probes say of an API.
type State string

const (
	Unknown   State = "unknown"
	Healthy   State = "healthy"
	Unhealthy State = "unhealthy"
)

// Status is an API's health and its pause.
type Status struct {
	State    State
	Since    time.Time // zero if it has always been unknown
	Detail   string    // what the check that brought the state about saw
	Paused   bool
	PausedBy string
	PausedAt time.Time
}

// Prober sends probe orders to this collector's agents.
type Prober interface {
	ProbeWorkload(api *policy.API) (workload string, ok bool)
	Probe(api *policy.API, workload string, orderID uuid.UUID) bool
}

// Options are a Monitor's parts.
type Options struct {
	Log    *slog.Logger
	Policy *policy.Source
	Store  *store.Store
	Redis  redis.UniversalClient
	Prober Prober
	Meter  metric.Meter
}

// Monitor is one collector's share in watching health.
type Monitor struct {
	opts Options

	reading sync.Mutex // orders reloads, so that an older view never replaces a newer
	view    atomic.Pointer[view]

	mu        sync.Mutex
	successes map[string]time.Time // the latest live success of each listed API
}

// New returns a Monitor that knows nothing until it is run.
func New(opts Options) (*Monitor, error) {
	m := &Monitor{opts: opts, successes: map[string]time.Time{}}
	_, err := opts.Meter.Int64ObservableGauge("outrigger_api_healthy",
		metric.WithDescription("1 while the API is healthy, 0 while it is unhealthy; absent while that is unknown."),
		metric.WithInt64Callback(m.observe))
	if err != nil {
		return nil, fmt.Errorf("register the health gauge: %w", err)
	}
	return m, nil
}

// Run probes, and follows what other collectors find, until ctx ends.
func (m *Monitor) Run(ctx context.Context) error {
	var loops sync.WaitGroup
	loops.Go(func() { m.follow(ctx) })
	loops.Go(func() { m.probe(ctx) })
	loops.Wait()
	return nil
}

// Loaded reports whether ClickHouse has been read. Until then Status knows nothing.
func (m *Monitor) Loaded() bool { return m.view.Load() != nil }

// Status answers from memory.
func (m *Monitor) Status(name string) Status {
	status, v := Status{State: Unknown}, m.view.Load()
	if v == nil {
		return status
	}
	if last, ok := v.checks[name]; ok && monitored(m.opts.Policy.Current().API(name)) {
		status.State, status.Since, status.Detail = State(last.State), last.Time, last.Detail
	}
	if last := v.pauses[name]; last.State == store.HealthPaused {
		status.Paused, status.PausedBy, status.PausedAt = true, last.Actor, last.Time
	}
	return status
}

// Hold is why the API's retries must wait, or empty if they may go.
func (m *Monitor) Hold(api *policy.API) call.Reason {
	if !m.Loaded() {
		return call.ReasonBackoff // a restart must not slip retries past a pause
	}
	switch status := m.Status(api.Name); {
	case status.Paused:
		return call.ReasonPaused
	case status.State == Unhealthy:
		return call.ReasonUnhealthy
	}
	return ""
}

// monitored reports whether the API gets probes. One that does not can never
// recover, so what was last found of it must not hold its retries.
func monitored(api *policy.API) bool {
	return api != nil && api.Health.Interval > 0 && api.ProbeURL() != ""
}

func (m *Monitor) observe(_ context.Context, gauge metric.Int64Observer) error {
	for _, api := range m.opts.Policy.Current().APIs {
		name := metric.WithAttributes(attribute.String("api", api.Name))
		switch m.Status(api.Name).State {
		case Healthy:
			gauge.Observe(1, name)
		case Unhealthy:
			gauge.Observe(0, name)
		}
	}
	return nil
}
