package cluster

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

// orders is enough failures to open a breaker.
const orders = 30

// rideOut has a pod place its orders in an outage, which ends once each has been promised.
func rideOut(t *testing.T, v *vendor, name, program, annotations string) namespace {
	n := protected(t, name)
	n.deploy(t, 1, pod{command: thenIdle(fmt.Sprintf("%s %s order %d", program, n, orders)), annotations: annotations})
	v.await(t, n, orders, answer.promised)
	v.recover(t, n)
	n.requireNoCrash(t)
	return n
}

func testPython(t *testing.T, v *vendor) { rideOut(t, v, "python", "python3 shop.py", "") }

func testNode(t *testing.T, v *vendor) { rideOut(t, v, "node", "node shop.js", "") }

func testTransparent(t *testing.T, v *vendor) {
	n := rideOut(t, v, "transparent", "node shop.js", "outrigger.io/mode: transparent")
	env := n.kubectl(t, "exec", "deployment/shop", "-c", "app", "--", "env")
	require.NotRegexp(t, "(?i)https_proxy", env)
	require.Regexp(t, "(?m)^NODE_OPTIONS=--no-deprecation$", env, "the image's own, with no hook")
}

func testPlugin(t *testing.T, v *vendor) {
	n := rideOut(t, v, "plugin", "python3 shop.py", `outrigger.io/plugin-image: "localhost/plugins:test"`)
	for _, a := range v.answers(n, answer.promised) {
		require.Equal(t, "acme", v.writes(a)[0].Get("X-Tenant"))
	}
}

// Only an agent that is running, and has its policy, can promise.
func testOrder(t *testing.T, v *vendor) {
	n := protected(t, "order")
	n.deploy(t, 1, pod{command: n.shop(), spec: "initContainers: [" + container("init", "python3 shop.py order init 1") + "]"})
	v.await(t, n, 2, answer.promised)
	n.requireNoCrash(t)
	n.restart(t)
	require.Len(t, v.answers(n, ending("/init-0")), 2)
	require.Len(t, v.answers(n, ending("-last")), 1)
	require.Empty(t, v.answers(n, answer.refused))
	v.recover(t, n)
}

// The pod is gone before the outage ends, so the relay delivers.
func testJob(t *testing.T, v *vendor) {
	n := protected(t, "job")
	n.create(t, fmt.Sprintf("apiVersion: batch/v1\nkind: Job\nmetadata: {name: report}\nspec: {backoffLimit: 0, template: %s}",
		pod{command: "python3 shop.py job order 5", spec: "restartPolicy: Never"}))
	n.kubectl(t, "wait", "--for=condition=Complete", "job/report", timeout)
	require.Len(t, v.answers(n, answer.promised), 5)
	v.recover(t, n)
}
