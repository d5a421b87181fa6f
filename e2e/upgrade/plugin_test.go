package upgrade_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

func TestPluginsAndAgentsOfEitherReleaseWorkTogether(t *testing.T) {
	t.Parallel()
	release, vendor := buildRelease(t), harness.NewVendor(t)
	policy := fmt.Sprintf("apis: [{name: crm, match: %q, health: {interval: 0}, transforms: [{plugin: jq, config: {program: .n}}]}]", vendor.URL)
	collector := harness.StartCollector(t, harness.CollectorOptions{
		PolicyFile: harness.PolicyFile(t, policy), Redis: harness.StartRedis(t).URL, ClickHouse: harness.StartClickHouse(t).DSN,
	})
	for i, options := range []harness.AgentOptions{
		{Args: []string{"--plugin-dir", release}},
		{Program: filepath.Join(release, "outrigger-agent"), Args: []string{"--plugin-dir", filepath.Dir(harness.Bin(t, "outrigger-plugin-jq"))}},
	} {
		options.Collector = collector.GRPC
		reply := harness.Send(t, harness.StartAgent(t, options).Client(t), http.MethodPost, vendor.URL, fmt.Sprintf(`{"n": %d}`, i))
		require.Equal(t, http.StatusOK, reply.Status, reply.Body)
		require.Equal(t, fmt.Sprint(i), vendor.Requests()[i].Body)
	}
}
