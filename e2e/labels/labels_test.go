// Package labels tests labels, endpoints and fields on the built programs.
package labels

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

type system struct {
	*harness.Stack
	vendors map[string]*harness.Vendor
}

const quiet = `
defaults:
  breaker: {failure_threshold: 100000, min_calls: 100000}
  health: {interval: 0}
  retry: {mode: fail_and_queue, backoff: {initial: 100ms, max: 200ms}, max_retries: 1000}
apis:
`

func TestLabelsEndpointsAndFields(t *testing.T) {
	t.Parallel()
	s, policy := system{vendors: map[string]*harness.Vendor{}}, quiet
	for name, settings := range map[string]string{
		"crm": `record: {bodies: none, extract: {plan: "json:plan", who: "json:who", pass: "json:user.password", echo: "json:echo", jar: "header:Set-Cookie"}}`,
		"llm": "preset: anthropic, record: {bodies: none}",
		"sqs": "preset: aws",
		"pay": `retry: {mode: manual}, endpoints: [{name: refund, path: "/refunds*", retry: {mode: fail_and_queue, max_retries: 2}},
			{name: brief, header: {X-Kind: brief}, retry: {mode: accept_and_queue, max_age: 2s}}]`,
		"one": "breaker: {failure_threshold: 2}, retry: {mode: manual}, endpoints: [{name: a, path: /a, retry: {timeout: 5s}}]",
	} {
		s.vendors[name] = harness.NewVendor(t)
		policy += fmt.Sprintf("  - {name: %s, match: [%q], %s}\n", name, s.vendors[name].URL, strings.ReplaceAll(settings, "\n\t\t\t", " "))
	}
	s.Stack = harness.Up(t, policy, harness.Env("OUTRIGGER_LABEL=team=core,version=v41,unset="))
	t.Run("labels and secrets", s.testLabels)
	t.Run("a retry's stream", s.testRetriedStream)
	t.Run("named by a header", s.testSQS)
	t.Run("retry settings", s.testEndpointRetries)
	t.Run("one breaker", s.testOneBreaker)
}

type call struct {
	Endpoint, State, Reason string
	RetryCount              int `json:"retry_count"`
	Labels, Fields          map[string]string
	FirstByteMS             *float64 `json:"first_byte_ms"`
}

func (s system) post(t *testing.T, api, path, body string, headers ...string) harness.Response {
	t.Helper()
	return harness.Send(t, s.Client(t, 0), http.MethodPost, s.vendors[api].URL+path, body, headers...)
}

// await returns the call once it is in the state.
func (s system) await(t *testing.T, answer harness.Response, state string) (c call) {
	t.Helper()
	id := answer.Header.Get("Outrigger-Call-Id")
	s.WaitSQL(t, "SELECT state FROM calls WHERE id = '"+id+"'", state)
	s.Get(t, "/calls/"+id, &c)
	return c
}

func (s system) testLabels(t *testing.T) {
	t.Parallel()
	s.vendors["crm"].Handle(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Set-Cookie", "s=hunter2hunter2")
		fmt.Fprintf(w, `{"plan":"<gold>","who":"ada@example.com","user":{"password":"hunter2"},"echo":%q}`, r.Header.Get("X-Api-Key"))
	})
	const hidden = "[REDACTED]"
	c := s.await(t, s.post(t, "crm", "/2024-10/orders/123", "1", "X-Api-Key", "plain-words",
		"Outrigger-Labels", "team=search, user=ada@example.com,bad name=1,novalue,password=hunter2,long="+strings.Repeat("x", 300)), "success")
	require.Equal(t, map[string]string{"team": "search", "version": "v41", "user": "ada@example.com", "password": hidden}, c.Labels)
	require.Equal(t, map[string]string{"plan": "<gold>", "who": "ada@example.com", "pass": hidden, "echo": hidden, "jar": hidden}, c.Fields)
	require.Equal(t, "/2024-10/orders/{id}", c.Endpoint)
	require.NotNil(t, c.FirstByteMS)
	require.Empty(t, s.vendors["crm"].Requests()[0].Header.Get("Outrigger-Labels"))

	s.vendors["crm"].SetStatus(http.StatusOK)
	var many []string
	for i := range 500 {
		many = append(many, fmt.Sprintf("n%d=1", i))
	}
	c = s.await(t, s.post(t, "crm", "/many", "2", "Outrigger-Labels", strings.Join(many, ",")), "success")
	require.Len(t, c.Labels, 16)
	require.Equal(t, "core", c.Labels["team"])

	found := s.CLI(t, "calls", "--api", "crm", "--label", "team=search", "--label", "version=v41").Stdout
	require.Contains(t, found, "/orders/123")
	require.NotContains(t, found, "/many")
	s.WaitSQL(t, "SELECT sum(calls) FROM usage_hours WHERE api = 'crm'", "2")
	require.Regexp(t, `search +<gold> +1 +1 +0`, s.CLI(t, "usage", "--by", "label:team", "--by", "field:plan", "--api", "crm").Stdout)

	erased := s.CLI(t, "erase", "ada@example.com", "--yes")
	require.Zero(t, erased.Code, erased.Stderr)
	for _, view := range []string{"calls", "attempts", "usage_hours", "usage_by_minute"} {
		require.NotContains(t, s.SQL(t, "SELECT * FROM "+view), "ada@", view)
	}
	require.Equal(t, "2", s.SQL(t, "SELECT sum(calls) FROM usage_hours WHERE api = 'crm'"))
}

