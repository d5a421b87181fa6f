package console

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

// morning is one stack, with an API and a vendor for each story.
type morning struct {
	vendors    map[string]*harness.Vendor
	clickhouse *harness.ClickHouse
	collector  *harness.Collector
	client     *http.Client
}

func TestTheMorningAfter(t *testing.T) {
	t.Parallel()
	m := morning{vendors: map[string]*harness.Vendor{}, clickhouse: harness.StartClickHouse(t)}
	text := "version: 1\ndefaults: {breaker: {failure_threshold: 1000, min_calls: 1000}, health: {interval: 0}}\napis:\n"
	for name, mode := range map[string]string{"groups": "manual", "tick": "fail_and_queue", "stop": "manual", "late": "manual", "newer": "fail_and_queue", "restart": "manual"} {
		m.vendors[name] = harness.NewVendor(t)
		text += fmt.Sprintf("  - {name: %s, match: [%q], retry: {mode: %s, backoff: {initial: 100ms, max: 200ms}}}\n", name, m.vendors[name].URL+"/*", mode)
	}
	m.collector = harness.StartCollector(t, harness.CollectorOptions{
		PolicyFile: harness.PolicyFile(t, text), Redis: harness.StartRedis(t).URL, ClickHouse: m.clickhouse.DSN,
	})
	m.client = harness.StartAgent(t, harness.AgentOptions{Collector: m.collector.GRPC}).Client(t)
	b := startBrowser(t, m.collector.API)
	b.open("/login#token=" + m.collector.Token)
	b.see("#undelivered", "No undelivered write")

	b.step("each group is dealt with, until none is left", m.groups)
	b.step("start sends what the preview said", m.tick)
	b.step("a stop says what is unsent", m.stop)
	b.step("a cancel that comes too late says so", m.lateCancel)
	b.step("a superseded call is sent once that is confirmed", m.superseded)
	b.step("a bulk retry outlives its collector", m.restart)
}

// write has the vendor answer n different writes with the status, and returns the id of the last once it is recorded.
func (m morning) write(b browser, api, method, path string, status, n int) (id string) {
	vendor := m.vendors[api]
	vendor.SetStatus(status)
	for range n {
		serial := fmt.Sprint(len(vendor.Requests()) + 100)
		id = harness.Send(b, m.client, method, vendor.URL+strings.ReplaceAll(path, "#", serial), "write "+serial).Header.Get("Outrigger-Call-Id")
	}
	vendor.SetStatus(http.StatusOK)
	m.clickhouse.WaitSQL(b, "SELECT count() FROM calls WHERE api = '"+api+"'", fmt.Sprint(len(vendor.Requests())))
	return id
}

func (m morning) post(b browser, path string) {
	require.Equal(b, http.StatusOK, m.collector.Do(b, http.MethodPost, path, nil).Status)
}

// hold has the vendor take so many requests at once, and keep the rest waiting until it is released.
func (m morning) hold(b browser, api string, taken int64) (release func()) {
	var seen atomic.Int64
	released := make(chan struct{})
	m.vendors[api].Handle(func(http.ResponseWriter, *http.Request) {
		if seen.Add(1) > taken {
			<-released
		}
	})
	release = sync.OnceFunc(func() { close(released) })
	b.Cleanup(release)
	return release
}

func (m morning) requireAppliedOnce(b browser, api string, writes int) {
	bodies := map[string]bool{}
	for _, request := range m.vendors[api].Accepted() {
		bodies[request.Body] = true
	}
	require.Len(b, m.vendors[api].Accepted(), writes)
	require.Len(b, bodies, writes)
}

func (m morning) groups(b browser) {
	m.write(b, "groups", http.MethodPost, "/2024-10/orders/#", http.StatusServiceUnavailable, 3)
	m.write(b, "groups", http.MethodPost, "/2024-10/orders/#/refunds", http.StatusUnprocessableEntity, 2)
	m.write(b, "groups", http.MethodGet, "/2024-10/orders/#", http.StatusServiceUnavailable, 1)
	b.see("#undelivered", "5 writes undelivered")
	b.photograph("overview-undelivered")
	harness.Eventually(b, "the metric", func() bool {
		return strings.Contains(harness.Send(b, nil, http.MethodGet, m.collector.API+"/metrics", "").Body, `outrigger_undelivered_calls{api="groups"} 5`)
	})
	b.press("#undelivered .primary")
	b.see(`[data-status="422"] .sample`, "Unprocessable Entity")
	b.see(`[data-status="422"] h2`, "/2024-10/orders/{id}/refunds")
	b.photograph("undelivered")

	b.press(`[data-status="422"] .dismiss`)
	b.see("h1", "Dismiss 2 matching calls")
	b.keys("#start [name=note]", "refunded by hand\r")
	b.see("#cancelled", "2")
	b.open("/audit?action=bulk_cancel")
	b.see("#audit", "refunded by hand")

	b.open("/undelivered")
	b.press(`[data-status="503"] .primary`)
	b.press("#start .primary")
	b.see("#delivered", "3")
	b.open("/")
	b.see("#undelivered", "No undelivered write")
	m.requireAppliedOnce(b, "groups", 3)
}

