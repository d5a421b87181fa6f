// Package health tests probes, pauses and alerts on two collectors.
package health

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

const policy = `
version: 1
defaults:
  owner: sales
  health: {interval: 0}
  breaker: {mode: disabled}
  retry: {mode: accept_and_queue, backoff: {initial: 100ms, max: 200ms}}
apis:
  - name: crm
    title: CRM API
    match: ["%[1]s/*"]
    health: {interval: 300ms, unhealthy_after: 2, healthy_after: 2}
    retry: {max_retries: 1}
  - name: flaky
    match: ["%[2]s/*"]
    breaker: {mode: enforce, failure_threshold: 2, cooldown: 1h, max_open_percent: 0.0001}
    retry: {mode: manual}
  - {name: spent, match: ["%[2]s/spent"], retry: {max_retries: 1}}
  - {name: stuck, match: ["%[2]s/stuck"], retry: {max_age: 10s, backoff: {initial: 9s, max: 9s, jitter: 0}}}
  - {name: locked, match: ["%[3]s/*"]}
alerts:
  - {type: webhook, url: "%[4]s/broken"}
  - {type: webhook, url: "%[4]s/sales", owners: [sales]}
  - {type: webhook, url: "%[4]s/billing", owners: [billing]}
`

type alert struct{ Event, API, Owner, Message, Time, URL string }

// inbox is the alerts' receiver.
type inbox struct{ *harness.Vendor }

func (in inbox) alerts(t *testing.T, path, api, event string) []alert {
	var found []alert
	for _, request := range in.Requests() {
		var a alert
		require.NoError(t, json.Unmarshal([]byte(request.Body), &a))
		if request.URI == path && a.API == api && a.Event == event {
			found = append(found, a)
		}
	}
	return found
}

// one waits for an alert, and checks when the test ends that it came only once.
func (in inbox) one(t *testing.T, api, event string) alert {
	t.Helper()
	harness.Eventually(t, event+" for "+api, func() bool { return len(in.alerts(t, "/sales", api, event)) > 0 })
	t.Cleanup(func() {
		require.Len(t, in.alerts(t, "/sales", api, event), 1)
		require.Empty(t, in.alerts(t, "/billing", api, event))
	})
	return in.alerts(t, "/sales", api, event)[0]
}

