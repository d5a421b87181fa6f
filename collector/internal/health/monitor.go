// Package health knows whether each API can be reached.
//
// ClickHouse is authoritative: each change is a row. Redis holds only what may be
// lost: whose turn it is to probe, the errands that are out, and the run of like results.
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
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"golang.org/x/sync/errgroup"

	"github.com/outrigger-io/outrigger/collector/internal/mirror"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store/archive"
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

// Status is an API's health.
type Status struct {
	State  State
	Since  time.Time // zero if it has always been unknown
	Detail string    // what the check that brought the state about saw
}

// Prober sends probe errands to this collector's agents.
type Prober interface {
	ProbeWorkload(api *policy.API) (workload string, ok bool)
	Probe(api *policy.API, workload string, errandID uuid.UUID) bool
}

// Options are a Monitor's parts.
type Options struct {
	Log     *slog.Logger
	Policy  *policy.Source
	Archive *archive.Archive
	Redis   redis.UniversalClient
	Prober  Prober
	Meter   metric.Meter
	// Broken, if set, reports an API whose calls fail in the agents. Its gauge is then 0, whatever the probes say.
	Broken func(api string) bool
}

// Monitor is one collector's share in watching health.
type Monitor struct {
	opts   Options
	latest *mirror.Mirror[map[string]model.HealthEvent]

	mu        sync.Mutex
	successes map[string]time.Time // the latest live success of each listed API
}

// New returns a Monitor that knows nothing until it is run.
func New(opts Options) (*Monitor, error) {
	m := &Monitor{opts: opts, latest: mirror.New("health", opts.Redis, opts.Archive.LatestHealthEvents), successes: map[string]time.Time{}}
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
	var loops errgroup.Group
	loops.Go(func() error { return m.latest.Follow(ctx, m.opts.Log) })
	loops.Go(func() error { m.probe(ctx); return nil })
	return loops.Wait()
}

// Loaded reports whether ClickHouse has been read. Until then Status knows nothing.
func (m *Monitor) Loaded() bool {
	_, loaded := m.latest.Get()
	return loaded
}

// Status answers from memory.
func (m *Monitor) Status(name string) Status {
	latest, _ := m.latest.Get()
	if last, ok := latest[name]; ok && monitored(m.opts.Policy.Current().API(name)) {
		return Status{State: State(last.State), Since: last.Time, Detail: last.Detail}
	}
	return Status{State: Unknown}
}

// Hold is why the API's retries must wait, or empty if they may go.
func (m *Monitor) Hold(api *policy.API) call.Reason {
	switch {
	case !m.Loaded():
		return call.ReasonBackoff // a restart must not slip retries past an outage
	case m.Status(api.Name).State == Unhealthy:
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
		name := metric.WithAttributes(attribute.String("api", api.Name), attribute.String("owner", api.Owner))
		state := m.Status(api.Name).State
		if m.opts.Broken != nil && m.opts.Broken(api.Name) {
			state = Unhealthy
		}
		switch state {
		case Healthy:
			gauge.Observe(1, name)
		case Unhealthy:
			gauge.Observe(0, name)
		}
	}
	return nil
}

// setState records a state unless ClickHouse already has it. Two collectors
// that do so at once give it the same number, and so write one event.
func (m *Monitor) setState(ctx context.Context, api string, state State, detail string) error {
	latest, err := m.latest.Reload(ctx)
	previous := stateOf(latest[api])
	if err != nil || previous == state {
		return err
	}
	m.opts.Log.Info("health changed", "api", api, "state", state, "detail", detail)
	event := model.HealthEvent{API: api, Seq: latest[api].Seq + 1, Previous: string(previous), State: string(state), Detail: detail}
	if err := m.opts.Archive.InsertHealthEvent(ctx, event); err != nil {
		return fmt.Errorf("record that %s is %s: %w", api, state, err)
	}
	m.latest.Changed(ctx)
	return nil
}

func stateOf(last model.HealthEvent) State {
	if last.State == "" {
		return Unknown
	}
	return State(last.State)
}
