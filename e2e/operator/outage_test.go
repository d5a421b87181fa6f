package operator

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

// TestTwoCollectors has the agent on one collector, and the bulk retry begun by another that dies.
func TestTwoCollectors(t *testing.T) {
	t.Parallel()
	vendor, clickhouse := harness.NewVendor(t), harness.StartClickHouse(t)
	policy := quiet + fmt.Sprintf("  - {name: crm, match: [%q]}\n", vendor.URL+"/*")
	options := harness.CollectorOptions{PolicyFile: harness.PolicyFile(t, policy), Redis: harness.StartRedis(t).URL, ClickHouse: clickhouse.DSN}
	first := harness.StartCollector(t, options)
	second := harness.StartCollector(t, options)
	agentToken := withToken(t, first.REST, body{"name": "shop-hosts", "workload": "shop"}).Token
	viewer := harness.REST{API: second.API, Token: withToken(t, first.REST, body{"name": "vera"}).Token}
	agent := harness.StartAgent(t, harness.AgentOptions{Collector: second.GRPC, Token: agentToken})
	workloads := func() string {
		return fmt.Sprint(get[list[struct{ Workload string }]](t, viewer, "/agents").Items)
	}
	require.Equal(t, "[{shop}]", workloads())

	harness.WriteFile(t, options.PolicyFile, strings.Replace(policy, "owner: sales", "owner: support", 1))
	for _, collector := range []*harness.Collector{first, second} {
		harness.Eventually(t, "the new policy", func() bool { return get[struct{ Owner string }](t, collector.REST, "/apis/crm").Owner == "support" })
	}

	harness.Eventually(t, "the agent to report the new policy", func() bool {
		newest, _ := clickhouse.TrySQL("SELECT argMax(target, time) FROM audit WHERE detail LIKE 'changed crm%'")
		return get[list[body]](t, viewer, "/agents").Items[0]["policy_version"] == newest
	})
	require.Contains(t, harness.Run(t, nil, harness.Bin(t, "outrigger-agent"), "--version").Stdout, get[list[body]](t, viewer, "/agents").Items[0]["version"])

	post(t, viewer, agent.Client(t), vendor, http.StatusServiceUnavailable, 30)
	vendor.SetStatus(http.StatusOK)
	do[body](t, second.REST, http.StatusOK, "POST /apis/crm/pause", nil)
	id := do[bulk](t, first.REST, http.StatusOK, "POST /bulk-retries", body{"api": "crm"}).ID
	first.Kill()
	do[body](t, second.REST, http.StatusOK, "POST /apis/crm/resume", nil)
	harness.Eventually(t, "the other collector to finish the bulk retry", func() bool { return get[bulk](t, viewer, "/bulk-retries/"+id).State == "done" })
	require.Equal(t, bulk{ID: id, State: "done", Matched: 30, Queued: 30, Delivered: 30}, get[bulk](t, viewer, "/bulk-retries/"+id))
	requireEachSentOnce(t, vendor, 30)
	clickhouse.WaitSQL(t, "SELECT detail FROM audit WHERE action = 'policy_change' ORDER BY time", "found at start-up; APIs listed: 1\nchanged crm (owner)")

	clickhouse.Kill()
	for _, route := range []string{"GET /calls", "GET /apis", "GET /audit", "POST /apis/crm/pause"} {
		require.Contains(t, do[problem](t, second.REST, http.StatusServiceUnavailable, route, nil).Detail, "ClickHouse", route)
	}
	require.False(t, get[struct{ ClickHouse bool }](t, viewer, "/status").ClickHouse)
	harness.Send(t, agent.Client(t), http.MethodGet, vendor.URL+"/spooled", "")
	harness.Eventually(t, "the spool's depth", func() bool { return get[list[body]](t, viewer, "/agents").Items[0]["spool_records"] != 0.0 })
	agent.Kill()
	harness.Eventually(t, "the agent to be gone", func() bool { return workloads() == "[]" })
	agent.Restart()
	harness.Eventually(t, "the agent's token to work without ClickHouse", func() bool { return workloads() == "[{shop}]" })
}