func (s system) testRetriedStream(t *testing.T) {
	t.Parallel()
	var up atomic.Bool
	s.vendors["llm"].Handle(func(w http.ResponseWriter, _ *http.Request) {
		if !up.Load() {
			w.WriteHeader(529)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, "event: message_start\n"+`data: {"type":"message_start","message":{"model":"claude-x","usage":{"input_tokens":25,"output_tokens":1}}}`+"\n\n")
		_ = http.NewResponseController(w).Flush()
		_, _ = io.WriteString(w, "event: message_delta\n"+`data: {"type":"message_delta","usage":{"output_tokens":15}}`+"\n\n")
	})
	first := s.post(t, "llm", "/v1/messages", "{}", "Outrigger-Labels", "team=ads,try=1")
	twin := s.post(t, "llm", "/v1/messages", "{}", "Outrigger-Labels", "team=ads,try=2")
	require.Equal(t, first.Header.Get("Outrigger-Call-Id"), twin.Header.Get("Outrigger-Duplicate-Of"))
	up.Store(true)
	require.Equal(t, map[string]string{"model": "claude-x", "input_tokens": "25", "output_tokens": "15"}, s.await(t, first, "success").Fields)
	s.WaitSQL(t, `SELECT labels['team'], labels['try'], endpoint, sum(totals['input_tokens']), sum(totals['output_tokens'])
		FROM usage_hours WHERE fields['model'] = 'claude-x' GROUP BY ALL`, "ads\t1\tmessages\t25\t15")
	for _, request := range s.vendors["llm"].Requests() {
		require.Empty(t, request.Header.Get("Outrigger-Labels"))
	}
}

func (s system) testSQS(t *testing.T) {
	t.Parallel()
	s.vendors["sqs"].SetStatus(http.StatusBadRequest)
	for _, target := range []string{"AmazonSQS.SendMessage", "AmazonSQS.DeleteMessage", "DynamoDB_20120810.PutItem"} {
		require.Equal(t, target, s.await(t, s.post(t, "sqs", "/", target, "X-Amz-Target", target), "failed").Endpoint)
		var groups struct{ Items []call }
		harness.Eventually(t, "a group for "+target, func() bool {
			s.Get(t, "/undelivered?api=sqs", &groups)
			return strings.Contains(fmt.Sprint(groups), target)
		})
	}
}

func (s system) testEndpointRetries(t *testing.T) {
	t.Parallel()
	s.vendors["pay"].SetStatus(http.StatusServiceUnavailable)
	require.Equal(t, "none", s.post(t, "pay", "/charges", "1").Header.Get("Outrigger-Retry"))
	refund := s.await(t, s.post(t, "pay", "/refunds/7", "2"), "maxed_out")
	require.Equal(t, []any{"refund", "max_retries", 2}, []any{refund.Endpoint, refund.Reason, refund.RetryCount})

	require.Zero(t, s.CLI(t, "pause", "pay").Code) // so only the sweep can end it
	brief := s.post(t, "pay", "/charges", "3", "X-Kind", "brief")
	require.Equal(t, http.StatusAccepted, brief.Status)
	require.Equal(t, "max_age", s.await(t, brief, "maxed_out").Reason)
}

func (s system) testOneBreaker(t *testing.T) {
	t.Parallel()
	s.vendors["one"].SetStatus(http.StatusServiceUnavailable)
	s.post(t, "one", "/a", "1")
	s.post(t, "one", "/b", "2")
	harness.Eventually(t, "the breaker to open", func() bool { return s.post(t, "one", "/a", "3").Header.Get("Proxy-Status") != "" })
	require.NotEmpty(t, s.post(t, "one", "/b", "4").Header.Get("Proxy-Status"))
}
