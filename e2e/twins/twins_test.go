package twins_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

const refund, waiting, duplicate = "POST amount=5", "retrying/backoff", "cancelled/duplicate"

func TestOneOperationIsDeliveredOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t)

	t.Run("an-sdk-ends-with-the-real-reply", func(t *testing.T) {
		c := s.subject(t, "quick")
		first, second := c.send(0, refund), c.send(0, refund)
		require.Equal(t, "scheduled", second.Header.Get("Outrigger-Retry"))
		require.Equal(t, first.id, second.Header.Get("Outrigger-Duplicate-Of"))
		c.await(second, duplicate, first)
		var result struct {
			ID, API, State string
			Status         int
			Headers        http.Header `json:"response_headers"`
			Body           string      `json:"response_body"`
		}
		harness.Send(t, nil, http.MethodGet, first.Header.Get("Outrigger-Result"), "").Decode(t, &result)
		require.Equal(t, []string{first.id, "quick", "retrying"}, []string{result.ID, result.API, result.State})

		c.status.Store(http.StatusCreated)
		c.await(first, "success/")
		third := c.insist(0, refund)
		require.Equal(t, []any{http.StatusCreated, "req_1"}, []any{third.Status, third.Header.Get("Request-Id")})
		require.Contains(t, third.Body, "only-for-the-application")
		c.await(third, duplicate, first)
		require.Len(t, c.applied(), 1)

		harness.Send(t, c.Client(t, 0), http.MethodGet, second.Header.Get("Outrigger-Result"), "").Decode(t, &result)
		require.Equal(t, []any{"success", http.StatusCreated, "req_1", third.Body}, []any{result.State, result.Status, result.Headers.Get("Request-Id"), result.Body})
		require.Equal(t, "0", s.SQL(t, "SELECT count() FROM records WHERE position(concat(response_body, sealed), 'only-for-the-application') > 0"))

		c.status.Store(http.StatusServiceUnavailable)
		next := c.send(0, refund)
		c.status.Store(http.StatusCreated)
		c.await(next, "success/")
		require.Len(t, c.applied(), 2, "once the application has its answer, the same write is a new one")
	})

	t.Run("a-keyed-twin-settles-its-first", func(t *testing.T) {
		c := s.subject(t, "held")
		first, failed := c.send(0, refund, "Idempotency-Key", "k"), c.send(0, refund, "Idempotency-Key", "k")
		c.status.Store(http.StatusCreated)
		delivered := c.send(0, refund, "Idempotency-Key", "k")
		c.await(first, duplicate, delivered)
		c.await(failed, duplicate, first)
		c.await(delivered, "success/", first)
		require.Contains(t, harness.Send(t, nil, http.MethodGet, first.Header.Get("Outrigger-Result"), "").Body, `"state":"success"`)
	})

	t.Run("twins-on-two-agents", func(t *testing.T) {
		c := s.subject(t, "quick")
		first, second := c.send(0, refund), c.send(1, refund)
		c.await(second, duplicate, first)
		c.status.Store(http.StatusCreated)
		c.await(first, "success/")
		require.Equal(t, http.StatusCreated, c.insist(1, refund).Status)
		require.Len(t, c.applied(), 1)
	})

	t.Run("an-increment-on-two-agents", func(t *testing.T) {
		c := s.subject(t, "quick")
		first := c.send(0, `PATCH {"$inc":{"n":1}}`)
		c.await(c.send(1, `PATCH {"$inc":{"n":1}}`), duplicate, first)
	})

	t.Run("a-twin-that-succeeded-on-another-agent", func(t *testing.T) {
		c := s.subject(t, "held")
		first := c.send(0, refund)
		c.status.Store(http.StatusCreated)
		second := c.send(1, refund)
		c.await(first, waiting)
		c.await(second, "success/")
		require.Empty(t, c.retry(first))
		c.await(first, duplicate, second)
		require.Len(t, c.applied(), 1)
	})

	t.Run("a-person-can-send-a-twin", func(t *testing.T) {
		c := s.subject(t, "held")
		first, second := c.send(0, refund), c.send(0, refund)
		c.await(first, waiting)
		c.await(second, duplicate, first)
		var detail struct{ Twins []struct{ ID string } }
		c.Get(t, "/calls/"+first.id, &detail)
		require.Equal(t, []struct{ ID string }{{second.id}}, detail.Twins)
		c.status.Store(http.StatusCreated)
		require.Equal(t, "duplicate", c.retry(second))
		require.Empty(t, c.retry(second, "duplicate"))
		c.await(second, "success/", first)
		require.Empty(t, c.retry(first))
		c.await(first, "success/")
		require.Len(t, c.applied(), 2)
	})

	t.Run("after-a-202-a-repeat-is-a-new-write", func(t *testing.T) {
		c := s.subject(t, "accept")
		first, second := c.send(0, refund), c.send(0, refund)
		marked := c.send(0, refund, "X-Stainless-Retry-Count", "1")
		require.Equal(t, http.StatusAccepted, marked.Status)
		c.status.Store(http.StatusCreated)
		c.await(first, "success/")
		c.await(second, "success/")
		c.await(marked, duplicate, second)
		require.Len(t, c.applied(), 2)
	})

	t.Run("a-bulk-retry-sends-one-of-each-set", func(t *testing.T) {
		c := s.subject(t, "manual")
		first, second, third, other := c.send(0, refund), c.send(0, refund), c.send(1, refund), c.send(0, "POST amount=6")
		c.await(first, "failed/manual_mode")
		c.await(second, "failed/manual_mode", first)
		c.await(third, "failed/manual_mode")
		c.await(other, "failed/manual_mode")
		c.status.Store(http.StatusCreated)
		require.Equal(t, 2, c.retryAll(true))
		require.ElementsMatch(t, []string{"amount=5", "amount=6"}, c.applied())
		c.await(second, duplicate, first)
		c.await(third, duplicate, first)
	})

	t.Run("a-failure-whose-twin-succeeded-is-marked", func(t *testing.T) {
		c := s.subject(t, "manual")
		first, second := c.send(0, refund), c.send(0, refund)
		c.await(second, "failed/manual_mode", first)
		c.await(first, "failed/manual_mode")
		c.status.Store(http.StatusCreated)
		delivered := c.send(0, refund)
		c.await(first, duplicate, delivered)
		c.await(second, duplicate, delivered)
		require.Zero(t, c.retryAll(true))
	})

	t.Run("a-twin-is-as-unsafe-as-its-first", func(t *testing.T) {
		c := s.subject(t, "manual")
		c.status.Store(http.StatusGatewayTimeout)
		first := c.send(0, refund)
		c.status.Store(http.StatusServiceUnavailable)
		second := c.send(0, refund)
		c.await(first, "failed/manual_mode")
		c.await(second, "failed/manual_mode", first)
		require.Equal(t, "unsafe_to_repeat", c.retry(second))
	})
}

