// Package console drives the console in headless Chromium. With
// OUTRIGGER_SCREENSHOTS set to a directory, it also saves a picture of each page.
package console

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

const (
	markup = `<img id=planted src=x>`
	policy = `
version: 1
apis:
  - name: crm
    title: "CRM ` + markup + `"
    owner: sales-platform
    match: ["%s/*"]
    breaker: {failure_threshold: 1000, min_calls: 1000, rationale: Agreed with the vendor.}
    health: {interval: 0}
`
)

func TestConsole(t *testing.T) {
	t.Parallel()
	vendor, unlisted := harness.NewVendor(t), harness.NewVendor(t)
	clickhouse := harness.StartClickHouse(t)
	collector := harness.StartCollector(t, harness.CollectorOptions{
		PolicyFile: harness.PolicyFile(t, fmt.Sprintf(policy, vendor.URL)), Redis: harness.StartRedis(t).URL, ClickHouse: clickhouse.DSN,
	})
	b := startBrowser(t, collector.API)

	b.step("sign in", func(b browser) {
		b.open("/calls")
		b.photograph("login")
		b.keys("[name=token]", "wrong\r")
		b.wait(`document.querySelector("#problem")`)
		b.open("/login?next=/calls#token=" + collector.Token)
		b.see("main", "No calls yet")
		require.Equal(b, collector.API+"/calls", run(b, chromedp.Location()))
		b.open("/agents")
		b.see("main", "No agent is connected")
		b.photograph("empty")
	})

	client := harness.StartAgent(t, harness.AgentOptions{Collector: collector.GRPC}).Client(t)
	post := func(status int, path string) string {
		vendor.SetStatus(status)
		defer vendor.SetStatus(http.StatusOK)
		return harness.Send(t, client, http.MethodPost, vendor.URL+path, `{"name":"`+markup+`","seats":3,"password":"hunter2"}`,
			"Content-Type", "application/json", "Authorization", "Bearer hunter2").Header.Get("Outrigger-Call-Id")
	}
	unsafe := post(http.StatusInternalServerError, "/orders")
	for range 55 {
		post(http.StatusOK, "/contacts")
	}
	for _, lead := range []string{"a", "b", "c"} {
		post(http.StatusServiceUnavailable, "/leads/"+lead)
	}
	harness.Send(t, client, http.MethodGet, unlisted.URL+"/rates", "")

	b.step("pages refresh by themselves", func(b browser) { b.see("#agents", "Ready") })
	clickhouse.WaitSQL(t, "SELECT count() FROM calls", "60")

	b.step("overview", func(b browser) {
		b.open("/")
		b.see("#apis", "CRM "+markup)
		b.see("#apis", "sales-platform")
		b.see("#unlisted", "/rates")
	})

	b.step("filters live in the URL", func(b browser) {
		b.open("/calls?api=crm")
		b.press("[rel=next]")
		b.wait(`location.search.includes("api=crm") && document.querySelectorAll("tbody tr").length === 9`)
		b.keys("[name=q]", "leads\r")
		b.wait(`location.search === "?q=leads&api=crm" && document.querySelectorAll("tbody tr").length === 3`)
		b.open("/calls?since=teatime")
		b.see("#problem", "since")
	})

	b.step("an unsafe retry needs consent", func(b browser) {
		b.open("/calls/" + unsafe)
		b.see("#request", `"name": "`+markup+`"`)
		require.NotContains(b, run(b, chromedp.OuterHTML(chromedp.CSS("html"))), "hunter2")
		require.Contains(b, run(b, chromedp.TextContent(chromedp.CSS("#curl"))), vendor.URL+"/orders")
		b.press("[data-open=retry]")
		b.photograph("retry")
		b.keys("#retry [name=note]", "ticket 7\r")
		require.True(b, b.has("#retry[open] :invalid"))
		b.keys("#retry [name=allow_duplicate]", " ")
		b.press("#retry .primary")
		b.see("#state", "Success")
		b.see("main", "Retry 1")
		b.open("/audit?action=retry&target=" + unsafe)
		b.see("#audit", "ticket 7")
	})

	var bulk string
	b.step("pause, bulk retry, cancel and resume", func(b browser) {
		b.open("/apis/crm")
		b.see("main", "Agreed with the vendor.")
		b.press("[data-open=pause]")
		b.press("#pause .primary")
		b.see("main", "Retries were paused by")

		b.open("/calls?state=failed&q=leads")
		b.press("#bulk")
		b.see("#queued", "3")
		b.press("#start .primary")
		b.see("#state", "Running")
		bulk = strings.TrimPrefix(run(b, chromedp.Location()), b.base)

		clickhouse.WaitSQL(b, "SELECT count() FROM calls WHERE state = 'retrying'", "3")
		b.open("/calls?state=retrying")
		b.press("tbody a")
		b.press("[data-open=cancel]")
		b.press("#cancel .danger")
		b.see("#state", "Cancelled")

		b.open("/")
		b.press(".attention [data-open^=resume]")
		b.press("dialog[open] .primary")
		b.see("#notice", "lifted")
		b.open(bulk)
		b.see("#state", "Done")
		b.see("#delivered", "2")
		require.Len(b, vendor.Accepted(), 55+1+2)
	})

	b.step("override", func(b browser) {
		b.open("/apis/crm")
		b.press("[data-open=override]")
		b.keys("#override [value=open]", " ")
		b.photograph("override")
		b.press("#override .primary")
		b.see("main", "The breaker is forced open for another")
		b.see("#timeline", "forced")
	})

	b.step("every page keeps text as text, and fits a phone", func(b browser) {
		for name, path := range map[string]string{
			"overview": "/", "api": "/apis/crm", "calls": "/calls?q=o&status=2xx", "call": "/calls/" + unsafe, "bulks": "/bulk-retries", "bulk": bulk,
			"preview": "/bulk-retries/new?state=cancelled", "audit": "/audit", "agents": "/agents", "usage": "/usage?by=label:team,endpoint",
		} {
			b.open(path)
			require.True(b, b.has("footer") && !b.has("#problem, #planted"), name)
			if os.Getenv("OUTRIGGER_SCREENSHOTS") != "" {
				for _, theme := range []string{"dark", "light"} {
					run(b, chromedp.Evaluate[string](fmt.Sprintf("root.dataset.theme = %q", theme)))
					b.photograph(name + "-" + theme)
				}
			}
			run(b, chromedp.EmulateViewport(375, 700))
			require.True(b, run(b, chromedp.Evaluate[bool](`[root, ...all(".card")].every((el) => el.scrollWidth <= el.clientWidth)`)), name)
			b.photograph(name + "-phone")
			run(b, chromedp.EmulateViewport(1280, 800))
		}
		b.press("#theme")
		b.open("/")
		b.wait(`getComputedStyle(root).colorScheme === "dark"`)
	})

	b.step("a viewer gets no bodies and no buttons", func(b browser) {
		var viewer struct{ Token string }
		collector.Do(b, http.MethodPost, "/tokens", map[string]string{"name": "val", "role": "viewer"}).Decode(b, &viewer)
		b.press("[action='/logout'] button")
		b.wait(`location.pathname === "/login"`)
		b.keys("[name=token]", viewer.Token+"\r")
		b.see(".who", "val")
		b.open("/calls/" + unsafe)
		b.see("main", "need the operator role")
		require.False(b, b.has("[data-open], .body, #curl"))
		require.Equal(b, http.StatusForbidden, run(b, chromedp.Evaluate[int](`fetch("/apis/crm/pause", {method: "POST"}).then((r) => r.status)`, chromedp.EvalAwaitPromise)))
	})

	b.step("pages say when ClickHouse is down, and recover", func(b browser) {
		b.open("/")
		clickhouse.Kill()
		b.see("#stale", "ClickHouse is not answering")
		b.open("/")
		b.see("#problem", "ClickHouse is not answering")
		b.photograph("down")
		clickhouse.Restart()
		b.see("#apis", "sales-platform")
	})
}
