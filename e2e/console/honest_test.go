package console

import (
	"crypto/rand"
	"net/http"
	"strings"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

func (s *shift) periodAndLight(b browser) {
	b.open("/apis/mail")
	require.True(b, b.has(`a[href="/bulk-retries/new?api=mail"]`), "the default period leaves nothing out")
	b.open("/")
	b.press(`.segments a[href="?since=24h"]`)
	b.see(".tiles", "the last 24h")
	b.press(`#apis a[href^="/apis/mail"]`)
	b.see("h1", "mail")
	b.see(".segments [aria-current]", "24h")
	require.True(b, b.has(`a[href="/bulk-retries/new?api=mail&since=24h"]`))

	b.see(".tiles dd", "6")
	b.wait(`(getSelection().selectAllChildren(document.querySelector("h1")), byId("live").dataset.state === "held")`)
	b.see("#held", "Not updating while text is selected")
	b.photograph("held")
	s.post(b, s.mail, 1)
	b.wait(`(getSelection().empty(), byId("live").dataset.state === "live")`)
	b.see(".tiles dd", "7")
}

func (s *shift) refusedForms(b browser) {
	b.open("/apis/mail?since=24h")
	b.press("[data-open=override]")
	b.keys("#override [value=open]", " ")
	b.keys("#override [name=for]", "x")
	b.keys("#override [name=note]", "ticket 9\r")
	b.refused("#override", "Nothing was done. Check “for”")
	require.Equal(b, "ticket 9", b.value("#override [name=note]"))
	b.photograph("refused")

	s.clickhouse.SQL(b, "INSERT INTO sessions (hash, name, role, token_hash, expires_at) SELECT hash, name, role, token_hash, now() - 1 FROM sessions")
	b.see("#stale", "Your session has ended")
	b.keys("#override [value=auto]", " ")
	b.press("#override .primary")
	b.refused("#override", "Nothing was done, because your session has ended")
	require.Equal(b, "ticket 9", b.value("#override [name=note]"))
	require.Equal(b, "0", s.clickhouse.SQL(b, "SELECT count() FROM audit WHERE action = 'breaker_override'"))

	// As another tab would.
	run(b, chromedp.Evaluate[int](`fetch("/login", {method: "POST", body: new URLSearchParams({token: "`+s.collector.Token+`"})}).then((r) => r.status)`, chromedp.EvalAwaitPromise))
	b.press("#override .primary")
	b.see("#notice", "Nothing changed: the breaker had no override")
	b.see(".segments [aria-current]", "24h")

	run(b, chromedp.Evaluate[int](`fetch("/logout", {method: "POST"}).then((r) => r.status)`, chromedp.EvalAwaitPromise))
	b.see(".login", "Your session has ended")
	b.keys("[name=token]", s.collector.Token+"\r")
	b.see("h1", "mail")
}

func (s *shift) ownFaults(b browser) {
	b.open("/")
	s.redis.Kill()
	b.see("#warnings", "Redis is not answering")
	b.see("#overview", "may be out of date")
	s.redis.Restart()
	b.wait(`!byId("warnings").innerText.includes("Redis")`)

	b.open("/apis/sales")
	b.press("[data-open=pause]")
	s.clickhouse.Kill()
	b.keys("#pause [name=note]", "hold on\r")
	b.refused("#pause", "Nothing was done. ClickHouse")
	b.see("#live", "Not live")
	// With nowhere to ship them, these overfill the agent's spool.
	harness.Eventually(b, "the agent to drop records", func() bool {
		for range 20 {
			var noise strings.Builder
			for noise.Len() < 30_000 {
				noise.WriteString(rand.Text() + " ")
			}
			harness.Send(b, s.client, http.MethodPost, s.mail.URL+"/bulky", noise.String(), "Content-Type", "text/plain")
		}
		var status struct{ Dropping []struct{ Workload string } }
		s.collector.Get(b, "/status", &status)
		return len(status.Dropping) > 0
	})
	s.clickhouse.Restart()
	b.see("#warnings", "Agents have dropped records")
	b.press("#pause .primary")
	b.see("#trouble", "hold on")

	s.crm.SetStatus(http.StatusServiceUnavailable)
	s.post(b, s.crm, 1)
	s.crm.SetStatus(http.StatusOK)
	b.open("/")
	card(b, "sales", "1 call")
	b.open("/agents")
	b.see("#agents", "Has dropped records")
	s.agent.Freeze()
	b.wait(`/Not reporting|No agent is connected/.test(byId("agents").innerText)`)
	s.agent.Kill()
	s.collector.Do(b, http.MethodPost, "/apis/sales/resume", nil)
	b.open("/")
	b.see("#overview", "No agent is reporting")
	card(b, "sales", "No agent of local is connected")
	b.see("#warnings", "Agents have dropped records")
	b.photograph("no-agent")
	s.agent.Restart()
	harness.Eventually(b, "the waiting call to reach the vendor", func() bool { return len(s.crm.Accepted()) == 3 })
}