func (m morning) tick(b browser) {
	m.post(b, "/apis/tick/pause")
	unsafe := m.write(b, "tick", http.MethodPost, "/orders", http.StatusInternalServerError, 1)
	m.write(b, "tick", http.MethodPost, "/orders", http.StatusServiceUnavailable, 6)
	b.open("/bulk-retries/new?apj=tick")
	b.see("#problem", "apj")
	b.open("/bulk-retries/new?api=tick")
	b.wait(`document.querySelector("#queued").innerText.startsWith("0")`)

	m.vendors["tick"].SetStatus(http.StatusInternalServerError)
	m.post(b, "/apis/tick/resume")
	m.clickhouse.WaitSQL(b, "SELECT count() FROM calls WHERE api = 'tick' AND state = 'failed'", "7")
	m.vendors["tick"].SetStatus(http.StatusOK)
	b.keys("#start [name=allow_duplicate]", " ")
	b.wait(`document.querySelector("#queued").innerText.startsWith("1") && document.querySelector("#skipped").innerText.startsWith("0")`)
	b.photograph("preview-ticked")
	preview := run(b, chromedp.Evaluate[string](`document.querySelector("[name=preview]").value`))
	b.press("#start .primary")
	b.see("#state", "Done")
	require.Contains(b, m.collector.Do(b, http.MethodPost, "/bulk-retries", map[string]string{"preview": preview}).Body, `"state":"done"`)
	b.open("/calls/" + unsafe)
	b.see("main", "This call was delivered, status 200")
	m.requireAppliedOnce(b, "tick", 1)
}

func (m morning) stop(b browser) {
	m.write(b, "stop", http.MethodPost, "/orders", http.StatusServiceUnavailable, 40)
	release := m.hold(b, "stop", 1)
	b.open("/bulk-retries/new?api=stop")
	b.press("#start .primary")
	harness.Eventually(b, "a delivery", func() bool { return len(m.vendors["stop"].Accepted()) > 0 })
	b.press("#stop button")
	b.see("#stopped", "Stopped by local")
	release()
	b.wait(`!document.querySelector("#waiting")`)

	sent := len(m.vendors["stop"].Accepted())
	require.Less(b, sent, 40)
	b.see("#progress", fmt.Sprintf("%d of 40 finished", sent))
	b.see("#stopped", fmt.Sprintf("with %d unsent. None of them will be retried automatically.", 40-sent))
	b.photograph("stopped")
	b.press("#stopped > a")
	b.press("#start .primary")
	b.see("#state", "Done")
	m.requireAppliedOnce(b, "stop", 40)
}

func (m morning) lateCancel(b browser) {
	id := m.write(b, "late", http.MethodPost, "/orders", http.StatusServiceUnavailable, 1)
	release := m.hold(b, "late", 0)
	b.open("/calls/" + id)
	b.press("[data-open=retry]")
	b.press("#retry .primary")
	b.see("#state", "Retrying")
	harness.Eventually(b, "the retry to reach the vendor", func() bool { return len(m.vendors["late"].Requests()) == 2 })
	b.press("[data-open=cancel]")
	b.press("#cancel .danger")
	b.see("main", "The cancel may be too late")
	release()
	b.see("#state", "Success")
	b.see("main", "Too late: an attempt that was already on its way delivered the call")
	b.open("/audit?action=retry&target=" + id)
	b.see("#audit .badge", "Delivered")
	m.requireAppliedOnce(b, "late", 1)
}

func (m morning) superseded(b browser) {
	m.post(b, "/apis/newer/pause")
	older := m.write(b, "newer", http.MethodPut, "/contacts/1", http.StatusServiceUnavailable, 1)
	m.write(b, "newer", http.MethodPut, "/contacts/1", http.StatusOK, 1)
	b.open("/calls/" + older)
	b.press("[data-open=retry]")
	b.see("#retry", "overwrite the newer data")
	b.keys("#retry [name=allow_overwrite]", " ")
	b.press("#retry .primary")
	b.see("main", "What people did")
	m.post(b, "/apis/newer/resume")
	b.see("#state", "Success")
	m.requireAppliedOnce(b, "newer", 2)
}

func (m morning) restart(b browser) {
	m.write(b, "restart", http.MethodPost, "/orders", http.StatusServiceUnavailable, 30)
	b.open("/bulk-retries/new?api=restart")
	release := m.hold(b, "restart", 1)
	b.press("#start .primary")
	b.see("#state", "Running")
	harness.Eventually(b, "a retry to be on its way", func() bool { return len(m.vendors["restart"].Requests()) > 31 })
	// A call that was claimed and not yet handed to the agent would be in doubt after the crash, and need a person.
	m.post(b, "/apis/restart/pause")
	harness.Eventually(b, "each claimed call to reach the vendor", func() bool {
		claimed, _ := m.clickhouse.TrySQL("SELECT countIf(kind = 'claim') - countIf(kind = 'release') FROM facts WHERE id IN (SELECT id FROM calls WHERE api = 'restart')")
		return claimed == fmt.Sprint(len(m.vendors["restart"].Requests())-30)
	})
	m.collector.Restart()
	m.post(b, "/apis/restart/resume")
	release()
	b.see("#state", "Done")
	b.see("#delivered", "30")
	m.requireAppliedOnce(b, "restart", 30)
}
