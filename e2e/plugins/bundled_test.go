// Package plugins tests transforms on the built programs.
package plugins

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

const (
	clientSecret  = "client-secret-value"
	signingSecret = "whsec_c2lnbmluZy1rZXktZm9yLXRlc3RzIQ=="
)

const bundledPolicy = `
defaults:
  health: {interval: 0}
  breaker: {cooldown: 200ms}
  retry: {mode: accept_and_queue, max_retries: 1000, rate: unlimited, backoff: {initial: 100ms, max: 200ms}}
apis:
  - name: crm
    match: "${VENDOR}/crm"
    transforms:
      - {plugin: oauth2, timeout: 60s, env: [CLIENT_SECRET], config: {token_url: "${VENDOR}/token", client_id: me, client_secret: {env: CLIENT_SECRET}}}
  - name: hooks
    match: "${VENDOR}/hooks"
    transforms:
      - {plugin: sign, timeout: 60s, env: [SIGNING_SECRET], config: {secret: {env: SIGNING_SECRET}}}
  - name: shaped
    match: "${VENDOR}/shaped"
    retry: {mode: manual}
    breaker: {failure_threshold: 1, cooldown: 1h}
    transforms:
      - {plugin: jq, timeout: 60s, config: {program: del(.internal)}}
      - {plugin: jq, timeout: 60s, phase: response, config: {program: .data}}
`

// system is one stack, with a vendor to which each subtest adds its own paths.
type system struct {
	*harness.Stack
	vendor *harness.Vendor
	routes *http.ServeMux
	client *http.Client
}

func TestBundledPlugins(t *testing.T) {
	t.Parallel()
	s := system{vendor: harness.NewVendor(t), routes: http.NewServeMux()}
	s.vendor.Handle(s.routes.ServeHTTP)
	s.Stack = harness.Up(t, bundledPolicy, harness.Env("VENDOR="+s.vendor.URL, "CLIENT_SECRET="+clientSecret, "SIGNING_SECRET="+signingSecret))
	s.client = s.Client(t, 0)

	t.Run("calls", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T){
			"a queued call gets a new token":   s.expiredToken,
			"each attempt is signed afresh":    s.freshSignature,
			"compressed JSON is reshaped":      s.reshaping,
			"a failed transform sends nothing": s.failedTransform,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t)
			})
		}
	})
	t.Run("no plugin outlives a killed agent", func(t *testing.T) {
		plugins := children(t, s.Agents[0].Pid)
		require.Len(t, plugins, 4)
		require.NoError(t, syscall.Kill(s.Agents[0].Pid, syscall.SIGKILL))
		for pid := range plugins {
			harness.Eventually(t, "the plugin to end", func() bool {
				state, _ := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output() // fails once it is gone
				return len(state) == 0 || bytes.Contains(state, []byte("Z"))
			})
		}
	})
}

func (s system) post(t *testing.T, path, body string, headers ...string) harness.Response {
	return harness.Send(t, s.client, http.MethodPost, s.vendor.URL+path, body, headers...)
}

func (s system) requestsTo(path string) (list []harness.Request) {
	for _, r := range s.vendor.Requests() {
		if r.URI == path {
			list = append(list, r)
		}
	}
	return list
}

// requireHidden looks through all that was stored or logged of an API's calls.
func (s system) requireHidden(t *testing.T, api string, secrets ...string) {
	kept := s.SQL(t, "SELECT * FROM records WHERE api = '"+api+"'")
	require.Contains(t, kept, "[REDACTED]")
	for _, secret := range secrets {
		require.NotContains(t, kept+s.Log("agent-0")+s.Log("collector"), secret)
	}
}

