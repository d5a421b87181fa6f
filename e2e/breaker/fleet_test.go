// Package breaker_test checks the fleet's breaker on three agent processes and a real Redis.
package breaker_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

const agents = 3

// api is a listed API with its stand-in vendor.
type api struct {
	*harness.Vendor
	name string
}

// fleet is one collector and its agents.
type fleet struct {
	apis      map[string]api
	db        *harness.ClickHouse
	collector *harness.Collector
	agents    [agents]*harness.Agent
	clients   [agents]*http.Client
}

// startFleet lists one API for each entry of settings, which holds the keys of its breaker section.
func startFleet(t testing.TB, redisURL string, settings map[string]string, collectorArgs ...string) *fleet {
	f := &fleet{apis: map[string]api{}, db: harness.StartClickHouse(t)}
	policy := "version: 1\ndefaults: {health: {interval: 0}, retry: {mode: fail_and_queue, backoff: {initial: 100ms}}}\napis:\n"
	for name, breaker := range settings {
		f.apis[name] = api{harness.NewVendor(t), name}
		policy += fmt.Sprintf("  - {name: %s, match: ['%s/*'], breaker: {%s}}\n", name, f.apis[name].URL, breaker)
	}
	f.collector = harness.StartCollector(t, harness.CollectorOptions{
		PolicyFile: harness.PolicyFile(t, policy), Redis: redisURL, ClickHouse: f.db.DSN, Args: collectorArgs,
	})
	for i := range agents {
		f.agents[i] = harness.StartAgent(t, harness.AgentOptions{Collector: f.collector.GRPC})
		f.clients[i] = f.agents[i].Client(t)
	}
	f.waitShared(t, true)
	return f
}

// call returns the status of one call through an agent, which the vendor can tell by its path.
func (f *fleet) call(t testing.TB, agent int, a api) int {
	return harness.Send(t, f.clients[agent], http.MethodGet, fmt.Sprintf("%s/from/%d", a.URL, agent), "").Status
}

// trip fails calls through one agent until its breaker opens. One more could become a trial.
func (f *fleet) trip(t testing.TB, agent int, a api) {
	a.SetStatus(http.StatusInternalServerError)
	harness.Eventually(t, "the breaker to open", func() bool {
		if f.state(t, agent, a) != open {
			f.call(t, agent, a)
		}
		return f.state(t, agent, a) == open
	})
}

// gauge is the value of the first series that starts with prefix and holds label.
func gauge(t testing.TB, base, prefix, label string) string {
	for line := range strings.Lines(harness.Send(t, nil, http.MethodGet, base+"/metrics", "").Body) {
		if strings.HasPrefix(line, prefix) && strings.Contains(line, label) {
			fields := strings.Fields(line)
			return fields[len(fields)-1]
		}
	}
	return ""
}

const closed, open = "0", "2"

func (f *fleet) state(t testing.TB, agent int, a api) string {
	return gauge(t, f.agents[agent].Admin, "outrigger_agent_breaker_state", fmt.Sprintf("api=%q", a.name))
}

func (f *fleet) collectorState(t testing.TB, a api) string {
	return gauge(t, f.collector.API, "outrigger_breaker_state", fmt.Sprintf("api=%q", a.name))
}

// agree waits until the collector and every agent show the state.
func (f *fleet) agree(t testing.TB, a api, want string) {
	t.Helper()
	harness.Eventually(t, "the collector to show "+a.name+" in state "+want, func() bool { return f.collectorState(t, a) == want })
	for i := range agents {
		harness.Eventually(t, "the agents to agree on "+a.name, func() bool { return f.state(t, i, a) == want })
	}
}

func (f *fleet) waitShared(t testing.TB, shared bool) {
	t.Helper()
	for _, agent := range f.agents {
		harness.Eventually(t, fmt.Sprint("shared breakers to be ", shared), func() bool {
			return (gauge(t, agent.Admin, "outrigger_agent_breaker_shared", "") == "1") == shared
		})
	}
}

// history waits for an API's events of one scope to have these reasons.
func (f *fleet) history(t testing.TB, a api, scope string, reasons ...string) {
	t.Helper()
	f.db.WaitSQL(t, fmt.Sprintf("SELECT reason FROM breaker_events WHERE api = '%s' AND scope = '%s' ORDER BY time, generation", a.name, scope),
		strings.Join(reasons, "\n"))
}

func (f *fleet) override(t testing.TB, a api, state string) {
	t.Helper()
	body := map[string]string{"state": state}
	if state != "auto" {
		body["for"] = time.Hour.String()
	}
	reply := f.collector.Do(t, http.MethodPost, "/apis/"+a.name+"/breaker", body)
	require.Less(t, reply.Status, 300, reply.Body)
}
