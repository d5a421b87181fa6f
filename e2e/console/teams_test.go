package console

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

func TestTeams(t *testing.T) {
	t.Parallel()
	const team = `owner: %s
defaults:
  retry: {mode: fail_and_queue, max_retries: 1000, backoff: {initial: 100ms, max: 200ms}}
  breaker: {mode: disabled}
  health: {interval: 0}
apis:
  - {name: %s, match: ["%s/*"]}
alerts:
  - {type: webhook, url: "${TEAM_%s__HOOK}", events: [policy_rejected]}
`
	vendors := map[string]*harness.Vendor{"payments": harness.NewVendor(t), "search": harness.NewVendor(t)}
	hooks := map[string]*harness.Vendor{"payments": harness.NewVendor(t), "search": harness.NewVendor(t)}
	main := harness.PolicyFile(t, `include: ["teams/*.yaml"]`)
	file := func(owner string) string { return filepath.Join(filepath.Dir(main), "teams", owner+".yaml") }
	save := func(owner, api string) {
		harness.WriteFile(t, file(owner), fmt.Sprintf(team, owner, api, vendors[owner].URL, strings.ToUpper(owner)))
	}
	require.NoError(t, os.Mkdir(filepath.Dir(file("")), 0o700))
	save("payments", "billing")
	save("search", "index")
	env := []string{"TEAM_PAYMENTS__HOOK=" + hooks["payments"].URL + "/hook", "TEAM_SEARCH__HOOK=" + hooks["search"].URL + "/hook"}
	s := harness.Up(t, "", harness.Args("--policy", main), harness.Env(env...))
	check := func(path string) harness.Result {
		return harness.Run(t, env, harness.Bin(t, "outrigger"), "check", path)
	}
	require.Contains(t, check(file("search")).Stdout, "index")
	require.Contains(t, check(main).Stdout, "billing")

	post := func(owner, body string) string {
		return harness.Send(t, s.Client(t, 0), http.MethodPost, vendors[owner].URL+"/orders", body).Header.Get("Outrigger-Call-Id")
	}
	vendors["payments"].SetStatus(http.StatusServiceUnavailable)
	owed, others := post("payments", "a-refund"), post("search", "a-query")
	s.WaitSQL(t, "SELECT (SELECT count() FROM calls), (SELECT count() FROM team_files FINAL)", "2\t2")
	token := strings.TrimSpace(s.CLI(t, "token", "create", "ada", "--role", "operator", "--owner", "payments").Stdout)
	require.NotZero(t, s.CLI(t, "token", "create", "unset", "--role", "admin", "--owner", "").Code)

	harness.WriteFile(t, file("payments"), "owner: payments\napis:\n  - name: billing\n   match: x\n")
	save("search", "finder")
	harness.Eventually(t, "the owner to be told", func() bool { return len(hooks["payments"].Requests()) > 0 })
	var alert struct{ Event, Owner, Message string }
	require.NoError(t, json.Unmarshal([]byte(hooks["payments"].Requests()[0].Body), &alert))
	require.Equal(t, "policy_rejected payments", alert.Event+" "+alert.Owner)
	require.Contains(t, alert.Message, "payments.yaml:4")
	require.Contains(t, s.CLI(t, "status").Stdout, "finder")
	require.Contains(t, check(file("payments")).Stderr, "payments.yaml:4")

	require.NoError(t, s.Process.Stop())
	s.Process.Restart()
	status := s.CLI(t, "status", "--check")
	require.Contains(t, status.Stdout+status.Stderr, "the policy file of payments was refused, so its last good version is in force")
	later := post("payments", "another-refund")
	vendors["payments"].SetStatus(http.StatusOK)
	s.WaitSQL(t, fmt.Sprintf("SELECT count() FROM calls WHERE id IN ('%s', '%s') AND state = 'success' AND owner = 'payments'", owed, later), "2")
	require.Empty(t, hooks["search"].Requests())

	b := startBrowser(t, s.API)
	b.open("/login#token=" + token)
	b.see("h1", "My APIs")
	b.see("#warnings", "payments.yaml:4")
	b.see(".who", "operator of payments")
	require.True(t, b.has(`#apis [href="/apis/billing"]`))
	require.False(t, b.has(`#apis [href="/apis/finder"]`))
	b.photograph("my-apis")
	b.press("#all-apis")
	b.press(`#apis [href="/apis/finder"]`)
	b.see("h1", "finder")
	require.False(t, b.has(`[data-open="pause"]`))
	b.open("/apis/billing")
	require.True(t, b.has(`[data-open="pause"]`))
	b.open("/calls/" + owed)
	b.see("main", "a-refund")
	b.open("/calls/" + others)
	b.see("main", "only for the APIs of payments")
}
