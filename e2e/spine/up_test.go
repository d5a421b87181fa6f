package spine

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

func pids(stack *harness.Stack) []int {
	return []int{stack.ClickHouse.Pid, stack.Redis.Pid, stack.Collector.Pid, stack.Agents[0].Pid}
}

// awaitGone takes a zombie for gone: in a container, nothing may be reaping orphans.
func awaitGone(t *testing.T, pids []int) {
	t.Helper()
	for _, pid := range pids {
		harness.Eventually(t, "process "+strconv.Itoa(pid)+" to end", func() bool {
			stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
			return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ")
		})
	}
}

// With nothing on PATH there is no redis-server, so this also runs on miniredis.
func TestUpRestartsItsProcessesAndLeavesNoneBehind(t *testing.T) {
	t.Parallel()
	harness.StartClickHouse(t).Kill() // fetches the engine while npm can be found
	vendor := harness.NewVendor(t)
	stack := harness.Up(t, crmPolicy(vendor, "1s"), harness.Env("PATH="+t.TempDir()))
	require.Contains(t, stack.Process.Log(), "miniredis")
	harness.Eventually(t, "the sign-in link", func() bool {
		return strings.Contains(stack.Process.Log(), stack.API+"/login#token="+stack.Token)
	})
	info, err := os.Stat(filepath.Join(stack.Dir, "up.json"))
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode().Perm())

	second := harness.Run(t, nil, stack.Process.Command...)
	requireOneLine(t, second, "another `outrigger up` is running in "+stack.Dir)

	stack.Refresh(t)
	before, addresses := pids(stack), stack.UpFile
	for _, pid := range before {
		require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	}
	harness.Eventually(t, "up.json to list four new processes", func() bool {
		stack.Refresh(t)
		for i, pid := range pids(stack) {
			if pid == before[i] {
				return false
			}
		}
		return true
	})
	require.Equal(t, addresses.REST, stack.REST)
	require.Equal(t, addresses.Agents[0].AgentInfo, stack.Agents[0].AgentInfo)
	harness.Eventually(t, "the agent to return", func() bool {
		resp, err := harness.TrySend(nil, http.MethodGet, stack.Agents[0].Admin+"/readyz", "")
		return err == nil && resp.Status == http.StatusOK
	})

	vendor.SetStatus(http.StatusServiceUnavailable)
	curl(t, stack.Agents[0].Proxy, vendor.URL+"/orders", "after the crash")
	vendor.SetStatus(http.StatusOK)
	stack.WaitSQL(t, "SELECT state, retry_count > 0 FROM calls", "success\t1")

	stack.Refresh(t)
	stack.Process.Kill()
	awaitGone(t, pids(stack))
}

func TestUpUsesTheServersItIsGiven(t *testing.T) {
	t.Parallel()
	vendor, clickhouse, redis := harness.NewVendor(t), harness.StartClickHouse(t), harness.StartRedis(t)
	stack := harness.Up(t, crmPolicy(vendor, "1s"), harness.Args("--clickhouse", clickhouse.DSN, "--redis", redis.URL), harness.Agents(2))
	require.Len(t, stack.Agents, 2)
	require.Zero(t, stack.ClickHouse.Pid)
	require.Zero(t, stack.Redis.Pid)
	require.Equal(t, redis.URL, stack.Redis.URL)

	curl(t, stack.Agents[1].Proxy, vendor.URL+"/orders", "mine")
	require.NoError(t, stack.Process.Stop())
	require.Equal(t, "mine", clickhouse.SQL(t, "SELECT request_body FROM calls"), "a clean stop hands every record over")
}

func TestDemo(t *testing.T) {
	t.Parallel()
	harness.Bin(t, "outrigger-agent")
	harness.Bin(t, "outrigger-collector")
	tmp := t.TempDir()
	result := harness.Run(t, []string{"TMPDIR=" + tmp}, harness.Bin(t, "outrigger"), "demo", "--exit")
	require.Zero(t, result.Code, result.Stdout+result.Stderr)
	require.Regexp(t, `(?s)goes down.*breaker opens.*failed fast.*vendor returns.*breaker closes.*drained`, result.Stdout)
	counts := regexp.MustCompile(`sent +(\d+) .*\n +delivered +(\d+) .*\n +lost +0\n +duplicated +0\n`).FindStringSubmatch(result.Stdout)
	require.NotNil(t, counts, result.Stdout)
	require.Equal(t, counts[1], counts[2])

	left, _ := filepath.Glob(filepath.Join(tmp, "outrigger-demo-*"))
	require.Empty(t, left)
}
