package upgrade_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

func TestTheReleaseBesideTeams(t *testing.T) {
	release, vendor, db, redis := buildRelease(t), harness.NewVendor(t), harness.StartClickHouse(t), harness.StartRedis(t)
	team := harness.PolicyFile(t, fmt.Sprintf("owner: payments\napis: [{name: billing, match: %q, health: {interval: 0}}]", vendor.URL))
	current := harness.StartCollector(t, harness.CollectorOptions{
		PolicyFile: harness.PolicyFile(t, fmt.Sprintf("include: [%q]", team)), Redis: redis.URL, ClickHouse: db.DSN,
	})
	agent := harness.StartAgent(t, harness.AgentOptions{Program: filepath.Join(release, "outrigger-agent"), Collector: current.GRPC})
	harness.Send(t, agent.Client(t), http.MethodPost, vendor.URL+"/refunds", "one")
	db.WaitSQL(t, "SELECT concat(api, ' ', owner) FROM calls", "billing payments")

	var made struct{ Token string }
	current.Do(t, http.MethodPost, "/tokens", map[string]any{"name": "ada", "role": "admin", "owners": []string{"payments"}}).Decode(t, &made)
	old := harness.StartCollector(t, harness.CollectorOptions{
		Program: filepath.Join(release, "outrigger-collector"), PolicyFile: harness.PolicyFile(t, "version: 1"), Redis: redis.URL, ClickHouse: db.DSN,
	})
	require.Equal(t, http.StatusOK, harness.REST{API: current.API, Token: made.Token}.Do(t, http.MethodGet, "/calls", nil).Status)
	require.Equal(t, http.StatusForbidden, harness.REST{API: old.API, Token: made.Token}.Do(t, http.MethodGet, "/calls", nil).Status)

	require.Equal(t, http.StatusOK, old.Do(t, http.MethodPost, "/bulk-retries", map[string]any{}).Status)
	require.Equal(t, http.StatusOK, old.Do(t, http.MethodDelete, "/tokens/ada", nil).Status)
	harness.Eventually(t, "the revocation to hold", func() bool {
		return harness.REST{API: current.API, Token: made.Token}.Do(t, http.MethodGet, "/calls", nil).Status == http.StatusUnauthorized
	})
}
