package upgrade_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

func TestBothReleasesShareBreakers(t *testing.T) {
	release, vendor, db := buildRelease(t), harness.NewVendor(t), harness.StartClickHouse(t)
	vendor.Handle(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/dead") {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	apis := fmt.Sprintf(`{name: one, match: ["%[1]s/one/*"]}, {name: two, match: ["%[1]s/two/*"]}, {name: shops, match: ["%[1]s/shops/*"]`, vendor.URL)
	policy := func(more string) string {
		return "{version: 1, defaults: {health: {interval: 0}}, apis: [" + apis + more + "}]}"
	}
	file := harness.PolicyFile(t, policy(""))
	collector := harness.StartCollector(t, harness.CollectorOptions{
		Program: filepath.Join(release, "outrigger-collector"), PolicyFile: file, Redis: harness.StartRedis(t).URL, ClickHouse: db.DSN,
	})
	old := harness.StartAgent(t, harness.AgentOptions{Program: filepath.Join(release, "outrigger-agent"), Collector: collector.GRPC}).Client(t)
	current := harness.StartAgent(t, harness.AgentOptions{Collector: collector.GRPC}).Client(t)
	await := func(client *http.Client, path string, status int) {
		harness.Eventually(t, fmt.Sprint(path, " to get ", status), func() bool {
			return harness.Send(t, client, http.MethodGet, vendor.URL+path, "").Status == status
		})
	}
	opened := func(want string) {
		db.WaitSQL(t, "SELECT DISTINCT api, scope FROM breaker_events WHERE scope IN ('fleet', 'partition') ORDER BY api", want)
	}

	await(old, "/one/dead", http.StatusServiceUnavailable)
	await(current, "/two/dead", http.StatusServiceUnavailable)
	opened("one\tfleet\ntwo\tfleet")
	await(current, "/one/well", http.StatusServiceUnavailable)
	await(old, "/two/well", http.StatusServiceUnavailable)

	require.NoError(t, collector.Stop())
	harness.WriteFile(t, file, policy(`, partition_by: ["path:2"]`))
	collector.Command[0] = harness.Bin(t, "outrigger-collector")
	collector.Restart()
	harness.Eventually(t, "the agent to have the new policy", func() bool {
		await(current, "/shops/well", http.StatusOK)
		return db.SQL(t, "SELECT count() > 0 FROM calls WHERE partition = 'well'") == "1"
	})
	await(current, "/shops/dead", http.StatusServiceUnavailable)
	opened("one\tfleet\nshops\tpartition\ntwo\tfleet")
	for _, client := range []*http.Client{old, current} {
		require.Equal(t, http.StatusOK, harness.Send(t, client, http.MethodGet, vendor.URL+"/shops/well", "").Status)
		require.Equal(t, http.StatusServiceUnavailable, harness.Send(t, client, http.MethodGet, vendor.URL+"/one/well", "").Status)
	}
}
