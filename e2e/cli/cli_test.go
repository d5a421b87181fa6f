// Package cli tests the operator's commands against a running system.
package cli

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

const unknownID = "01900000-0000-7000-8000-000000000000"

// Each subtest has an API and a vendor of its own, in one stack.
var apiNames = []string{"single", "bulk", "held", "followed", "reported"}

type fixture struct {
	*harness.Stack
	vendors map[string]*harness.Vendor
}

func start(t *testing.T) fixture {
	f := fixture{vendors: map[string]*harness.Vendor{}}
	policy := "version: 1\ndefaults: {owner: '=SUM(A1)', health: {interval: 0}, breaker: {failure_threshold: 50}}\napis:\n"
	for _, name := range apiNames {
		f.vendors[name] = harness.NewVendor(t)
		policy += fmt.Sprintf("  - {name: %s, match: ['%s/*']}\n", name, f.vendors[name].URL)
	}
	f.Stack = harness.Up(t, policy)
	return f
}

// call has the vendor answer one POST with status, and returns the call's id once it is stored.
func (f fixture) call(t *testing.T, api string, status int, body string) string {
	t.Helper()
	f.vendors[api].SetStatus(status)
	resp := harness.Send(t, f.Client(t, 0), http.MethodPost, f.vendors[api].URL+"/things", body, "Content-Type", "text/plain")
	id := resp.Header.Get("Outrigger-Call-Id")
	f.WaitSQL(t, "SELECT count() FROM calls WHERE id = '"+id+"'", "1")
	f.vendors[api].SetStatus(http.StatusOK)
	return id
}

// run requires an exit code, and returns all the output.
func (f fixture) run(t *testing.T, code int, args ...string) string {
	t.Helper()
	result := f.CLI(t, args...)
	require.Equal(t, code, result.Code, "%v: %s%s", args, result.Stdout, result.Stderr)
	return result.Stdout + result.Stderr
}

func (f fixture) json(t *testing.T, into any, args ...string) {
	t.Helper()
	result := f.CLI(t, append(args, "--json")...)
	require.Zero(t, result.Code, result.Stderr)
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), into), result.Stdout)
}

