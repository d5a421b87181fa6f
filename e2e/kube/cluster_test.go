//go:build linux

package kube

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/stretchr/testify/require"
	authv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

// Addresses that exist only inside the test's namespace.
const (
	apiServerIP  = "10.96.0.1"
	clickHouseIP = "10.97.0.1"
	vendorIP     = "192.0.2.10"
)

type cluster struct {
	dist, kubeconfig, ca, token string
	client                      *http.Client
	images                      map[string]image
	subnets                     atomic.Int32
}

func startCluster(t *testing.T, dist string) *cluster {
	interfaces, err := net.InterfaceAddrs()
	require.NoError(t, err)
	require.Empty(t, interfaces, "this must run in a new network namespace")
	run(t, "sh", "-ec", `ip link set lo up; for a; do ip addr add "$a/32" dev lo; done; echo 1 >/proc/sys/net/ipv4/ip_forward`,
		"sh", apiServerIP, clickHouseIP, vendorIP)

	dir := t.TempDir()
	file := func(name string) string { return filepath.Join(dir, name) }
	c := &cluster{dist: dist, kubeconfig: file("kubeconfig"), token: rand.Text(), images: loadImages(t, dist)}
	run(t, "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=kubernetes",
		"-addext", "subjectAltName=IP:"+apiServerIP, "-keyout", file("key"), "-out", file("crt"))
	c.ca = readFile(t, file("crt"))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(c.ca))
	c.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}, Timeout: harness.Patience}
	harness.WriteFile(t, file("tokens"), c.token+",admin,admin,system:masters\n")
	harness.WriteFile(t, c.kubeconfig, fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: test,
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: %q}}],
users: [{name: test, user: {token: %q}}], contexts: [{name: test, context: {cluster: test, user: test}}]}`, apiServerIP, file("crt"), c.token))
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		require.NoError(t, os.Unsetenv(name))
	}

	harness.StartProcess(t, []string{"etcd", "--data-dir", file("etcd"), "--unsafe-no-fsync", "--log-level=error"}, nil, func() bool { return accepts("127.0.0.1:2379") })
	harness.StartProcess(t, []string{
		"kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--bind-address=" + apiServerIP, "--advertise-address=" + apiServerIP,
		"--secure-port=443", "--service-cluster-ip-range=10.96.0.0/24", "--tls-cert-file=" + file("crt"), "--tls-private-key-file=" + file("key"),
		"--token-auth-file=" + file("tokens"), "--authorization-mode=RBAC", "--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + file("key"), "--service-account-signing-key-file=" + file("key"),
	}, nil, func() bool {
		resp, err := harness.TrySend(c.client, http.MethodGet, "https://"+apiServerIP+"/readyz", "", "Authorization", "Bearer "+c.token)
		return err == nil && resp.Status == http.StatusOK
	})
	harness.StartProcess(t, []string{
		"kube-controller-manager", "--kubeconfig=" + c.kubeconfig, "--leader-elect=false", "--secure-port=0", "--root-ca-file=" + file("crt"),
		"--controllers=deployment,replicaset,statefulset,job,serviceaccount,root-ca-cert-publisher",
	}, nil, nil)
	return c
}

// do sends a YAML or JSON document to the API server.
func (c *cluster) do(t *testing.T, method, path, document string) harness.Response {
	t.Helper()
	return harness.Send(t, c.client, method, "https://"+apiServerIP+path, document, "Authorization", "Bearer "+c.token, "Content-Type", "application/yaml")
}

func get[T any](t *testing.T, c *cluster, path string) (object T) {
	t.Helper()
	var resp harness.Response
	harness.Eventually(t, path, func() bool {
		resp = c.do(t, http.MethodGet, path, "")
		return resp.Status == http.StatusOK
	})
	resp.Decode(t, &object)
	return object
}

func (c *cluster) create(t *testing.T, path, document string) harness.Response {
	t.Helper()
	resp := c.do(t, http.MethodPost, path, document)
	require.Equal(t, http.StatusCreated, resp.Status, resp.Body)
	return resp
}

func core(namespace, resource string) string {
	return "/api/v1/namespaces/" + namespace + "/" + resource
}

// Labels of namespaces.
const (
	enabled    = "outrigger.io/inject: enabled"
	restricted = "pod-security.kubernetes.io/enforce: restricted"
)

func (c *cluster) namespace(t *testing.T, name string, labels ...string) {
	t.Helper()
	c.create(t, "/api/v1/namespaces", fmt.Sprintf("metadata: {name: %s, labels: {%s}}", name, strings.Join(labels, ", ")))
	get[corev1.ServiceAccount](t, c, core(name, "serviceaccounts/default"))
}

// podOf waits for a controller to create a pod.
func (c *cluster) podOf(t *testing.T, namespace, selector string) corev1.Pod {
	t.Helper()
	var pods corev1.PodList
	harness.Eventually(t, "a pod with "+selector, func() bool {
		pods = get[corev1.PodList](t, c, core(namespace, "pods?labelSelector="+selector))
		return len(pods.Items) > 0
	})
	return pods.Items[0]
}

// issue returns a token of a namespace's service account.
func (c *cluster) issue(t *testing.T, namespace, account string, spec authv1.TokenRequestSpec) string {
	t.Helper()
	request := authv1.TokenRequest{Spec: spec}
	c.create(t, core(namespace, "serviceaccounts/"+account+"/token"), encode(t, request)).Decode(t, &request)
	return request.Status.Token
}

func encode(t *testing.T, object any) string {
	t.Helper()
	text, err := json.Marshal(object)
	require.NoError(t, err)
	return string(text)
}

// decode reads YAML into a type that has only JSON tags.
func decode[T any](t *testing.T, document string) (object T) {
	t.Helper()
	text, err := yaml.YAMLToJSON([]byte(document))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &object))
	return object
}
