package retry_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
	"github.com/outrigger-io/outrigger/shared/seal"
)

// A Job's agent leaves calls behind. They wait, outlive both a key rotation and
// their retention, and leave through the relay once the policy names it.
func TestCallsOutliveTheirAgentTheirKeyAndRetention(t *testing.T) {
	t.Parallel()
	vendor, clickhouse, redis := harness.NewVendor(t), harness.StartClickHouse(t), harness.StartRedis(t)
	policy := func(via, retention string) string {
		return defaults + `  - {name: crm, match: ["` + vendor.URL + `/*"], retry: {via: "` + via + `", max_retries: 1000}}
retention: {calls: ` + retention + "}\n"
	}
	policyFile, keyring := harness.PolicyFile(t, policy("", "30d")), filepath.Join(t.TempDir(), "keyring")
	oldKey, newKey := seal.NewRingLine(), seal.NewRingLine()
	harness.WriteFile(t, keyring, oldKey)
	collector := harness.StartCollector(t, harness.CollectorOptions{
		PolicyFile: policyFile, Keyring: keyring, Redis: redis.URL, ClickHouse: clickhouse.DSN, Workloads: []string{"job", "relay"},
	})
	job := harness.StartAgent(t, harness.AgentOptions{Collector: collector.GRPC, Workload: "job"})
	relay := harness.StartAgent(t, harness.AgentOptions{Collector: collector.GRPC, Workload: "relay"})
	keyOf := func(id string) string {
		return "SELECT substring(sealed, 3, 8) FROM records WHERE has_sealed AND id = '" + id + "' LIMIT 1"
	}

	harness.Send(t, job.Client(t), "POST", vendor.URL+"/done", "ended")
	vendor.SetStatus(http.StatusServiceUnavailable)
	owed := harness.Send(t, job.Client(t), "POST", vendor.URL+"/owed", "payload", "Authorization", "Bearer of-the-job").Header.Get("Outrigger-Call-Id")
	require.NoError(t, job.Stop())
	clickhouse.WaitSQL(t, "SELECT state, reason FROM calls ORDER BY created_at, state DESC", "success\t\nretrying\tno_agent")
	require.Equal(t, strings.Split(oldKey, ":")[1], clickhouse.SQL(t, keyOf(owed)))

	harness.WriteFile(t, keyring, newKey+"\n"+oldKey)
	harness.Eventually(t, "the relay to seal with the new key", func() bool {
		id := harness.Send(t, relay.Client(t), "GET", vendor.URL+"/sealed", "").Header.Get("Outrigger-Call-Id")
		clickhouse.WaitSQL(t, "SELECT count() FROM calls WHERE id = '"+id+"'", "1")
		return clickhouse.SQL(t, keyOf(id)) == strings.Split(newKey, ":")[1]
	})

	harness.WriteFile(t, policyFile, policy("", "1s"))
	clickhouse.WaitSQL(t, "SELECT id FROM calls", owed)

	vendor.SetStatus(http.StatusOK)
	harness.WriteFile(t, policyFile, policy("relay", "30d"))
	clickhouse.WaitSQL(t, "SELECT workload, state FROM calls", "job\tsuccess")
	accepted := vendor.Accepted()
	require.Len(t, accepted, 2)
	require.Equal(t, "payload", accepted[1].Body)
	require.Equal(t, "Bearer of-the-job", accepted[1].Header.Get("Authorization"))
}

func TestThePolicySaysHowLongHistoryIsKept(t *testing.T) {
	t.Parallel()
	clickhouse, redis := harness.StartClickHouse(t), harness.StartRedis(t)
	policy := defaults + `  - {name: crm, match: ["http://127.0.0.1:1/*"]}` + "\n"
	options := harness.CollectorOptions{PolicyFile: harness.PolicyFile(t, policy), Redis: redis.URL, ClickHouse: clickhouse.DSN}
	collector := harness.StartCollector(t, options)
	for _, action := range []string{"pause", "resume", "pause", "resume"} {
		require.Equal(t, http.StatusOK, collector.Do(t, http.MethodPost, "/apis/crm/"+action, struct{}{}).Status)
	}
	clickhouse.SQL(t, "INSERT INTO rollups (minute, api) VALUES (now() - 3600, 'crm')")
	const kept = `SELECT (SELECT count() FROM health_events) >= 4, (SELECT count() FROM audit WHERE action = 'pause'), (SELECT count() FROM api_minutes)`
	clickhouse.WaitSQL(t, kept, "1\t2\t1")

	harness.WriteFile(t, options.PolicyFile, policy+"retention: {events: 1s, audit: 1s, rollups: 1s}\n")
	clickhouse.WaitSQL(t, "SELECT max(time) < now() - 2 FROM audit WHERE action = 'resume'", "1")
	collector.Restart() // or the next removal is an hour away
	clickhouse.WaitSQL(t, kept, "0\t0\t0")
}