func TestHealthAndAlerts(t *testing.T) {
	crm, failing, locked, in := harness.NewVendor(t), harness.NewVendor(t), harness.NewVendor(t), inbox{harness.NewVendor(t)}
	failing.SetStatus(http.StatusServiceUnavailable)
	in.Handle(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/broken" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	clickhouse := harness.StartClickHouse(t)
	options := harness.CollectorOptions{
		PolicyFile: harness.PolicyFile(t, fmt.Sprintf(policy, crm.URL, failing.URL, locked.URL, in.URL)),
		Redis:      harness.StartRedis(t).URL, ClickHouse: clickhouse.DSN,
	}
	first, second := harness.StartCollector(t, options), harness.StartCollector(t, options)
	client := harness.StartAgent(t, harness.AgentOptions{Collector: first.GRPC}).Client(t)
	harness.StartAgent(t, harness.AgentOptions{Collector: second.GRPC})

	gauge := func(t *testing.T, want string) {
		for _, collector := range []*harness.Collector{first, second} {
			harness.Eventually(t, "outrigger_api_healthy to be "+want, func() bool {
				metrics := harness.Send(t, nil, http.MethodGet, collector.API+"/metrics", "").Body
				return slices.ContainsFunc(strings.Split(metrics, "\n"), func(line string) bool {
					return strings.HasPrefix(line, `outrigger_api_healthy{api="crm"`) && strings.HasSuffix(line, " "+want)
				})
			})
		}
	}
	// The scenarios mostly wait, so they run side by side however few cores there are.
	var scenarios sync.WaitGroup
	defer scenarios.Wait()
	run := func(name string, scenario func(*testing.T)) { scenarios.Go(func() { t.Run(name, scenario) }) }

	run("an outage holds retries without using them, and recovery releases them", func(t *testing.T) {
		gauge(t, "1")
		crm.SetStatus(http.StatusServiceUnavailable)
		paused := in.one(t, "crm", "retries_paused")
		require.Equal(t, "Retries paused for CRM API – target system unreachable.", paused.Message)
		require.Equal(t, "sales", paused.Owner)
		require.True(t, strings.HasSuffix(paused.URL, "/apis/crm"), paused.URL)
		gauge(t, "0")
		require.Contains(t, second.Do(t, http.MethodGet, "/apis/crm", nil).Body, `"health":{"state":"unhealthy"`)

		require.Equal(t, http.StatusAccepted, harness.Send(t, client, http.MethodPost, crm.URL+"/leads", "ada").Status)
		clickhouse.WaitSQL(t, "SELECT state, reason FROM calls WHERE api = 'crm'", "retrying\tunhealthy")
		probes := crm.Probes()
		harness.Eventually(t, "more probes", func() bool { return crm.Probes() >= probes+4 })
		require.Len(t, crm.Requests(), 1, "the live call goes out, and no retry does")

		crm.SetStatus(http.StatusOK)
		in.one(t, "crm", "retries_resumed")
		clickhouse.WaitSQL(t, "SELECT state, retry_count FROM calls WHERE api = 'crm'", "success\t1")
		require.Equal(t, "healthy\nunhealthy\nhealthy", clickhouse.SQL(t, "SELECT state FROM health_events WHERE api = 'crm' ORDER BY time"))
	})

	run("a breaker opens, breaches its open time and closes", func(t *testing.T) {
		harness.Eventually(t, "the breaker to open", func() bool {
			harness.Send(t, client, http.MethodGet, failing.URL+"/orders", "")
			return len(in.alerts(t, "/sales", "flaky", "breaker_opened")) > 0
		})
		in.one(t, "flaky", "breaker_opened")
		in.one(t, "flaky", "open_time_breach")
		var flaky struct {
			Breaker struct {
				OpenPercent float64 `json:"open_percent_7d"`
			}
		}
		second.Do(t, http.MethodGet, "/apis/flaky", nil).Decode(t, &flaky)
		require.Positive(t, flaky.Breaker.OpenPercent)
		require.Equal(t, http.StatusOK, second.Do(t, http.MethodPost, "/apis/flaky/breaker", map[string]string{"state": "closed"}).Status)
		in.one(t, "flaky", "breaker_closed")
	})

	run("a person's pause is announced, and calls that max out are grouped", func(t *testing.T) {
		require.Equal(t, http.StatusOK, second.Do(t, http.MethodPost, "/apis/spent/pause", struct{}{}).Status)
		require.Contains(t, in.one(t, "spent", "retries_paused").Message, "paused by")
		harness.Eventually(t, "the other collector to see the pause", func() bool {
			var api struct{ Paused bool }
			first.Get(t, "/apis/spent", &api)
			return api.Paused
		})
		for range 3 {
			harness.Send(t, client, http.MethodPost, failing.URL+"/spent", "x")
		}
		clickhouse.WaitSQL(t, "SELECT count() FROM calls WHERE api = 'spent' AND reason = 'paused'", "3")
		require.Equal(t, http.StatusOK, first.Do(t, http.MethodPost, "/apis/spent/resume", struct{}{}).Status)
		in.one(t, "spent", "retries_resumed")
		in.one(t, "spent", "maxed_out")
	})

	run("a retry is refused its credentials", func(t *testing.T) {
		locked.Handle(func(w http.ResponseWriter, _ *http.Request) {
			if len(locked.Requests()) > 1 {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			w.WriteHeader(http.StatusServiceUnavailable)
		})
		harness.Send(t, client, http.MethodPost, locked.URL+"/invoices", "x")
		require.Contains(t, in.one(t, "locked", "unauthorized").Message, "1 call")
	})

	run("a backlog grows old", func(t *testing.T) {
		// Calls keep coming, so that some are old and not yet maxed out whenever the collector looks.
		var sent time.Time
		harness.Eventually(t, "backlog_old", func() bool {
			if time.Since(sent) > 2*time.Second {
				sent = time.Now()
				harness.Send(t, client, http.MethodPost, failing.URL+"/stuck", "x")
			}
			return len(in.alerts(t, "/sales", "stuck", "backlog_old")) > 0
		})
	})
}
