package proxy_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

// settings has a vendor for each key of the policy that changes the way of a call.
type settings struct {
	*site
	origins   map[string]string
	policy    string      // continues the site's
	corporate chan string // what the corporate proxy was asked for
}

func newSettings(t *testing.T, s *site) *settings {
	p := &settings{site: s, origins: map[string]string{}, corporate: make(chan string, 10)}
	for _, name := range []string{"rules", "slow", "others", "bypassed", "unlisted", "abroad"} {
		p.origins[name] = s.start(t, nil)
	}
	certificate := s.ca.issue(t, s.name, time.Hour)
	for _, name := range []string{"pinned", "bypassed-tls", "unlisted-tls", "abroad-tls", "abroad-pinned"} {
		p.origins[name] = s.start(t, serving(certificate))
	}
	mutual := serving(certificate)
	mutual.ClientAuth, mutual.ClientCAs = tls.RequireAndVerifyClientCert, s.ca.pool
	p.origins["mutual"] = s.start(t, mutual)
	p.origins["gone"] = "https://" + harness.Addr(t)

	client := s.ca.issue(t, "shop", time.Hour)
	key, err := x509.MarshalPKCS8PrivateKey(client.PrivateKey)
	require.NoError(t, err)
	corporate := httptest.NewServer(http.HandlerFunc(p.serveCorporate))
	t.Cleanup(corporate.Close)

	pairs := []string{
		"$cert", writePEM(t, t.TempDir(), "CERTIFICATE", client.Leaf.Raw),
		"$key", writePEM(t, t.TempDir(), "PRIVATE KEY", key),
		"$corporate", "http://user:pass@" + hostOf(corporate.URL),
	}
	for name, origin := range p.origins {
		pairs = append(pairs, "<"+name+">", `"`+origin+`/*"`, "("+name+")", `"`+hostOf(origin)+`"`)
	}
	p.policy = strings.NewReplacer(pairs...).Replace(`
  - name: rules
    match: [<rules>]
    outcomes:
      - {status: [200], json: {ok: false}, outcome: permanent, trips_breaker: false}
      - {status: [403], body_contains: LIMIT, outcome: transient, trips_breaker: true}
      - {status: [5xx], header: {Should-Retry: "false"}, outcome: permanent, trips_breaker: false}
  - {name: slow, match: [<slow>], timeout: 2s}
  - {name: others, match: [<others>], workloads: [billing]}
  - {name: pinned, match: [<pinned>], inspect: false}
  - {name: gone, match: [<gone>], inspect: false, breaker: {mode: enforce, failure_threshold: 2}}
  - {name: mutual, match: [<mutual>], tls: {cert_file: "$cert", key_file: "$key"}}
  - {name: abroad, match: [<abroad>, <abroad-tls>], proxy: "$corporate"}
  - {name: abroad-pinned, match: [<abroad-pinned>], proxy: "$corporate", inspect: false}
bypass: [(bypassed), (bypassed-tls)]
`)
	return p
}

func (p *settings) serveCorporate(w http.ResponseWriter, r *http.Request) {
	p.corporate <- r.Method + " " + r.Host + " " + r.Header.Get("Proxy-Authorization")
	if r.Method != http.MethodConnect {
		(&httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}}).ServeHTTP(w, r)
		return
	}
	server, err := net.Dial("tcp", r.Host)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, _, _ := w.(http.Hijacker).Hijack()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(client, server)
		client.Close()
	}()
	_, _ = io.Copy(server, client)
}

