package retry_test

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

const defaults = `
version: 1
defaults:
  breaker: {mode: disabled}
  health: {interval: 0}
  retry: {mode: fail_and_queue, backoff: {initial: 100ms, max: 200ms}}
apis:
`

// apiRules gives each API its own path on one vendor.
var apiRules = map[string]string{
	"plain":    ``,
	"keyed":    `idempotency: {header: Idempotency-Key, add: true}`,
	"reckless": `allow_duplicates: true`,
	"accept":   `mode: accept_and_queue`,
	"manual":   `mode: manual`,
	"three":    `max_retries: 3`,
	"brief":    `max_age: 2s, backoff: {initial: 1h, max: 1h}`,
	"slow":     `backoff: {initial: 1h, max: 1h}`,
	"hasty":    `timeout: 3s`,
	"trickle":  `rate: 0.001`,
	"busy":     ``,
	"login":    `refresh_headers: [Authorization]`,
}

// site is a stack, and a vendor that answers each path with the statuses scripted for it and then with 200.
type site struct {
	*harness.Stack
	vendor  *harness.Vendor
	scripts sync.Map
}

func newSite(t *testing.T) *site {
	s := &site{vendor: harness.NewVendor(t)}
	s.vendor.Handle(func(w http.ResponseWriter, r *http.Request) {
		script, _ := s.scripts.Load(r.URL.Path)
		script.(http.HandlerFunc)(w, r)
	})
	policy := defaults
	for name, rules := range apiRules {
		policy += fmt.Sprintf("  - {name: %s, match: [\"%s/%[1]s/*\"], retry: {%[3]s}}\n", name, s.vendor.URL, rules)
	}
	s.Stack = harness.Up(t, policy)
	return s
}

// subject is one URL of one API.
type subject struct {
	*site
	t    *testing.T
	path string
}

func (s *site) subject(t *testing.T, api string, statuses ...int) subject {
	t.Parallel()
	c := subject{site: s, t: t, path: "/" + api + "/" + path.Base(t.Name())}
	var hits atomic.Int64
	c.answer(func(w http.ResponseWriter, _ *http.Request) {
		if n := int(hits.Add(1)); n <= len(statuses) {
			w.WriteHeader(statuses[n-1])
		}
	})
	return c
}

func (c subject) answer(handler http.HandlerFunc) { c.scripts.Store(c.path, handler) }

func (c subject) send(method string, headers ...string) (id string, resp harness.Response) {
	resp = harness.Send(c.t, c.Client(c.t, 0), method, c.vendor.URL+c.path, `{"n":1}`, headers...)
	return resp.Header.Get("Outrigger-Call-Id"), resp
}

// await takes the state, the reason and the retry count.
func (c subject) await(id, want string) {
	c.t.Helper()
	c.WaitSQL(c.t, "SELECT concatWithSeparator('/', state, reason, toString(retry_count)) FROM calls WHERE id = '"+id+"'", want)
}

func (c subject) received() (requests []harness.Request) {
	for _, request := range c.vendor.Requests() {
		if request.URI == c.path {
			requests = append(requests, request)
		}
	}
	return requests
}

func (c subject) act(id, action string, allowDuplicate bool) int {
	return c.Do(c.t, http.MethodPost, "/calls/"+id+"/"+action, map[string]bool{"allow_duplicate": allowDuplicate}).Status
}

