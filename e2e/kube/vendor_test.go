//go:build linux

package kube

import (
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Pods resolve example.com to the vendor, whose certificate has that name.
// The transform runs a plugin on the agent's read-only root.
const policy = `
include: ["teams/*.yaml"]
version: 1
defaults:
  tls: {ca_file: /etc/outrigger/secrets/vendor/ca.crt}
  breaker: {mode: disabled}
  health: {interval: 0}
  retry: {mode: fail_and_queue, max_retries: 1000, backoff: {initial: 200ms, max: 1s}}
apis:
  - name: orders
    match: ["https://example.com/*"]
    transforms: [{plugin: sign, config: {scheme: hmac, secret: {file: /etc/outrigger/secrets/vendor/ca.crt}}}]
  - name: reports
    match: ["https://example.com/job"]
    retry: {via: outrigger/outrigger-relay}
`

// vendor stands in for an API. Each of its paths answers 503 until it is opened.
type vendor struct {
	ca       string
	mu       sync.Mutex
	accepted map[string][]delivery // has a key for each open path
}

type delivery struct{ from, body, authorization string }

func startVendor(t *testing.T) *vendor {
	v := &vendor{accepted: map[string][]delivery{}}
	server := httptest.NewUnstartedServer(v)
	require.NoError(t, server.Listener.Close())
	var err error
	server.Listener, err = net.Listen("tcp", vendorIP+":443")
	require.NoError(t, err)
	server.StartTLS()
	t.Cleanup(server.Close)
	v.ca = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	return v
}

func (v *vendor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	from, _, _ := net.SplitHostPort(r.RemoteAddr)
	name := path.Base(r.URL.Path)
	v.mu.Lock()
	defer v.mu.Unlock()
	if _, open := v.accepted[name]; !open || name != "job" && r.Header.Get("X-Signature") == "" {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	v.accepted[name] = append(v.accepted[name], delivery{from, string(body), r.Header.Get("Authorization")})
}

func (v *vendor) open(name string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.accepted[name] = nil
}

func (v *vendor) deliveries(name string) []delivery {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.accepted[name])
}

// publishCA creates the Secret that the policy's ca_file is in, and a ConfigMap of the same.
func (v *vendor) publishCA(t *testing.T, c *cluster, namespace string) {
	c.create(t, core(namespace, "secrets"), fmt.Sprintf("{metadata: {name: vendor}, stringData: {ca.crt: %q}}", v.ca))
	c.create(t, core(namespace, "configmaps"), fmt.Sprintf("{metadata: {name: vendor}, data: {ca.crt: %q}}", v.ca))
}

// caller is a container that knows nothing of Outrigger. It prints the headers of its one call.
func caller(name string) string {
	return fmt.Sprintf(`{name: app, image: curl, command: [curl],
  args: [-sS, -i, -u, "shop:secret", -d, "an order", "https://example.com/%s"],
  securityContext: {runAsUser: 1000, runAsNonRoot: true, allowPrivilegeEscalation: false,
    capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}}`, name)
}
