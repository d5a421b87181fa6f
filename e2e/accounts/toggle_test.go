package accounts

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

// The failures are one key's, so the breakers only watch.
const togglePolicy = `
version: 1
defaults:
  breaker: {mode: observe}
  retry: {mode: fail_and_queue, order_by: ["path:2"], max_retries: 1000, backoff: {initial: 200ms, max: 400ms}}
apis:
  - {name: strict, match: ["%[1]s/strict/*"]}
  - {name: lenient, match: ["%[1]s/lenient/*"], retry: {allow_duplicates: true}}
`

const (
	hold, release = "1", "2"

	delivered = "success\t"
	duplicate = "cancelled\tduplicate"
	doubted   = "failed\tmaybe_duplicate"
)

// toggle is one order key of an API that takes no idempotency key, behind two agents of one workload.
type toggle struct {
	t       *testing.T
	stack   *harness.Stack
	vendor  *harness.Vendor
	failing *sync.Map
	path    string
}

func (g toggle) send(agent int, body string, header ...string) harness.Response {
	return harness.Send(g.t, g.stack.Client(g.t, agent), "POST", g.vendor.URL+g.path, body, header...)
}

func (g toggle) mend() { g.failing.Delete(g.path) }

func (g toggle) ends(reply harness.Response, want string) {
	g.t.Helper()
	g.stack.WaitSQL(g.t, "SELECT state, reason FROM calls WHERE id = '"+reply.Header.Get("Outrigger-Call-Id")+"'", want)
}

func (g toggle) refused(reply harness.Response) {
	g.t.Helper()
	assert.Equal(g.t, http.StatusConflict, reply.Status)
	assert.Equal(g.t, "none", reply.Header.Get("Outrigger-Retry"))
	assert.Empty(g.t, reply.Header.Get("Outrigger-Result"))
	g.ends(reply, doubted)
}

// sendApart is a person's word that the call was a write of its own.
func (g toggle) sendApart(reply harness.Response) {
	g.t.Helper()
	retry := "/calls/" + reply.Header.Get("Outrigger-Call-Id") + "/retry"
	require.Equal(g.t, http.StatusConflict, g.stack.Do(g.t, "POST", retry, struct{}{}).Status)
	g.stack.Do(g.t, "POST", retry, map[string]bool{"allow_duplicate": true})
	g.ends(reply, delivered)
}

func (g toggle) applied(want string) {
	g.t.Helper()
	var bodies []string
	for _, request := range g.vendor.Accepted() {
		if request.URI == g.path {
			bodies = append(bodies, request.Body)
		}
	}
	assert.Equal(g.t, want, fmt.Sprint(bodies))
}

func TestAKeylessWriteThatReturnsAfterAnother(t *testing.T) {
	t.Parallel()
	vendor, failing := harness.NewVendor(t), new(sync.Map)
	vendor.Handle(func(w http.ResponseWriter, r *http.Request) {
		if _, down := failing.Load(r.URL.Path); down {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	stack := harness.Up(t, fmt.Sprintf(togglePolicy, vendor.URL), harness.Agents(2))
	idle := 0
	awaitLive := func(t *testing.T) {
		for agent := range 2 {
			harness.Eventually(t, "calls to go live", func() bool {
				idle++
				return harness.Send(t, stack.Client(t, agent), "POST", fmt.Sprint(vendor.URL, "/strict/idle", idle), "1").Status == http.StatusOK
			})
		}
	}
	awaitLive(t)
	inOutage := func(t *testing.T, path string) toggle {
		failing.Store(path, true)
		return toggle{t, stack, vendor, failing, path}
	}
	marked := []string{"X-Stainless-Retry-Count", "1"}

	t.Run("through one agent", func(t *testing.T) {
		g := inOutage(t, "/strict/one")
		g.send(0, hold)
		repeat, released, retried := g.send(0, hold), g.send(0, release), g.send(0, hold, marked...)
		heldAgain, releasedAgain := g.send(0, hold), g.send(0, release)
		g.mend()
		g.ends(released, delivered)
		g.ends(repeat, duplicate)
		g.ends(retried, duplicate)
		g.refused(heldAgain)
		g.refused(releasedAgain)
		g.refused(g.send(0, hold, marked...)) // it may be a retry of the second hold
		g.applied("[1 2]")
		harness.Eventually(t, "all three to be listed", func() bool {
			return strings.Contains(stack.Do(t, "GET", "/undelivered?api=strict", nil).Body, `"count":3`)
		})
		g.sendApart(heldAgain)
		g.applied("[1 2 1]")
	})

	t.Run("through an agent that has not seen the first", func(t *testing.T) {
		g := inOutage(t, "/strict/two")
		g.send(0, hold)
		g.send(0, release)
		heldAgain, releasedAgain := g.send(1, hold), g.send(1, release)
		g.mend()
		g.ends(heldAgain, doubted)
		g.ends(releasedAgain, doubted)
		g.refused(g.send(1, hold, marked...))
		g.applied("[1 2]")
		g.sendApart(heldAgain)
		g.applied("[1 2 1]")
	})

	t.Run("after a live write through another agent", func(t *testing.T) {
		g := inOutage(t, "/strict/live")
		first, second := g.send(0, hold), g.send(1, hold)
		g.mend()
		g.ends(first, delivered)
		g.ends(second, duplicate)
		g.ends(g.send(1, release), delivered)
		g.refused(g.send(0, hold))
		g.refused(g.send(1, hold))
		g.applied("[1 2]")
	})

	t.Run("after its first was delivered, through an agent that did not see that", func(t *testing.T) {
		g := inOutage(t, "/strict/late")
		first := g.send(0, hold)
		g.mend()
		g.ends(first, delivered)
		failing.Store(g.path, true)
		g.ends(g.send(1, hold), doubted) // a live release might still be in a spool
		g.applied("[1]")
	})

	t.Run("as the repeat of a call that was not promised", func(t *testing.T) {
		g := inOutage(t, "/strict/inherited")
		g.send(0, hold)
		g.send(0, release)
		g.send(1, hold, "Outrigger-Retry", "none")
		heldAgain := g.send(1, hold)
		g.mend()
		g.ends(heldAgain, doubted)
		g.applied("[1 2]")
	})

	t.Run("is sent where duplicates are allowed", func(t *testing.T) {
		g := inOutage(t, "/lenient/allowed")
		g.send(0, hold)
		g.send(0, release)
		g.send(0, hold)
		repeat, last := g.send(1, hold), g.send(1, release)
		g.mend()
		g.ends(repeat, duplicate)
		g.ends(last, delivered)
		g.applied("[1 2 1 2]")
	})

	t.Run("is a twin if nothing was owed or sent between", func(t *testing.T) {
		g := inOutage(t, "/strict/plain")
		first := g.send(0, hold)
		g.send(0, release, "Outrigger-Retry", "none")
		there, here := g.send(1, hold), g.send(0, hold)
		g.mend()
		g.ends(first, delivered)
		g.ends(here, duplicate)
		g.ends(there, duplicate)
		assert.Equal(t, http.StatusOK, g.send(0, hold).Status, "the first's reply")
		g.applied("[1]")
	})

	t.Run("when Redis has forgotten what came between", func(t *testing.T) {
		g := inOutage(t, "/strict/emptied")
		first := g.send(0, hold)
		g.mend()
		g.ends(first, delivered)
		emptyRedis(t, stack.Redis.URL)
		awaitLive(t)
		require.Equal(t, http.StatusOK, g.send(1, release).Status)
		g.refused(g.send(0, hold))
		g.applied("[1 2]")
	})
}
