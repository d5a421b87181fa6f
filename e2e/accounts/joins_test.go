package accounts

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

const joinsPolicy = `
version: 1
defaults:
  retry: {mode: fail_and_queue, order_by: ["path:3"], backoff: {initial: 200ms, max: 400ms}, max_retries: 1000}
apis:
  - {name: shop, match: ["%[1]s/shop/*"], partition_by: ["path:2"], breaker: {cooldown: 1s}}
  - {name: slow, match: ["%[1]s/slow/*"], partition_by: ["path:2"], limit: {rate: 1}}
`

// joins is two agents in front of APIs whose paths are /API/ACCOUNT/KEY.
type joins struct {
	*harness.Stack
	vendor  *harness.Vendor
	clients [2]*http.Client
	dead    atomic.Value // the start of the paths that fail
}

func (j *joins) write(t *testing.T, agent int, method, path string, n int) harness.Response {
	return harness.Send(t, j.clients[agent%2], method, j.vendor.URL+path, fmt.Sprintf(`{"n":%d}`, n), "Content-Type", "application/json")
}

// queue makes writes that must be promised, through the agents in turn, and returns their ids.
func (j *joins) queue(t *testing.T, method, path string, numbers ...int) (ids []string) {
	t.Helper()
	for i, n := range numbers {
		reply := j.write(t, i, method, path, n)
		require.Equal(t, "scheduled", reply.Header.Get("Outrigger-Retry"), "write %d", n)
		ids = append(ids, reply.Header.Get("Outrigger-Call-Id"))
	}
	return ids
}

func (j *joins) applied(path string) (numbers []int) {
	for _, r := range j.vendor.Accepted() {
		var n int
		if _, err := fmt.Sscanf(r.Body, `{"n":%d}`, &n); err == nil && r.URI == path {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func (j *joins) requireApplied(t *testing.T, path string, want ...int) {
	t.Helper()
	for i, n := range want {
		harness.Eventually(t, fmt.Sprint("write ", n), func() bool { return len(j.applied(path)) > i })
	}
	require.Equal(t, want, j.applied(path))
}

func (j *joins) run(t *testing.T, args ...string) {
	t.Helper()
	result := j.CLI(t, args...)
	require.Zero(t, result.Code, result.Stdout+result.Stderr)
}

func TestOrderMeetsTheOtherFeatures(t *testing.T) {
	t.Parallel()
	j := &joins{vendor: harness.NewVendor(t)}
	j.dead.Store("none")
	j.vendor.Handle(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, j.dead.Load().(string)) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	j.Stack = harness.Up(t, fmt.Sprintf(joinsPolicy, j.vendor.URL), harness.Agents(2))
	j.clients = [2]*http.Client{j.Client(t, 0), j.Client(t, 1)}
	idle := 0
	harness.Eventually(t, "calls to go live", func() bool {
		idle++
		return j.write(t, idle, "POST", fmt.Sprint("/shop/idle/", idle), idle).Status == http.StatusOK
	})

	t.Run("a value that is set again through the first agent", func(t *testing.T) {
		j.dead.Store("/shop/a/")
		j.queue(t, "PUT", "/shop/a/put", 1, 2, 1)
		twin := j.write(t, 0, "PUT", "/shop/a/put", 1)
		require.NotEmpty(t, twin.Header.Get("Outrigger-Duplicate-Of"), "an SDK's retry of the last is still its twin")
		j.dead.Store("none")
		j.requireApplied(t, "/shop/a/put", 1, 2, 1)
	})

	t.Run("a pause, a person's retry and a fix", func(t *testing.T) {
		const path = "/shop/b/1"
		j.run(t, "pause", "shop", "--partition", "b")
		j.dead.Store("/shop/b/")
		ids := j.queue(t, "POST", path, 1, 2, 3, 4)
		j.dead.Store("none")
		j.WaitSQL(t, "SELECT count() FROM calls WHERE partition = 'b' AND state = 'retrying'", "4")
		j.run(t, "retry", ids[3])
		j.run(t, "retry", ids[2], "--jq", ".n = 33", "--yes")
		j.queue(t, "POST", path, 5)
		require.Equal(t, http.StatusOK, j.write(t, 0, "POST", "/shop/c/1", 0).Status, "another account's key of that name")
		require.Empty(t, j.applied(path))
		j.run(t, "resume", "shop", "--partition", "b")
		j.requireApplied(t, path, 1, 2, 33, 4, 5)
	})

	t.Run("an account's breaker", func(t *testing.T) {
		j.dead.Store("/shop/d/")
		j.queue(t, "POST", "/shop/d/1", 1, 2, 3)
		j.WaitSQL(t, "SELECT count() > 0 FROM breaker_events WHERE partition = 'd' AND to_state = 'open'", "1")
		j.queue(t, "POST", "/shop/d/2", 1, 2, 3)
		j.dead.Store("none")
		j.requireApplied(t, "/shop/d/1", 1, 2, 3)
		j.requireApplied(t, "/shop/d/2", 1, 2, 3)
	})

	t.Run("a limit turns runs back", func(t *testing.T) {
		const path = "/slow/e/1"
		var want []int
		for n := range 16 {
			want = append(want, n)
		}
		j.dead.Store("/slow/")
		j.queue(t, "POST", path, want...)
		j.dead.Store("none")
		for n := 100; !slices.Contains(j.applied(path), 12) && n < 110; n++ { // live calls of other keys take the turns
			j.write(t, n, "POST", fmt.Sprint("/slow/e/", n), n)
		}
		j.requireApplied(t, path, want...)
	})
}
