// Package spine tests the main job, and `outrigger up` and `outrigger demo`, on the built programs.
package spine

import (
	"bufio"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

const secret = "sk_live_51HqSpineTestSecret"

func crmPolicy(vendor *harness.Vendor, cooldown string) string {
	return fmt.Sprintf(`version: 1
apis:
  - name: crm
    match: ["%s/*"]
    breaker: {failure_threshold: 5, cooldown: %s}
    retry: {mode: fail_and_queue, backoff: {initial: 100ms, max: 500ms}}
    health: {interval: 0}
`, vendor.URL, cooldown)
}

func curl(t *testing.T, proxy, url, body string) *http.Response {
	t.Helper()
	file := filepath.Join(t.TempDir(), "body")
	harness.WriteFile(t, file, body)
	result := harness.Run(t, nil, testenv.Tool(t, "curl", "curl"), "-q", "-sSi", "--noproxy", "", "--proxy", proxy,
		"-H", "Authorization: Bearer "+secret, "-H", "Content-Type: text/plain", "--data-binary", "@"+file, url)
	require.Zero(t, result.Code, result.Stderr)
	resp, err := http.ReadResponse(bufio.NewReader(strings.NewReader(result.Stdout)), nil)
	require.NoError(t, err)
	require.NotEmpty(t, resp.Header.Get("Outrigger-Call-Id"), "the call did not pass through the agent")
	return resp
}

func post(t *testing.T, stack *harness.Stack, path string) {
	t.Helper()
	resp := stack.Do(t, http.MethodPost, path, struct{}{})
	require.Equal(t, http.StatusOK, resp.Status, resp.Body)
}

func TestOutage(t *testing.T) {
	t.Parallel()
	vendor := harness.NewVendor(t)
	vendor.SetStatus(http.StatusServiceUnavailable)
	// However slow the machine, the cooldown outlasts the outage, and no retry
	// is among the five failures.
	stack := harness.Up(t, crmPolicy(vendor, "1h"))
	post(t, stack, "/apis/crm/pause")

	const calls = 12
	sent := map[string]string{}
	for i := range calls {
		uri, body := fmt.Sprintf("/orders/%d?a=%%2F&b=1+2", i), fmt.Sprintf("order %d\r\n\x00\xff é", i)
		sent[uri] = body
		resp := curl(t, stack.Agents[0].Proxy, vendor.URL+uri, body)
		require.Equal(t, http.StatusServiceUnavailable, resp.StatusCode)
		require.Equal(t, "scheduled", resp.Header.Get("Outrigger-Retry"))
		fastFail := i >= 5
		require.Equal(t, fastFail, resp.Header.Get("Proxy-Status") != "", "call %d", i)
		require.Equal(t, fastFail, resp.Header.Get("Retry-After") != "", "call %d", i)
	}
	harness.Eventually(t, "the collector to see the open breaker", func() bool {
		var api struct{ Breaker struct{ State string } }
		stack.Get(t, "/apis/crm", &api)
		return api.Breaker.State == "open"
	})
	post(t, stack, "/apis/crm/resume")
	stack.WaitSQL(t, "SELECT state, reason, count() FROM calls GROUP BY ALL", "retrying\tbreaker_open\t12")
	require.Len(t, vendor.Requests(), 5)
	requireNoSecret(t, stack)

	vendor.SetStatus(http.StatusCreated)
	harness.WriteFile(t, stack.PolicyFile, crmPolicy(vendor, "1s"))
	stack.WaitSQL(t, "SELECT state, status, retry_count, count() FROM calls GROUP BY ALL", "success\t201\t1\t12")

	require.Len(t, vendor.Requests(), 5+calls)
	arrived := map[string]string{}
	for _, r := range vendor.Accepted() {
		arrived[r.URI] = r.Body
		require.Equal(t, "Bearer "+secret, r.Header.Get("Authorization"))
	}
	require.Equal(t, sent, arrived)
	requireNoSecret(t, stack)
}

func TestRestartKeepsHistoryAndPendingRetries(t *testing.T) {
	t.Parallel()
	vendor := harness.NewVendor(t)
	stack := harness.Up(t, crmPolicy(vendor, "1s"))
	curl(t, stack.Agents[0].Proxy, vendor.URL+"/before", "history")
	vendor.SetStatus(http.StatusServiceUnavailable)
	curl(t, stack.Agents[0].Proxy, vendor.URL+"/pending", "owed")
	stack.WaitSQL(t, "SELECT state FROM calls ORDER BY created_at", "success\nretrying")

	require.NoError(t, stack.Process.Stop())
	require.NoFileExists(t, filepath.Join(stack.Dir, "up.json"))
	vendor.SetStatus(http.StatusOK)
	stack.Process.Restart()
	stack.WaitSQL(t, "SELECT request_body, state, retry_count > 0 FROM calls ORDER BY created_at", "history\tsuccess\t0\nowed\tsuccess\t1")

	// A promise that never left the spool survives a crash of everything.
	require.NoError(t, syscall.Kill(stack.Collector.Pid, syscall.SIGSTOP))
	vendor.SetStatus(http.StatusServiceUnavailable)
	resp := curl(t, stack.Agents[0].Proxy, vendor.URL+"/spooled", "only in the spool")
	require.Equal(t, "scheduled", resp.Header.Get("Outrigger-Retry"))
	requireNoSecretInFiles(t, stack.Dir)
	stack.Process.Kill()
	awaitGone(t, pids(stack))
	vendor.SetStatus(http.StatusOK)
	stack.Process.Restart()
	stack.WaitSQL(t, "SELECT state, count() FROM calls GROUP BY ALL", "success\t3")

	var bodies []string
	for _, r := range vendor.Accepted() {
		bodies = append(bodies, r.Body)
	}
	require.Equal(t, []string{"history", "owed", "only in the spool"}, bodies)
}

// requireNoSecret reads every table, key and file. Each search must also find
// something that is known to be there, so that it cannot pass by seeing nothing.
func requireNoSecret(t *testing.T, stack *harness.Stack) {
	t.Helper()
	var tables strings.Builder
	for table := range strings.Lines(stack.SQL(t, "SELECT name FROM system.tables WHERE database = currentDatabase() AND engine LIKE '%MergeTree'")) {
		tables.WriteString(stack.SQL(t, "SELECT * FROM `"+strings.TrimSpace(table)+"` FORMAT RowBinary"))
	}
	require.Contains(t, tables.String(), "/orders/11")
	require.NotContains(t, tables.String(), secret)

	options, err := redis.ParseURL(stack.Redis.URL)
	require.NoError(t, err)
	options.ReadTimeout = harness.Patience
	client := redis.NewClient(options)
	defer client.Close()
	testenv.Tool(t, "redis-server", "redis-server")
	require.NoError(t, client.ConfigSet(t.Context(), "rdbcompression", "no").Err())
	require.NoError(t, client.Save(t.Context()).Err())
	dumpFile := filepath.Join(stack.Dir, "dump.rdb")
	dump, err := os.ReadFile(dumpFile)
	require.NoError(t, err)
	require.Contains(t, string(dump), "outrigger:v1:")
	require.NotContains(t, string(dump), secret)

	requireNoSecretInFiles(t, stack.Dir)
	require.NotContains(t, stack.Process.Log(), secret)
}

// requireNoSecretInFiles covers the spool and the logs.
func requireNoSecretInFiles(t *testing.T, dir string) {
	t.Helper()
	for _, part := range []string{"agent-0", "logs"} {
		read := 0
		require.NoError(t, filepath.WalkDir(filepath.Join(dir, part), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				text, _ := os.ReadFile(path) // a shipped file may be gone by now
				read += len(text)
				require.False(t, strings.Contains(string(text), secret), "the secret is in %s", path)
			}
			return err
		}))
		require.NotZero(t, read)
	}
}
