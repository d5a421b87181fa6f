package console

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

func TestErase(t *testing.T) {
	t.Parallel()
	const policy = `
version: 1
apis:
  - name: crm
    match: ["%s/*"]
    partition_by: ["header:X-User"]
    retry: {mode: fail_and_queue, backoff: {initial: 100ms, max: 200ms}}
    breaker: {failure_threshold: 1000, min_calls: 1000}
    health: {interval: 0}
`
	vendor, clickhouse, redis := harness.NewVendor(t), harness.StartClickHouse(t), harness.StartRedis(t)
	collector := harness.StartCollector(t, harness.CollectorOptions{
		PolicyFile: harness.PolicyFile(t, fmt.Sprintf(policy, vendor.URL)), Redis: redis.URL, ClickHouse: clickhouse.DSN,
	})
	client := harness.StartAgent(t, harness.AgentOptions{Collector: collector.GRPC}).Client(t)
	post := func(status int, user, body string) string {
		vendor.SetStatus(status)
		defer vendor.SetStatus(http.StatusOK)
		return harness.Send(t, client, http.MethodPost, vendor.URL+"/leads", body, "Content-Type", "application/json", "X-User", user).Header.Get("Outrigger-Call-Id")
	}
	cli := func(args ...string) harness.Result {
		return harness.Run(t, []string{"OUTRIGGER_URL=" + collector.API, "OUTRIGGER_TOKEN=" + collector.Token}, append([]string{harness.Bin(t, "outrigger")}, args...)...)
	}
	require.Equal(t, http.StatusOK, collector.Do(t, http.MethodPost, "/apis/crm/pause", map[string]string{"note": "for lovelace@example.com"}).Status)
	post(http.StatusOK, "", `{"email":"Lovelace@example.com"}`)
	post(http.StatusOK, "", `{"user":"user-10"}`)
	owed := post(http.StatusServiceUnavailable, "", `{"pad":"`+strings.Repeat("x", 200<<10)+`","email":"lovelace@example.com"}`)
	post(http.StatusServiceUnavailable, "lovelace@example.com", `{}`)
	left := post(http.StatusServiceUnavailable, "user-103", `{"user":"user-103","manager":"user-10-b"}`)
	clickhouse.WaitSQL(t, "SELECT count() FROM calls", "5")

	b := startBrowser(t, collector.API)
	b.open("/login#token=" + collector.Token)
	b.press(`nav [href="/erasures"]`)
	b.keys("#search [name=value]", "@.c\r")
	b.see("main", "Nothing was done")
	b.open("/erasures")
	b.keys("#search [name=note]", "ticket 7 from lovelace@example.com")
	b.keys("#search [name=value]", "lovelace@example.com\r")
	b.see("#matched", "3")
	b.see("#owed", "2")
	b.photograph("erase")
	require.Equal(t, "0", clickhouse.SQL(t, "SELECT countIf(url = '[ERASED]') FROM calls"))
	b.keys("#erase [name=confirm]", " ")
	b.press("#erase .danger")
	b.see("#erasure", "ticket 7 from [ERASED]")
	require.NotContains(t, run(b, chromedp.Location()), "lovelace")

	log := collector.Log()
	collector.Kill()
	require.Equal(t, "1", clickhouse.SQL(t, "SELECT count() FROM erasures FINAL WHERE phase < 3"), "it was to be under way")
	collector.Restart()
	second := cli("erase", "user-10", "--yes")
	require.Contains(t, second.Stdout, "Erased 1 of 5 calls", second.Stderr)
	require.Regexp(t, `1 other calls hold it within a longer name, and were left(?s).*`+left, second.Stdout)
	b.see("#state", "Done")
	b.open("/erasures")
	b.keys("#search [name=value]", "user-10\r")
	b.see("#joined", left)
	b.open("/calls/" + owed)
	b.see("#state", "Cancelled")
	b.see("main", "erased")
	b.open("/audit?action=erase")
	b.see("#audit", "3 of 5 calls")

	for table := range strings.FieldsSeq(clickhouse.SQL(t, "SHOW TABLES")) {
		rows := clickhouse.SQL(t, "SELECT * FROM "+table+" SETTINGS asterisk_include_materialized_columns = 1")
		require.NotContains(t, strings.ToLower(rows), "lovelace", table)
	}
	require.NotContains(t, log+collector.Log()+clickhouse.SQL(t, "SELECT command FROM system.mutations"), "lovelace")
	require.NotContains(t, harness.Run(t, nil, "redis-cli", "-u", redis.URL, "--scan").Stdout, "lovelace")

	before := len(vendor.Requests())
	require.Equal(t, http.StatusOK, collector.Do(t, http.MethodPost, "/apis/crm/resume", nil).Status)
	clickhouse.WaitSQL(t, "SELECT count() FROM calls WHERE state = 'retrying'", "0")
	sent := vendor.Requests()[before:]
	require.Len(t, sent, 1)
	require.JSONEq(t, `{"user":"user-103","manager":"user-10-b"}`, sent[0].Body)
}
