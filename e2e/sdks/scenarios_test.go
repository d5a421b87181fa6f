package sdks

import (
	"crypto/rand"
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

type scenario struct {
	name, mode string
	run        func(*testing.T, *cell)
}

var scenarios = []scenario{
	{"recorded", "fail_and_queue", recorded},
	{"outage", "fail_and_queue", outage},
	{"blip", "fail_and_queue", blip},
	{"breaker", "fail_and_queue", openBreaker},
	{"accepted", "accept_and_queue", accepted},
}

// fewRetries has an SDK that would retry for minutes give up as soon as the others.
const fewRetries = "FEW_RETRIES=1"

func recorded(t *testing.T, c *cell) {
	require.Equal(t, outcome{ID: c.vendor.id}, c.write(t))
	c.stack.WaitSQL(t, c.query("state, request_body LIKE '%"+note+"%', response_body LIKE '%"+c.vendor.id+"%'"), "success\t1\t1")
	require.Len(t, writes(c.standIn.Requests()), 1)
}

// outage keeps the vendor down until the SDK has given up.
func outage(t *testing.T, c *cell) {
	c.standIn.downAtNext.Store(true)
	got := c.write(t, fewRetries)
	require.NotEmpty(t, got.Error)
	c.stack.WaitSQL(t, c.query("count()"), strconv.Itoa(c.attempts))
	c.standIn.down.Store(false)
	requireOneWrite(t, c)
}

// blip has the vendor back at once, so the SDK's retry and Outrigger's could both succeed.
func blip(t *testing.T, c *cell) {
	c.standIn.failNext.Store(true)
	got := c.write(t)
	keyed, persistent := c.vendor == stripe && c.attempts > 1, c.vendor == slack && c.language == "node"
	if keyed || persistent || got.Error == "" {
		require.Equal(t, outcome{ID: c.vendor.id}, got)
	}
	requireOneWrite(t, c)
}

// openBreaker judges speed by what decides it: how often the SDK tries, and how long it is told to wait.
func openBreaker(t *testing.T, c *cell) {
	c.standIn.down.Store(true)
	client := c.stack.Client(t, 0)
	// Presets tell accounts apart, so it takes several to open the whole API's breaker.
	var refusal harness.Response
	harness.Eventually(t, "the breaker to open", func() bool {
		for range 10 {
			refusal = harness.Send(t, client, http.MethodGet, c.standIn.URL+"/"+rand.Text(), "", "Authorization", "Bearer "+rand.Text())
		}
		return refusal.Header.Get("Proxy-Status") != ""
	})
	require.Equal(t, "1", refusal.Header.Get("Retry-After"))

	got := c.write(t, fewRetries)
	require.Contains(t, got.Error, c.says)
	attempts := c.attempts
	if c.vendor == stripe || c.vendor == openai { // their SDKs heed the agent's word not to retry
		attempts = 1
	}
	c.stack.WaitSQL(t, c.query("count()"), strconv.Itoa(attempts))
	require.Empty(t, writes(c.standIn.Requests()))
}

// accepted allows the SDK to throw at the 202 or to return an empty object, but not one that has an id.
func accepted(t *testing.T, c *cell) {
	c.standIn.downAtNext.Store(true)
	require.Empty(t, c.write(t, fewRetries).ID)
	c.stack.WaitSQL(t, c.query("count() > 0"), "1")
	c.standIn.down.Store(false)
	requireOneWrite(t, c)
}

// requireOneWrite waits until the write is delivered and nothing more is owed.
func requireOneWrite(t *testing.T, c *cell) {
	t.Helper()
	c.stack.WaitSQL(t, c.query("countIf(state = 'success') > 0, countIf(state = 'retrying')"), "1\t0")
	applied := writes(c.standIn.Accepted())
	require.Len(t, applied, 1)
	require.Contains(t, applied[0].Body, note)
}