func TestCommands(t *testing.T) {
	t.Parallel()
	f := start(t)
	for name, test := range map[string]func(*testing.T){
		"retry and cancel": f.retryAndCancel, "bulk retry": f.bulkRetry, "breaker and pause": f.holds,
		"follow": f.follow, "report": f.report, "tokens": f.tokens, "mistakes": f.mistakes,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func (f fixture) retryAndCancel(t *testing.T) {
	unsafe := f.call(t, "single", http.StatusInternalServerError, "red \x1b[31m \u009b text")
	shown := f.run(t, 0, "calls", unsafe)
	require.Contains(t, shown, `red \x1b[31m \u009b text`)
	require.Contains(t, shown, "failed")

	require.Contains(t, f.run(t, 5, "retry", unsafe), "--allow-duplicate")
	require.Contains(t, f.run(t, 4, "retry", unknownID, unsafe, "--allow-duplicate", "-m", "vendor says it never came"), unsafe)
	f.WaitSQL(t, "SELECT state FROM calls WHERE id = '"+unsafe+"'", "success")
	require.Len(t, f.vendors["single"].Accepted(), 1)
	require.Regexp(t, `local +retry +`+unsafe+`.*vendor says it never came`, f.run(t, 0, "audit", "--target", unsafe, "--since", "1h"))

	unwanted := f.call(t, "single", http.StatusServiceUnavailable, "unwanted")
	f.run(t, 0, "pause", "single")
	f.run(t, 0, "retry", unwanted)
	require.Contains(t, f.run(t, 0, "cancel", unwanted), "cancelled")

	var list struct{ Items []struct{ ID, State string } }
	f.json(t, &list, "calls", "--api", "single")
	require.Equal(t, []struct{ ID, State string }{{unwanted, "cancelled"}, {unsafe, "success"}}, list.Items)
	listed := f.run(t, 0, "calls", "--api", "single", "-n", "1")
	require.Contains(t, listed, unwanted)
	require.Contains(t, listed, "There are more")
}

func (f fixture) bulkRetry(t *testing.T) {
	for i, status := range []int{503, 503, 500, 200} {
		f.call(t, "bulk", status, fmt.Sprint("call ", i))
	}
	require.Contains(t, f.run(t, 0, "retry", "--api", "bulk", "--dry-run"), "3 matched; 2 would be sent")
	require.Contains(t, f.run(t, 2, "retry", "--api", "bulk"), "--yes")
	require.Len(t, f.vendors["bulk"].Requests(), 4)

	require.Contains(t, f.run(t, 0, "retry", "--api", "bulk", "--since", "2h", "--yes"), "3 matched, 2 delivered, 0 failed, 1 skipped")
	require.Len(t, f.vendors["bulk"].Requests(), 6)

	f.run(t, 0, "pause", "bulk")
	var bulk struct{ ID string }
	f.json(t, &bulk, "retry", "--api", "bulk", "--allow-duplicate", "--yes", "--no-wait")
	f.run(t, 0, "retry", "--stop", bulk.ID)
	require.Contains(t, f.run(t, 1, "retry", "--watch", bulk.ID), "Stopped by local, with 1 unsent. None of them will be retried")
	require.Contains(t, f.run(t, 0, "retry", "--results", bulk.ID), "failed")

	require.Contains(t, f.run(t, 0, "status", "bulk"), "outrigger undelivered")
	_, command, found := strings.Cut(f.run(t, 0, "undelivered", "--api", "bulk"), "outrigger retry ")
	require.True(t, found)
	var preview struct{ ID string }
	f.json(t, &preview, append([]string{"cancel", "--dry-run"}, strings.Fields(strings.ReplaceAll(command, "'", ""))...)...)
	require.Contains(t, f.run(t, 0, "cancel", "--preview", preview.ID, "-m", "it was applied"), "1 matched, 1 cancelled")
	require.Contains(t, f.run(t, 0, "undelivered", "--api", "bulk"), "dealt with: 0")
	require.Len(t, f.vendors["bulk"].Requests(), 6)
}

func (f fixture) holds(t *testing.T) {
	f.run(t, 0, "status", "held", "--check")
	require.Contains(t, f.run(t, 0, "breaker", "held", "open", "--for", "30m"), "open (forced)")
	require.Contains(t, f.run(t, 1, "status", "held", "--check"), "the breaker of held is open")
	harness.Eventually(t, "the agent to refuse calls", func() bool {
		return harness.Send(t, f.Client(t, 0), http.MethodGet, f.vendors["held"].URL+"/things", "").Status == http.StatusServiceUnavailable
	})
	require.NotContains(t, f.run(t, 0, "breaker", "held", "auto"), "(forced)")
	require.Contains(t, f.run(t, 0, "pause", "held"), "(paused)")
	require.NotContains(t, f.run(t, 0, "resume", "held"), "(paused)")

	var status struct {
		APIs   []struct{ Name string }
		Agents []struct{ Workload string }
	}
	f.json(t, &status, "status")
	require.Len(t, status.APIs, len(apiNames))
	require.Equal(t, []struct{ Workload string }{{"local"}}, status.Agents)
}

func (f fixture) follow(t *testing.T) {
	earlier := f.call(t, "followed", http.StatusOK, "")
	follower := harness.StartProcess(t, []string{harness.Bin(t, "outrigger"), "calls", "--follow", "--dir", f.Dir, "--api", "followed"}, nil, nil)
	await := func(line string) {
		harness.Eventually(t, line, func() bool { return strings.Contains(follower.Log(), line) })
	}
	await(earlier + "  success")
	later := f.call(t, "followed", http.StatusServiceUnavailable, "")
	await(later + "  failed")
	f.run(t, 0, "retry", later)
	await(later + "  success")
	require.NoError(t, follower.Stop())
	require.Equal(t, 1, strings.Count(follower.Log(), earlier))
}

func (f fixture) report(t *testing.T) {
	f.call(t, "reported", http.StatusOK, "")
	f.call(t, "reported", http.StatusBadGateway, "")
	cells := map[string]string{}
	harness.Eventually(t, "both calls to be in the report", func() bool {
		rows, err := csv.NewReader(strings.NewReader(f.run(t, 0, "report", "--format", "csv", "--since", "1d"))).ReadAll()
		require.NoError(t, err)
		for _, row := range rows {
			for i, heading := range rows[0] {
				if row[2] == "reported" {
					cells[heading] = row[i]
				}
			}
		}
		return cells["calls"] == "2"
	})
	require.Equal(t, "50", cells["success_percent"])
	require.Equal(t, "100", cells["availability_percent"], "one failure is no outage")
	require.Equal(t, "'=SUM(A1)", cells["owner"])
	require.Regexp(t, `reported .* 50\.000%`, f.run(t, 0, "report"))
}

func (f fixture) tokens(t *testing.T) {
	created := f.CLI(t, "token", "create", "dashboards", "--expires-in", "90d")
	require.Zero(t, created.Code, created.Stderr)
	token := strings.TrimSpace(created.Stdout)
	f.run(t, 0, "status", "--url", f.API+"/", "--token", token)
	f.run(t, 3, "pause", "held", "--url", f.API, "--token", token)

	listed := f.run(t, 0, "token")
	require.Regexp(t, `dashboards +viewer`, listed)
	require.NotContains(t, listed, token)
	f.run(t, 0, "token", "revoke", "dashboards")
	f.run(t, 3, "status", "--token", token)
}

func (f fixture) mistakes(t *testing.T) {
	for _, c := range []struct {
		command, says string
		code          int
	}{
		{"calls --state broken", "state", 2},
		{"calls --since yesterdayish", "since", 2},
		{"calls not-an-id", "id", 2},
		{"calls " + unknownID, "", 4},
		{"retry", "call ids", 2},
		{"retry --dry-run " + unknownID, "--dry-run", 2},
		{"breaker held ajar", "ajar", 2},
		{"breaker held open --for soon", "for", 2},
		{"pause nonesuch", "nonesuch", 4},
		{"status --url " + f.API, "needs a token", 2},
		{"status --token t --url http://" + harness.Addr(t), "cannot reach the collector", 6},
		{"status --dir " + filepath.Join(f.Dir, "elsewhere"), "is not running", 6},
	} {
		require.Contains(t, f.run(t, c.code, strings.Fields(c.command)...), c.says)
	}
}

func TestBashCompletion(t *testing.T) {
	t.Parallel()
	script := `PATH=$1:$PATH; shift; eval "$(outrigger completion bash)"
COMP_WORDS=(outrigger "$@"); COMP_CWORD=$#; _outrigger; echo "${COMPREPLY[*]}"`
	for line, want := range map[string]string{
		"re":               "retry resume restore report",
		"token ":           "create list revoke reinstate",
		"calls --fo":       "--follow",
		"breaker crm ":     "open closed auto",
		"report --format ": "text json csv",
		"up --policy ":     "",
	} {
		command := []string{testenv.Tool(t, "bash", "bash"), "-c", script, "bash", filepath.Dir(harness.Bin(t, "outrigger"))}
		result := harness.Run(t, nil, append(command, strings.Split(line, " ")...)...)
		require.Equal(t, want+"\n", result.Stdout+result.Stderr, line)
	}
}