func (p *settings) run(t *testing.T, stack *harness.Stack) {
	trusting := stack.Client(t, 0)
	// pinning trusts the vendors' own root and not the agent's, as some SDKs do.
	transport := trusting.Transport.(*http.Transport).Clone()
	transport.TLSClientConfig, transport.DisableKeepAlives = &tls.Config{RootCAs: p.ca.pool}, true
	pinning := &http.Client{Transport: transport}
	call := func(t *testing.T, client *http.Client, vendor string, handler http.HandlerFunc) harness.Response {
		return harness.Send(t, client, "POST", p.origins[vendor]+"/x", "body", caseHeader, p.handle(handler), "Content-Type", "text/plain")
	}
	expectCalls := func(t *testing.T, vendor, columns, want string) {
		p.expect(t, fmt.Sprintf("SELECT %s FROM calls WHERE url || '/' LIKE '%%//%s/%%'", columns, hostOf(p.origins[vendor])), want)
	}

	t.Run("bypass", func(t *testing.T) {
		for _, vendor := range []string{"bypassed", "bypassed-tls"} {
			response := call(t, pinning, vendor, say("ok"))
			require.Equal(t, "ok", response.Body)
			require.Empty(t, response.Header.Get("Outrigger-Call-Id"))
			defer expectCalls(t, vendor, "id", "")
		}
		p.expectAttempts(t, call(t, trusting, "unlisted", say("a later record")).Header, "status", "200")
	})
	t.Run("a bypassed host may answer before it has read the request", func(t *testing.T) {
		body, upload := io.Pipe()
		defer upload.Close()
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, p.origins["bypassed"]+"/x", body)
		require.NoError(t, err)
		request.Header.Set(caseHeader, p.handle(func(w http.ResponseWriter, r *http.Request) {
			control := http.NewResponseController(w)
			_, _ = control.EnableFullDuplex(), control.Flush()
			_, _ = io.Copy(w, r.Body)
		}))
		go func() { _, _ = io.WriteString(upload, "first, ") }()
		response, err := trusting.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		_, err = io.WriteString(upload, "second")
		require.NoError(t, errors.Join(err, upload.Close()))
		echoed, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.Equal(t, "first, second", string(echoed))
	})
	t.Run("outcomes", func(t *testing.T) {
		for _, c := range []struct {
			status              int
			body, header, wants string
		}{
			{200, `{"ok": true}`, "", "delivered\tfalse"},
			{200, `{"ok": false}`, "", "permanent\tfalse"},
			{403, "OVER LIMIT", "", "transient\ttrue"},
			{403, "no", "", "permanent\tfalse"},
			{500, "", "false", "permanent\tfalse"},
			{500, "", "true", "unknown\ttrue"},
		} {
			response := call(t, trusting, "rules", func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Should-Retry", c.header)
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			})
			require.Equal(t, c.status, response.Status)
			require.Equal(t, c.body, response.Body)
			p.expectAttempts(t, response.Header, "outcome, api_failure", c.wants)
		}
	})
	t.Run("timeout", func(t *testing.T) {
		hang, _ := watch(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		response := call(t, trusting, "slow", hang)
		require.Equal(t, http.StatusGatewayTimeout, response.Status)
		p.expectAttempts(t, response.Header, "outcome, cause, api_failure", "unknown\ttimeout\ttrue")
	})
	t.Run("workloads", func(t *testing.T) {
		call(t, trusting, "others", say("ok"))
		expectCalls(t, "others", "api, unlisted", "localhost\ttrue")
	})
	t.Run("unlisted", func(t *testing.T) {
		for range 10 { // past the threshold of a breaker that only observes
			response := call(t, trusting, "unlisted", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "down", http.StatusServiceUnavailable) })
			require.Equal(t, "down\n", response.Body)
		}
		expectCalls(t, "unlisted", "DISTINCT api, request_body, response_body, retryable", "localhost\t\t\tfalse")
		p.expect(t, "SELECT max(would_refuse) FROM attempts WHERE url = '"+p.origins["unlisted"]+"/x'", "true")
		require.Equal(t, "ok", call(t, pinning, "unlisted-tls", say("ok")).Body)
		expectCalls(t, "unlisted-tls", "api, method, state", "localhost\tCONNECT\tsuccess")
	})
	t.Run("inspect", func(t *testing.T) {
		require.Equal(t, "ok", call(t, pinning, "pinned", say("ok")).Body)
		expectCalls(t, "pinned", "api, method, state", "pinned\tCONNECT\tsuccess")
		for _, want := range []string{"502", "502", "503"} {
			_, err := p.dial(t.Context(), hostOf(p.origins["gone"]))
			require.ErrorContains(t, err, want)
		}
		p.expect(t, "SELECT state FROM calls WHERE api = 'gone' ORDER BY state", "failed\nfailed\nskipped")
	})
	t.Run("a refused handshake is shown", func(t *testing.T) {
		_, err := harness.TrySend(pinning, "GET", p.secure, "")
		require.Error(t, err)
		harness.Eventually(t, "the trust failure", func() bool {
			return strings.Contains(stack.Do(t, "GET", "/agents", nil).Body, `"localhost":1`)
		})
	})
	t.Run("client certificate", func(t *testing.T) {
		require.Equal(t, "shop", call(t, trusting, "mutual", func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, r.TLS.PeerCertificates[0].Subject.CommonName)
		}).Body)
	})
	t.Run("corporate proxy", func(t *testing.T) {
		for _, c := range []struct {
			vendor, method string
			client         *http.Client
		}{{"abroad", "POST", trusting}, {"abroad-tls", "CONNECT", trusting}, {"abroad-pinned", "CONNECT", pinning}} {
			require.Equal(t, "ok", call(t, c.client, c.vendor, say("ok")).Body)
			require.Equal(t, c.method+" "+hostOf(p.origins[c.vendor])+" Basic dXNlcjpwYXNz", receive(t, p.corporate))
		}
	})
}