func TestOnlyAWriteThatReplacesAllOfAnotherSupersedesIt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for name, w := range map[string]struct{ older, newer, token, want string }{
		"a-put":           {"PUT v1", "PUT v2", "one", "failed/superseded"},
		"a-delete":        {"PUT v1", "DELETE", "one", "failed/superseded"},
		"the-same-field":  {`PATCH {"a":1}`, `PATCH {"a":2}`, "one", "failed/superseded"},
		"another-field":   {`PATCH {"a":1}`, `PATCH {"b":2}`, "one", "success/"},
		"another-account": {"PUT v1", "PUT v2", "two", "success/"},
		"a-post":          {"PUT v1", "POST v2", "one", "success/"},
	} {
		t.Run(name, func(t *testing.T) {
			c := s.subject(t, "held")
			older := c.send(0, w.older, "Authorization", "Bearer one")
			c.status.Store(http.StatusOK)
			c.await(c.send(1, w.newer, "Authorization", "Bearer "+w.token), "success/")
			c.await(older, waiting)
			refusal := c.retry(older, "duplicate")
			if w.want == "failed/superseded" {
				require.Equal(t, "superseded", refusal)
				return
			}
			require.Empty(t, refusal)
			c.await(older, w.want)
		})
	}

	t.Run("only-a-person-who-says-so-overwrites", func(t *testing.T) {
		c := s.subject(t, "manual")
		older := c.send(0, "PUT v1")
		c.status.Store(http.StatusOK)
		c.await(c.send(0, "PUT v2"), "success/")
		c.await(older, "failed/manual_mode")
		require.Zero(t, c.retryAll(true))
		require.Equal(t, "superseded", c.retry(older, "duplicate"))
		require.Empty(t, c.retry(older, "overwrite"))
		c.await(older, "success/")
		require.Equal(t, []string{"v2", "v1"}, c.applied())
	})

	t.Run("a-patch-waits-for-an-older-put", func(t *testing.T) {
		c := s.subject(t, "quick")
		c.status.Store(http.StatusTooManyRequests)
		put, patch := c.send(0, `PUT {"plan":"old"}`), c.send(0, `PATCH {"plan":"new"}`)
		c.await(patch, waiting)
		c.WaitSQL(t, "SELECT retry_count > 2 FROM calls WHERE id = '"+put.id+"'", "1")
		require.Equal(t, "0", s.SQL(t, "SELECT retry_count FROM calls WHERE id = '"+patch.id+"'"))
		c.status.Store(http.StatusOK)
		c.await(patch, "success/")
		require.Equal(t, []string{`{"plan":"old"}`, `{"plan":"new"}`}, c.applied())
	})

	t.Run("a-twin-is-as-new-as-it-is", func(t *testing.T) {
		c := s.subject(t, "held")
		on, off, onAgain := c.send(0, "PUT on"), c.send(1, "PUT off"), c.send(0, "PUT on")
		c.await(off, waiting)
		c.await(onAgain, duplicate, on)
		c.status.Store(http.StatusOK)
		require.Empty(t, c.retry(on))
		c.await(on, "success/")
		require.Equal(t, "superseded", c.retry(off))
	})

	t.Run("a-newer-write-in-doubt", func(t *testing.T) {
		c := s.subject(t, "manual")
		older := c.send(0, "PUT v1")
		c.status.Store(http.StatusGatewayTimeout)
		c.await(c.send(0, "PUT v2"), "failed/manual_mode")
		c.await(older, "failed/manual_mode")
		require.Equal(t, "superseded", c.retry(older))
	})

	t.Run("of-a-backlog-the-last-value-stands", func(t *testing.T) {
		c := s.subject(t, "quick")
		on, off, onAgain := c.send(0, "PUT on"), c.send(0, "PUT off"), c.send(0, "PUT on")
		c.await(onAgain, waiting)
		c.status.Store(http.StatusOK)
		c.await(on, "failed/superseded")
		c.await(off, "failed/superseded")
		c.await(onAgain, "success/")
		applied := c.applied()
		require.Equal(t, "on", applied[len(applied)-1])
	})
}
