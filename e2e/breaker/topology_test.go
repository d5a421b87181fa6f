package breaker_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

const dataNode = "save \"\"\nrepl-diskless-sync-delay 0\nmasteruser " + user + "\nmasterauth " + password + "\n"

// cycle opens a breaker from one agent, closes it from another, and has a retry delivered.
func cycle(t *testing.T, f *fleet, a api) {
	f.trip(t, 0, a)
	f.agree(t, a, open)
	a.SetStatus(http.StatusOK)
	harness.Eventually(t, "a trial", func() bool { return f.call(t, 1, a) == http.StatusOK })
	f.agree(t, a, closed)
	f.history(t, a, "fleet", "failure_threshold", "cooldown_over", "trials_passed")

	a.SetStatus(http.StatusTooManyRequests)
	id := harness.Send(t, f.clients[0], http.MethodPost, a.URL+"/owed", "").Header.Get("Outrigger-Call-Id")
	a.SetStatus(http.StatusOK)
	f.db.WaitSQL(t, "SELECT state, retry_count > 0 FROM calls WHERE id = '"+id+"'", "success\t1")
}

func requireAgentLogin(t *testing.T, s server) {
	harness.Eventually(t, "agents on "+s.addr, func() bool {
		return strings.Contains(s.ClientList(t.Context()).Val(), "user=outrigger-agent")
	})
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	id := newIdentity(t)
	master := startServer(t, id, dataNode)
	replica := startServer(t, id, dataNode+fmt.Sprintf("replicaof 127.0.0.1 %d\n", master.port))
	harness.Eventually(t, "replication", func() bool {
		return strings.Contains(replica.Info(t.Context(), "replication").Val(), "master_link_status:up")
	})
	sentinel := startServer(t, id, fmt.Sprintf(`sentinel monitor main 127.0.0.1 %d 1
sentinel auth-user main %s
sentinel auth-pass main %s
sentinel down-after-milliseconds main 3000
sentinel failover-timeout main 10000
`, master.port, user, password), "--sentinel")

	url := fmt.Sprintf("rediss+sentinel://%s:%s@%s?master_name=main&sentinel_username=%[1]s&sentinel_password=%[2]s", user, password, sentinel.addr)
	f := startFleet(t, url, map[string]string{"before": "", "after": "cooldown: 2s"}, "--redis-ca", id.certFile)
	requireAgentLogin(t, sentinel)
	before := f.apis["before"]
	f.trip(t, 0, before)
	f.agree(t, before, open)
	require.NoError(t, master.Do(t.Context(), "WAIT", 1, 2000).Err())

	master.Kill()
	requireAgentLogin(t, replica)
	f.waitShared(t, true)
	f.agree(t, before, open)
	cycle(t, f, f.apis["after"])
	f.history(t, before, "fleet", "failure_threshold")
}

func TestCluster(t *testing.T) {
	t.Parallel()
	id, ctx := newIdentity(t), t.Context()
	var nodes []server
	for i := range 3 {
		bus := testenv.FreePort(t)
		node := startServer(t, id, dataNode+"cluster-enabled yes\ntls-cluster yes\ncluster-announce-ip 127.0.0.1\ncluster-port "+strconv.Itoa(bus)+"\n")
		require.NoError(t, node.Do(ctx, "CLUSTER", "SET-CONFIG-EPOCH", i+1).Err())
		require.NoError(t, node.Do(ctx, "CLUSTER", "ADDSLOTSRANGE", i*16384/3, (i+1)*16384/3-1).Err())
		for _, earlier := range nodes {
			require.NoError(t, earlier.Do(ctx, "CLUSTER", "MEET", "127.0.0.1", node.port, bus).Err())
		}
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		harness.Eventually(t, "the cluster to form", func() bool { return strings.Contains(node.ClusterInfo(ctx).Val(), "cluster_state:ok") })
	}

	url := fmt.Sprintf("rediss+cluster://%s:%s@%s?addr=%s", user, password, nodes[0].addr, nodes[1].addr)
	f := startFleet(t, url, map[string]string{"crm": "cooldown: 2s", "forced": ""}, "--redis-ca", id.certFile)
	cycle(t, f, f.apis["crm"])
	f.override(t, f.apis["forced"], "open")
	f.agree(t, f.apis["forced"], open)
}
