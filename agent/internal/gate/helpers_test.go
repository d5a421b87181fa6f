package gate

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/metric/noop"

	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// agent is a gate with one listed API, and the transitions that it emitted.
type agent struct {
	*Gate
	policy *policy.Policy
	api    *policy.API
	stop   func()

	emittedMu sync.Mutex
	emitted   []string
}

// newAgent takes the keys of the API's breaker section. With a Redis URL it returns once linked.
func newAgent(t testing.TB, redisURL, settings string) *agent {
	return startAgent(t, redisURL, settings, "")
}

func newPartitionedAgent(t testing.TB, redisURL, settings string) *agent {
	return startAgent(t, redisURL, settings, "host")
}

func startAgent(t testing.TB, redisURL, settings, partitionBy string) *agent {
	p, err := policy.Parse("policy.yaml", fmt.Appendf(nil,
		"version: 1\napis: [{name: crm, match: ['http://127.0.0.1:1/*'], partition_by: [%s], breaker: {%s}}]", partitionBy, settings), nil)
	require.NoError(t, err)
	a := &agent{policy: p, api: p.API("crm")}
	a.Gate = New(slog.New(slog.DiscardHandler), noop.Meter{}, func(r *call.Record) {
		a.emittedMu.Lock()
		defer a.emittedMu.Unlock()
		a.emitted = append(a.emitted, r.Transition.To+" "+r.Transition.Reason)
	})
	a.Configure(p, redisURL, nil)

	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { _ = a.Run(ctx) })
	a.stop = func() { cancel(); wg.Wait() }
	t.Cleanup(a.stop)
	if redisURL != "" {
		eventually(t, a.linked)
	}
	return a
}

func (a *agent) acquire() (Permit, *Refusal) {
	return a.Acquire(context.Background(), "crm", a.api, false)
}

// call makes n calls with one result, and returns how many went out.
func (a *agent) call(n int, result Result) (sent int) {
	for range n {
		if permit, refusal := a.acquire(); refusal == nil {
			permit.Report(result)
			sent++
		}
	}
	return sent
}

func (a *agent) transitions() []string {
	a.emittedMu.Lock()
	defer a.emittedMu.Unlock()
	return append([]string(nil), a.emitted...)
}

func (a *agent) linked() (linked bool) {
	a.each(func(c *circuit) { linked = c.linked })
	return linked
}

func (a *agent) state() (state breaker.State) {
	a.each(func(c *circuit) { state = c.state() })
	return state
}

func (a *agent) fleetState() (state breaker.State) {
	a.each(func(c *circuit) { state = c.view.State })
	return state
}

func eventually(t testing.TB, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "timed out")
	}
}

// agree waits until every agent is linked, and sees the fleet's breaker in the state.
func agree(t testing.TB, want breaker.State, agents ...*agent) {
	t.Helper()
	for _, a := range agents {
		eventually(t, func() bool { return a.linked() && a.fleetState() == want && a.state() == want })
	}
}
