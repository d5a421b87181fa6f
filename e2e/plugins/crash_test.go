package plugins

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

// children returns the programs that an agent has started, by pid.
func children(t *testing.T, agent int) map[int]string {
	table, err := exec.Command("ps", "-A", "-ww", "-o", "ppid=,pid=,args=").Output()
	require.NoError(t, err)
	found := map[int]string{}
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > 2 && fields[0] == strconv.Itoa(agent) {
			pid, _ := strconv.Atoi(fields[1])
			found[pid] = filepath.Base(strings.Join(fields[2:], " "))
		}
	}
	return found
}

func TestKillingAPluginUnderLoadLosesNothing(t *testing.T) {
	t.Parallel()
	vendor := harness.NewVendor(t)
	s := harness.Up(t, `
defaults:
  health: {interval: 0}
  breaker: {failure_threshold: 1, cooldown: 1h}
apis:
  - name: victim
    match: "${VENDOR}/victim"
    retry: {mode: accept_and_queue, max_retries: 1000, rate: unlimited, backoff: {initial: 100ms, max: 500ms}}
    transforms: [{plugin: jq, timeout: 60s, config: {program: "last(range(5000)) as $delay | .n"}}]
  - name: neighbour
    match: "${VENDOR}/neighbour"
    transforms: [{plugin: sign, timeout: 60s, env: [KEY], config: {secret: {env: KEY}}}]
`, harness.Env("VENDOR="+vendor.URL, "KEY="+signingSecret))
	client := s.Client(t, 0)

	var sent, direct, queued atomic.Int64
	var stop atomic.Bool
	var callers sync.WaitGroup
	finish := func() { stop.Store(true); callers.Wait() }
	defer finish()
	for range 6 {
		callers.Go(func() {
			for !stop.Load() && !t.Failed() {
				reply, err := harness.TrySend(client, http.MethodPost, vendor.URL+"/victim", fmt.Sprintf(`{"n": %d}`, sent.Add(1)))
				assert.NoError(t, err)
				if reply.Status == http.StatusAccepted {
					queued.Add(1)
				} else if assert.Equal(t, http.StatusOK, reply.Status, reply.Body) {
					direct.Add(1)
				}
				reply, err = harness.TrySend(client, http.MethodPost, vendor.URL+"/neighbour", "{}")
				assert.NoError(t, err)
				assert.Equal(t, http.StatusOK, reply.Status, reply.Body)
			}
		})
	}
	flowing := func() {
		before := direct.Load()
		harness.Eventually(t, "calls to flow", func() bool { return t.Failed() || direct.Load() > before+30 })
	}
	// A kill may fall between calls, so go on until some have been caught.
	for kills := 0; !t.Failed() && (kills < 3 || queued.Load() == 0); kills++ {
		require.Less(t, kills, 10, "no kill caught a call")
		flowing()
		for pid, program := range children(t, s.Agents[0].Pid) {
			if program == "outrigger-plugin-jq" {
				require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
			}
		}
	}
	flowing()
	finish()

	s.WaitSQL(t, "SELECT state, count() FROM calls WHERE api = 'victim' GROUP BY state", fmt.Sprintf("success\t%d", sent.Load()))
	arrivals := map[string]int{}
	for _, r := range vendor.Requests() {
		if r.URI == "/victim" {
			arrivals[r.Body]++
		}
	}
	require.Equal(t, int(sent.Load()), len(arrivals))
	for n := range sent.Load() {
		require.Equal(t, 1, arrivals[fmt.Sprint(n+1)], "call %d, transformed", n+1)
	}
	t.Logf("%d calls, of which %d were queued", sent.Load(), queued.Load())
}
