// Package operator tests the REST API, access, the audit log and analytics, on the built programs.
package operator

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

// system is one stack, in which each test has an API of its own.
type system struct {
	*harness.Stack
	vendors map[string]*harness.Vendor
}

// quiet keeps an API's breaker and health checks out of a test's way.
const quiet = `
version: 1
defaults:
  owner: sales
  breaker: {failure_threshold: 100000, min_calls: 100000}
  health: {interval: 0}
apis:
`

func TestOperator(t *testing.T) {
	t.Parallel()
	s, policy := system{vendors: map[string]*harness.Vendor{}}, quiet
	for name, settings := range map[string]string{
		"single": "", "bulk": "", "roles": "",
		"busy": "slo: {availability: 99.9}, health: {interval: 200ms, unhealthy_after: 100000}, breaker: {failure_threshold: 3, cooldown: 200ms}, " +
			"record: {extract: {model: 'header:Date'}}",
	} {
		s.vendors[name] = harness.NewVendor(t)
		policy += fmt.Sprintf("  - {name: %s, match: [%q], %s}\n", name, s.vendors[name].URL+"/*", settings)
	}
	s.Stack = harness.Up(t, policy)
	s.addAnalyst(t)

	t.Run("routes", s.testRoutes)
	t.Run("bad requests", s.testBadRequests)
	t.Run("roles", s.testRoles)
	t.Run("retry now", s.testRetryNow)
	t.Run("bulk retry", s.testBulkRetry)
	t.Run("analytics", s.testAnalytics)
}

type list[T any] struct {
	Items []T
	Next  string
}

type call struct {
	ID, State, Reason string
	RetryCount        int     `json:"retry_count"`
	RequestBody       *string `json:"request_body"`
	AuditID           string  `json:"audit_id"`
	Explanation       struct{ Why, Next string }
	Attempts          []struct {
		Status    int
		RequestID string `json:"request_id"`
	}
}

type bulk struct {
	ID, State                                   string
	Matched, Queued, Unsafe, Delivered, Skipped int
}

type entry struct{ ID, Actor, Action, Target, Note, Result, Detail string }

type problem struct{ Code, Parameter, Detail string }

type body map[string]any

func get[T any](t *testing.T, api harness.REST, path string) (into T) {
	t.Helper()
	api.Get(t, path, &into)
	return into
}

// do requires a status, and decodes the answer.
func do[T any](t *testing.T, api harness.REST, status int, route string, request any) (into T) {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	answer := api.Do(t, method, path, request)
	require.Equal(t, status, answer.Status, "%s: %s", route, answer.Body)
	if status >= http.StatusBadRequest {
		require.Equal(t, "application/problem+json", answer.Header.Get("Content-Type"), route)
	}
	answer.Decode(t, &into)
	return into
}

// withToken makes a token, and returns a client that has it.
func withToken(t *testing.T, admin harness.REST, request body) harness.REST {
	t.Helper()
	return harness.REST{API: admin.API, Token: do[struct{ Token string }](t, admin, http.StatusCreated, "POST /tokens", request).Token}
}

// post makes n calls that draw the status, and returns their ids once all are stored.
func post(t *testing.T, api harness.REST, client *http.Client, vendor *harness.Vendor, status, n int) (ids []string) {
	t.Helper()
	vendor.SetStatus(status)
	for i := range n {
		answer := harness.Send(t, client, http.MethodPost, vendor.URL+"/orders", fmt.Sprintf(`{"status":%d,"order":%d}`, status, i),
			"Content-Type", "application/json")
		ids = append(ids, answer.Header.Get("Outrigger-Call-Id"))
	}
	for _, id := range ids {
		harness.Eventually(t, "the calls to be stored", func() bool { return len(get[list[call]](t, api, "/calls?q="+id).Items) == 1 })
	}
	return ids
}

func (s system) post(t *testing.T, api string, status, n int) []string {
	t.Helper()
	return post(t, s.REST, s.Client(t, 0), s.vendors[api], status, n)
}

// settled waits for the newest audit entry that matches to have the result.
func settled(t *testing.T, api harness.REST, filter, result string) (e entry) {
	t.Helper()
	harness.Eventually(t, filter+" to be "+result, func() bool {
		for _, e = range get[list[entry]](t, api, "/audit?limit=1&"+filter).Items {
			return e.Result == result
		}
		return false
	})
	return e
}

func requireEachSentOnce(t *testing.T, vendor *harness.Vendor, want int) {
	t.Helper()
	bodies := map[string]bool{}
	for _, request := range vendor.Accepted() {
		bodies[request.Body] = true
	}
	require.Len(t, bodies, want)
	require.Len(t, vendor.Accepted(), want)
}
