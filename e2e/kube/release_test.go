//go:build linux

package kube

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

const (
	home           = "outrigger" // the release and its namespace
	componentLabel = "app.kubernetes.io/component"
)

// release is the packaged chart, installed, with its pods running.
type release struct {
	*cluster
	harness.REST
	values                     []string
	collector, injector, relay *pod
	clickHouse                 *harness.ClickHouse
}

func install(t *testing.T, c *cluster, v *vendor) *release {
	r := &release{cluster: c, clickHouse: harness.StartClickHouse(t)}
	forward(t, clickHouseIP+":9000", r.clickHouse.Addr)
	c.namespace(t, home, restricted, enabled)
	v.publishCA(t, c, home)
	r.values = []string{
		"--set-file", "policy=" + harness.PolicyFile(t, policy),
		"--set", "clickhouse.dsn=" + strings.Replace(r.clickHouse.DSN, r.clickHouse.Addr, clickHouseIP+":9000", 1),
		"--set", "collector.replicas=1,injector.replicas=1,agent.startupWait=59s,relay.enabled=true,relay.secrets={vendor}",
		"--set", "teams[0].owner=payments,teams[0].configMap=payments-policy,teams[1].owner=search,teams[1].configMap=search-policy,teams[1].key=apis",
	}
	require.Contains(t, r.deploy(t, "install", r.values...), "outrigger.io/inject=enabled")

	start := func(component string) *pod {
		p := c.prepare(t, c.podOf(t, home, componentLabel+"="+component))
		require.Empty(t, p.Spec.InitContainers, "our own namespace is never injected")
		p.start(t, p.Spec.Containers[0])
		return p
	}
	start("keeper")
	r.awaitWebhookCA(t)
	r.admitBeforeTheInjectorRuns(t)
	start("redis")
	r.injector, r.collector, r.relay = start("injector"), start("collector"), start("relay")
	r.REST = harness.REST{API: "http://" + r.collector.ip + ":7400", Token: c.secret(t, home, "outrigger-credentials")["admin-token"]}
	return r
}

func (r *release) helm(t *testing.T, args ...string) string {
	t.Helper()
	return run(t, append([]string{"env", "HELM_CACHE_HOME=" + t.TempDir(), "KUBECACHEDIR=" + t.TempDir(), "helm", "--kubeconfig", r.kubeconfig, "--namespace", home}, args...)...)
}

func (r *release) deploy(t *testing.T, verb string, args ...string) string {
	t.Helper()
	chart := filepath.Join(r.dist, "outrigger-"+strings.TrimPrefix(version, "v")+".tgz")
	return r.helm(t, append([]string{verb, home, chart}, args...)...)
}

// forward makes a loopback server reachable from pods.
func forward(t *testing.T, from, to string) {
	l, err := net.Listen("tcp", from)
	require.NoError(t, err)
	t.Cleanup(func() { l.Close() })
	pipe := func(dst, src net.Conn) {
		_, _ = io.Copy(dst, src)
		dst.Close()
	}
	go func() {
		for client, err := l.Accept(); err == nil; client, err = l.Accept() {
			server, err := net.Dial("tcp", to)
			if err != nil {
				client.Close()
				continue
			}
			go pipe(client, server)
			go pipe(server, client)
		}
	}()
}

func accepts(address string) bool {
	conn, err := net.Dial("tcp", address)
	return err == nil && conn.Close() == nil
}

func (r *release) secrets(t *testing.T, suffixes ...string) map[string]map[string]string {
	all := map[string]map[string]string{}
	for _, suffix := range suffixes {
		all[suffix] = r.secret(t, home, "outrigger-"+suffix)
	}
	return all
}

func testUpgrade(t *testing.T, r *release) {
	before := r.secrets(t, generated...)
	changed := harness.PolicyFile(t, strings.Replace(policy, "name: orders", "name: orders\n    title: After the upgrade", 1))
	r.deploy(t, "upgrade", append(r.values, "--set-file", "policy="+changed,
		"--set", "networkPolicy.enabled=true,monitoring.dashboard=true,ingress.enabled=true,ingress.host=console.test,ingress.tlsSecret=console")...)
	require.Equal(t, before, r.secrets(t, generated...))

	r.collector.refreshVolumes(t)
	harness.Eventually(t, "the collector to take the new policy", func() bool {
		return strings.Contains(r.Do(t, http.MethodGet, "/apis/orders", nil).Body, "After the upgrade")
	})
	pod, _ := r.admit(t, "labelled", "metadata: {name: after-upgrade}")
	require.NotEmpty(t, pod.Spec.InitContainers, "the API server still trusts the running injector")
}

func testUninstall(t *testing.T, r *release) {
	kept := generated
	before := r.secrets(t, kept...)
	r.helm(t, "uninstall", home)
	for _, resource := range []string{
		"/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
		"/apis/apps/v1/deployments", "/apis/apps/v1/statefulsets", "/api/v1/services",
	} {
		left := get[struct{ Items []any }](t, r.cluster, resource+"?labelSelector=app.kubernetes.io/name=outrigger")
		require.Empty(t, left.Items, resource)
	}

	// With no values at all, which also brings the chart's own ClickHouse.
	r.deploy(t, "install")
	require.Equal(t, before, r.secrets(t, kept...), "the stored calls can still be opened")
	clickHouse := r.podOf(t, home, componentLabel+"=clickhouse")
	require.Equal(t, r.secret(t, home, "outrigger-credentials")["clickhouse-password"],
		(&pod{Pod: clickHouse, cluster: r.cluster}).environment(t, clickHouse.Spec.Containers[0])["CLICKHOUSE_PASSWORD"])
}

// testOutage shows that neither of our deployments can keep a pod from running.
func testOutage(t *testing.T, r *release, v *vendor) {
	r.collector.running["collector"].Kill()
	admitted := r.launch(t, v, "outage", "", restricted)
	agent := &admitted.Spec.InitContainers[0]
	agent.Args = append(agent.Args, "--startup-wait=1s")
	p := r.prepare(t, admitted).initialize(t)
	v.open("outage")
	require.Contains(t, p.run(t, p.Spec.Containers[0]), " 200")

	r.injector.running["injector"].Kill()
	var without corev1.Pod
	r.create(t, core("outage", "pods"), fmt.Sprintf("metadata: {name: without}\nspec: {containers: [%s]}", caller("outage"))).Decode(t, &without)
	require.Empty(t, without.Spec.InitContainers)
}
