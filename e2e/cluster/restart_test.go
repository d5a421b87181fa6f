package cluster

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// The first restart is in an outage. The second, with the collectors', is while the backlog goes out.
func testRollingRestart(t *testing.T, v *vendor) {
	n := protected(t, "rolling")
	n.deploy(t, 2, pod{command: n.shop()})
	v.await(t, n, orders, answer.promised)
	n.restart(t)
	require.Empty(t, v.answers(n, answer.refused))

	v.open(n)
	namespace(home).kubectl(t, "rollout", "restart", "deployment/outrigger-collector")
	n.restart(t)
	namespace(home).kubectl(t, "rollout", "status", "deployment/outrigger-collector", timeout)
	v.awaitMore(t, n, orders, answer.succeeded)
	require.Len(t, v.answers(n, ending("-last")), 4)
	v.recover(t, n)
	n.requireNoCrash(t)
}

// With no collector, a pod promises only what it can keep on a volume that outlives it.
func testCollectorsDown(t *testing.T, v *vendor) {
	plain, spooled := protected(t, "deleted"), protected(t, "spooled")
	spooled.create(t, "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: spool}\nspec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
	spooled.deploy(t, 1, pod{command: spooled.shop(), annotations: "outrigger.io/spool-volume: spool", volumes: "{name: spool, persistentVolumeClaim: {claimName: spool}}"})
	plain.deploy(t, 1, pod{command: plain.shop()})
	v.await(t, plain, orders, answer.promised)

	scale := func(n namespace, deployment string, replicas int) {
		n.kubectl(t, "scale", "deployment", deployment, fmt.Sprint("--replicas=", replicas))
	}
	scale(home, "outrigger-collector", 0)
	namespace(home).kubectl(t, "wait", "--for=delete", "pods", "-l", "app.kubernetes.io/component=collector", timeout)
	v.awaitMore(t, plain, 10, answer.refused)
	v.awaitMore(t, spooled, 10, answer.promised)
	for _, n := range []namespace{plain, spooled} {
		scale(n, "shop", 0)
	}
	for _, n := range []namespace{plain, spooled} {
		n.kubectl(t, "wait", "--for=delete", "pods", "--all", timeout)
	}

	scale(home, "outrigger-collector", 2)
	namespace(home).kubectl(t, "rollout", "status", "deployment/outrigger-collector", timeout)
	for _, n := range []namespace{plain, spooled} {
		scale(n, "shop", 1)
		v.recover(t, n)
	}
}

// The backlog is made by the last release's chart, collectors and agents.
func TestUpgrade(t *testing.T) {
	v := startVendor(t)
	install(t, filepath.Join(work, "released/deploy/helm/outrigger"), "released")
	secrets := func() string {
		return namespace(home).kubectl(t, "get", "secrets", "-l", "app.kubernetes.io/name=outrigger", "-o", "jsonpath={.items[*].data}")
	}
	before := secrets()
	n := protected(t, "upgrade")
	agentImage := func() string { return n.kubectl(t, "get", "pods", "-o", "jsonpath={..spec.initContainers[0].image}") }
	n.deploy(t, 1, pod{command: n.shop()})
	v.await(t, n, orders, answer.promised)
	require.Equal(t, "localhost/outrigger-agent:released", agentImage())

	// This restarts the one ClickHouse, and until it is back the pod rightly promises nothing.
	helm(t, "upgrade", chart, "--reset-then-reuse-values", "--set", "image.tag=test")
	require.True(t, before == secrets(), "the upgrade changed a Secret")
	v.awaitMore(t, n, 10, answer.promised)
	refused := len(v.answers(n, answer.refused))
	n.restart(t)
	require.Equal(t, "localhost/outrigger-agent:test", agentImage())
	t.Logf("%d calls got no promise during the upgrade, and %d after it", refused, len(v.answers(n, answer.refused))-refused)
	v.recover(t, n)
}
