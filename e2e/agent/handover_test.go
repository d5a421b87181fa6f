package agent_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

func TestAnEphemeralAgentPromisesWhileCollectorsAreReplaced(t *testing.T) {
	t.Parallel()
	crm := harness.NewVendor(t)
	crm.SetStatus(http.StatusServiceUnavailable)
	options := harness.CollectorOptions{
		PolicyFile: harness.PolicyFile(t, fmt.Sprintf(`apis: [{name: crm, match: ["%s/*"], retry: {mode: fail_and_queue, backoff: {initial: 1h, max: 1h}}}]`, crm.URL)),
		Redis:      harness.StartRedis(t).URL, ClickHouse: harness.StartClickHouse(t).DSN,
	}
	old, next := harness.StartCollector(t, options), harness.StartCollector(t, options)
	agent := harness.StartAgent(t, harness.AgentOptions{Collector: old.GRPC + "," + next.GRPC, Args: []string{"--ephemeral"}})
	client, stopped := agent.Client(t), make(chan error, 1)
	go func() { stopped <- old.Stop() }()
	for n, after := 0, 0; after < 5; n++ {
		require.Equal(t, "scheduled", harness.Send(t, client, http.MethodPost, crm.URL+"/contacts", fmt.Sprint(n)).Header.Get("Outrigger-Retry"), "call %d", n)
		after += len(stopped)
	}
	require.NoError(t, <-stopped)
}