func (s system) expiredToken(t *testing.T) {
	var expiries sync.Map // by Authorization value
	var issued atomic.Int32
	s.routes.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		assert.Equal(t, clientSecret, password)
		token := fmt.Sprintf("issued-token-%04d", issued.Add(1))
		expiries.Store("Bearer "+token, time.Now().Add(time.Second))
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": %q, "expires_in": 1}`, token)
	})
	s.routes.HandleFunc("/crm", func(w http.ResponseWriter, r *http.Request) {
		first, _ := expiries.Load("Bearer issued-token-0001")
		expiry, known := expiries.Load(r.Header.Get("Authorization"))
		// It is down until the first token has expired, and then takes only live ones.
		if !assert.True(t, known) || time.Now().Before(first.(time.Time)) || time.Now().After(expiry.(time.Time)) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintf(w, "hello %s", r.Header.Get("Authorization"))
	})

	require.Equal(t, http.StatusAccepted, s.post(t, "/crm", "lead", "Authorization", "Bearer from-the-app").Status)
	s.WaitSQL(t, "SELECT state FROM calls WHERE api = 'crm'", "success")
	seen := s.requestsTo("/crm")
	require.Equal(t, "Bearer issued-token-0001", seen[0].Header.Get("Authorization"))
	require.NotEqual(t, "Bearer issued-token-0001", seen[len(seen)-1].Header.Get("Authorization"))
	s.requireHidden(t, "crm", "issued-token-", clientSecret)
}

func (s system) freshSignature(t *testing.T) {
	receiver, err := standardwebhooks.NewWebhook(signingSecret)
	require.NoError(t, err)
	s.routes.HandleFunc("/hooks", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.NoError(t, receiver.Verify(body, r.Header))
		if r.Header.Get("Webhook-Timestamp") == s.requestsTo("/hooks")[0].Header.Get("Webhook-Timestamp") {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintf(w, "saw %s", r.Header.Get("Webhook-Signature"))
	})

	queued := s.post(t, "/hooks", `{"event": "paid"}`)
	require.Equal(t, http.StatusAccepted, queued.Status)
	s.WaitSQL(t, "SELECT state FROM calls WHERE api = 'hooks'", "success")
	for _, r := range s.requestsTo("/hooks") {
		require.Equal(t, queued.Header.Get("Outrigger-Call-Id"), r.Header.Get("Webhook-Id"))
		s.requireHidden(t, "hooks", strings.TrimPrefix(r.Header.Get("Webhook-Signature"), "v1,"), signingSecret)
	}
}

func gzipped(text string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	fmt.Fprint(w, text)
	w.Close()
	return out.String()
}

func gunzipped(t *testing.T, text string) string {
	r, err := gzip.NewReader(strings.NewReader(text))
	require.NoError(t, err)
	plain, err := io.ReadAll(r)
	require.NoError(t, err)
	return string(plain)
}

func (s system) reshaping(t *testing.T) {
	s.routes.HandleFunc("/shaped/gzip", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		fmt.Fprint(w, gzipped(`{"data": {"id": 18446744073709551617}, "padding": "0123456789"}`))
	})
	reply := s.post(t, "/shaped/gzip", gzipped(`{"id": 9007199254740993, "internal": "x"}`), "Content-Encoding", "gzip", "Accept-Encoding", "gzip")
	require.Equal(t, `{"id":18446744073709551617}`, gunzipped(t, reply.Body))
	sent := s.requestsTo("/shaped/gzip")[0]
	require.Equal(t, `{"id":9007199254740993}`, gunzipped(t, sent.Body))
	require.Equal(t, strconv.Itoa(len(sent.Body)), sent.Header.Get("Content-Length"))
}

// The API's breaker opens on one failure, so each later call shows that none was counted.
func (s system) failedTransform(t *testing.T) {
	s.routes.HandleFunc("/shaped/html", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") })
	recorded := func(r harness.Response) string {
		return "SELECT outcome, error FROM records WHERE id = '" + r.Header.Get("Outrigger-Call-Id") + "'"
	}
	for range 3 {
		failed := s.post(t, "/shaped/never", "not JSON")
		require.Equal(t, http.StatusBadGateway, failed.Status)
		s.WaitSQL(t, recorded(failed), "not_sent\ttransform jq: the body is not JSON in UTF-8")
	}
	huge := s.post(t, "/shaped/never", strings.Repeat(" ", 4<<20+1))
	require.Equal(t, http.StatusBadGateway, huge.Status)
	s.WaitSQL(t, recorded(huge), "permanent\ttransform jq: the body is over this step\\'s max_body of 4194304 bytes")
	require.Empty(t, s.requestsTo("/shaped/never"))

	lost := s.post(t, "/shaped/html", "{}")
	require.Equal(t, http.StatusBadGateway, lost.Status)
	s.WaitSQL(t, recorded(lost), "delivered\tthe API answered 200, but response transform jq failed: the body is not JSON in UTF-8")
}