func TestOutcomesAndLimits(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, tc := range []struct {
		name, api, method string
		statuses          []int
		retry, want       string
		sends             int
	}{
		{"transient", "plain", "POST", []int{503, 429, 408, 425}, "scheduled", "success//4", 5},
		{"permanent-live", "plain", "POST", []int{400}, "none", "failed/rejected/0", 1},
		{"permanent-retry", "plain", "POST", []int{503, 422}, "scheduled", "failed/rejected/1", 2},
		{"unauthorized-live", "plain", "POST", []int{401}, "none", "failed/unauthorized/0", 1},
		{"unauthorized-retry", "plain", "POST", []int{503, 401}, "scheduled", "retrying/unauthorized/1", 2},
		{"unknown-live", "plain", "POST", []int{500}, "none", "failed/unsafe_to_repeat/0", 1},
		{"unknown-retry", "plain", "POST", []int{503, 502}, "scheduled", "failed/unsafe_to_repeat/1", 2},
		{"unknown-idempotent", "plain", "PUT", []int{500, 500}, "scheduled", "success//2", 3},
		{"unknown-allowed", "reckless", "POST", []int{500}, "scheduled", "success//1", 2},
		{"method", "plain", "GET", []int{503}, "none", "failed/method_not_retried/0", 1},
		{"manual", "manual", "POST", []int{503}, "none", "failed/manual_mode/0", 1},
		{"max-retries", "three", "POST", []int{503, 503, 503, 503}, "scheduled", "maxed_out/max_retries/3", 4},
		{"max-age", "brief", "POST", []int{503}, "scheduled", "maxed_out/max_age/0", 1},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := s.subject(t, tc.api, tc.statuses...)
			id, resp := c.send(tc.method)
			require.Equal(t, tc.statuses[0], resp.Status)
			require.Equal(t, tc.retry, resp.Header.Get("Outrigger-Retry"))
			c.await(id, tc.want)
			require.Len(t, c.received(), tc.sends)
			require.Equal(t, fmt.Sprint(tc.sends), s.SQL(t, "SELECT count() FROM attempts WHERE call_id = '"+id+"'"))
		})
	}

	t.Run("accepted", func(t *testing.T) {
		c := s.subject(t, "accept", 503)
		id, resp := c.send("POST")
		require.Equal(t, http.StatusAccepted, resp.Status)
		require.JSONEq(t, `{"outrigger_call_id":"`+id+`","state":"retrying"}`, resp.Body)
		c.await(id, "success//1")
	})

	t.Run("one-key-for-all-attempts", func(t *testing.T) {
		c := s.subject(t, "keyed", 500, 500)
		id, _ := c.send("POST")
		c.await(id, "success//2")
		sent := c.received()
		require.NotEmpty(t, sent[0].Header.Get("Idempotency-Key"))
		for _, request := range sent[1:] {
			require.Equal(t, sent[0].Header.Get("Idempotency-Key"), request.Header.Get("Idempotency-Key"))
		}
	})

	t.Run("timeout", func(t *testing.T) {
		c := s.subject(t, "hasty")
		var hits atomic.Int64
		c.answer(func(w http.ResponseWriter, r *http.Request) {
			if hits.Add(1) > 1 {
				<-r.Context().Done()
			}
			w.WriteHeader(http.StatusServiceUnavailable)
		})
		id, _ := c.send("POST")
		c.await(id, "failed/unsafe_to_repeat/1")
		require.Equal(t, "timeout\t1", s.SQL(t, "SELECT cause, duration_ms < 60000 FROM attempts WHERE attempt = 1 AND call_id = '"+id+"'"))
	})

	t.Run("rate", func(t *testing.T) {
		c := s.subject(t, "trickle", 503, 503, 503, 400)
		for _, key := range []string{"a", "b", "c"} {
			c.send("POST", "Idempotency-Key", key)
		}
		const overdue = "SELECT count() FROM calls WHERE api = 'trickle' AND next_retry_at < now() - 2"
		s.WaitSQL(t, overdue, "2")
		harness.Eventually(t, "the one retry that the rate allows", func() bool { return len(c.received()) == 4 })
	})

	t.Run("retry-after", func(t *testing.T) {
		c := s.subject(t, "busy")
		c.answer(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", time.Now().Add(2*time.Hour).UTC().Format(http.TimeFormat))
			w.WriteHeader(http.StatusTooManyRequests)
		})
		id, _ := c.send("POST")
		c.await(id, "retrying/retry_after/0")
		require.Equal(t, "1", s.SQL(t, "SELECT next_retry_at >= created_at + 7198 FROM calls WHERE id = '"+id+"'"))
	})

	t.Run("superseded", func(t *testing.T) {
		c := s.subject(t, "slow", 503)
		older, _ := c.send("PUT")
		newer, _ := c.send("PUT", "Idempotency-Key", "another write")
		c.await(newer, "success//0")
		c.await(older, "retrying/backoff/0")
		require.Equal(t, http.StatusConflict, c.act(older, "retry", false), "it takes allow_overwrite")
		require.Len(t, c.received(), 2)
	})

	t.Run("fresh-credentials", func(t *testing.T) {
		c := s.subject(t, "login")
		var hits atomic.Int64
		c.answer(func(w http.ResponseWriter, r *http.Request) {
			if hits.Add(1) == 1 {
				w.WriteHeader(http.StatusServiceUnavailable)
			} else if !strings.HasSuffix(r.Header.Get("Authorization"), "new") {
				w.WriteHeader(http.StatusUnauthorized)
			}
		})
		id, _ := c.send("POST", "Authorization", "Bearer token-old")
		c.await(id, "retrying/unauthorized/1")
		c.send("GET", "Authorization", "Bearer token-new")
		c.await(id, "success//2")
	})

	t.Run("a-duplicate-is-allowed-once", func(t *testing.T) {
		c := s.subject(t, "plain", 500, 503)
		id, _ := c.send("POST")
		c.await(id, "failed/unsafe_to_repeat/0")
		require.Equal(t, http.StatusConflict, c.act(id, "retry", false))
		require.Less(t, c.act(id, "retry", true), 300)
		c.await(id, "failed/unsafe_to_repeat/1")
		require.Len(t, c.received(), 2)
	})

	t.Run("cancel-then-retry", func(t *testing.T) {
		c := s.subject(t, "slow", 503)
		id, _ := c.send("POST")
		c.await(id, "retrying/backoff/0")
		require.Less(t, c.act(id, "cancel", false), 300)
		c.await(id, "cancelled/cancelled/0")
		require.Less(t, c.act(id, "retry", false), 300)
		c.await(id, "success//1")
	})
}
