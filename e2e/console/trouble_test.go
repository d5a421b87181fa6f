package console

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

// Each API has a vendor of its own. The last entry is the one that gets renamed.
const troublePolicy = `
version: 1
defaults:
  breaker: {mode: disabled}
  health: {interval: 0}
  retry: {mode: fail_and_queue}
apis:
  - {name: ledger, owner: finance, match: ["%s/*"], retry: {mode: manual}, health: {interval: 1s, unhealthy_after: 2, healthy_after: 1}}
  - {name: mail, owner: growth, match: ["%s/*"]}
  - {name: %s, owner: sales, match: ["%s/*"]}
`

// shift is an operator at a console, with everything behind it.
type shift struct {
	ledger, mail, crm *harness.Vendor
	policyFile        string
	clickhouse        *harness.ClickHouse
	redis             *testenv.RedisServer
	collector         *harness.Collector
	agent             *harness.Agent
	client            *http.Client
	orders            int
}

func (s *shift) policy(name, address string) string {
	return fmt.Sprintf(troublePolicy, s.ledger.URL, s.mail.URL, name, address)
}

// post makes n writes, each with an order of its own.
func (s *shift) post(b browser, vendor *harness.Vendor, n int) {
	for range n {
		s.orders++
		harness.Send(b, s.client, http.MethodPost, vendor.URL+"/orders", `{"order":"order-`+strconv.Itoa(s.orders)+`"}`, "Content-Type", "application/json")
	}
}

func (s *shift) cli(b browser, args ...string) harness.Result {
	return harness.Run(b, []string{"OUTRIGGER_URL=" + s.collector.API, "OUTRIGGER_TOKEN=" + s.collector.Token}, append([]string{harness.Bin(b, "outrigger")}, args...)...)
}

// card waits for an API's card on the overview to say each text.
func card(b browser, api string, texts ...string) {
	b.Helper()
	for _, text := range texts {
		b.see("#attention-"+api, text)
	}
}

func TestNoFalseComfort(t *testing.T) {
	t.Parallel()
	s := &shift{ledger: harness.NewVendor(t), mail: harness.NewVendor(t), crm: harness.NewVendor(t)}
	s.clickhouse, s.redis, s.policyFile = harness.StartClickHouse(t), harness.StartRedis(t), harness.PolicyFile(t, s.policy("crm", s.crm.URL))
	s.collector = harness.StartCollector(t, harness.CollectorOptions{PolicyFile: s.policyFile, Redis: s.redis.URL, ClickHouse: s.clickhouse.DSN})
	s.agent = harness.StartAgent(t, harness.AgentOptions{Collector: s.collector.GRPC, Args: []string{"--spool-size", "1MiB"}})
	s.client = s.agent.Client(t)
	b := startBrowser(t, s.collector.API)
	b.signIn(s.collector.Token)

	b.step("failing calls get a card, whose cause stays current", s.failing)
	b.step("an exact search retries one order", s.exactSearch)
	b.step("a pause shows its note, and a stranded backlog has a way out", s.pauseAndRename)
	b.step("the period and the Live light", s.periodAndLight)
	b.step("a refused form keeps what was typed", s.refusedForms)
	b.step("stores and agents that fail", s.ownFaults)
}

func (s *shift) failing(b browser) {
	b.see("#overview", "No API is down.")
	s.ledger.SetStatus(http.StatusServiceUnavailable)
	s.mail.SetStatus(http.StatusUnauthorized)
	s.post(b, s.ledger, 12)
	s.post(b, s.mail, 4)
	card(b, "mail", "mail is failing", "401 Unauthorized")
	card(b, "ledger", "ledger is down", "status 503", "each needs a person")
	b.see("#overview", "2 of 3 APIs are down or failing")
	b.see(".tiles", "16 calls: 12 by the API, 0 failed fast, 4 refused")
	require.NotContains(b, run(b, chromedp.Text(chromedp.CSS("#attention-ledger"))), "Waiting")
	b.photograph("failing")
	b.open("/undelivered?api=mail")
	b.see(`[data-status="401"] .primary`, "Retry")
	b.open("/")

	s.ledger.SetStatus(http.StatusBadGateway)
	s.mail.SetStatus(http.StatusServiceUnavailable)
	harness.Send(b, s.client, http.MethodGet, s.mail.URL+"/lists", "")
	card(b, "mail", "503 Service Unavailable")
	card(b, "ledger", "status 502")
	status := s.cli(b, "status", "--check")
	require.Contains(b, status.Stderr, "mail is failing")
	require.Contains(b, status.Stdout, "503 Service Unavailable")

	s.ledger.SetStatus(http.StatusOK)
	s.mail.SetStatus(http.StatusOK)
	s.post(b, s.mail, 1)
	b.wait(`!document.querySelector("#attention-mail, #attention-ledger")`)
}

func (s *shift) exactSearch(b browser) {
	b.open("/calls?api=+LEDGER&state=Failed&q=order-1")
	b.wait(`document.querySelectorAll("tbody mark").length === 4`)
	b.photograph("search")
	b.keys("[name=exact]", " ")
	b.press("form.filters .primary")
	b.wait(`document.querySelectorAll("tbody tr").length === 1`)
	b.see("tbody .match", `{"order":"order-1"}`)
	search := strings.TrimPrefix(run(b, chromedp.Location()), b.base)
	b.press("tbody a")
	b.see(".verdict", "the API answered 503 Service Unavailable")
	b.see(".verdict", "the write was not applied")
	b.photograph("why")
	address := run(b, chromedp.Location())
	require.Contains(b, s.cli(b, "calls", address[len(address)-12:]).Stdout, "the API answered 503")
	listed := s.cli(b, "calls", "--api", "Ledger", "-q", "order-1", "--exact").Stdout
	require.Equal(b, 1, strings.Count(listed, "«order-1»"), listed)

	b.open(strings.Replace(search, "+LEDGER", "ledger", 1))
	b.press("#bulk")
	b.press("#start .primary")
	b.see("#state", "Done")
	require.Len(b, s.ledger.Accepted(), 1)
	require.JSONEq(b, `{"order":"order-1"}`, s.ledger.Accepted()[0].Body)

	b.open("/calls?api=legder")
	b.see("#problem", "Those in use include crm, ledger, mail")
	b.open("/calls?stat=failed")
	b.see("#problem", `"stat" is not one of`)
}

func (s *shift) pauseAndRename(b browser) {
	b.open("/apis/crm")
	b.press("[data-open=pause]")
	b.keys("#pause [name=note]", "do not resume\r")
	b.see("#notice", "Retries are paused")
	s.crm.SetStatus(http.StatusServiceUnavailable)
	s.post(b, s.crm, 2)
	s.crm.SetStatus(http.StatusOK)
	b.open("/")
	card(b, "crm", "paused by", "UTC: “do not resume”", "2 calls")

	harness.WriteFile(b, s.policyFile, s.policy("sales", s.crm.URL+"/v2"))
	card(b, "crm", "has left the policy", "2 calls")
	b.see("#apis", "No longer in the policy")
	b.photograph("stranded")
	require.Contains(b, s.cli(b, "status").Stdout, "with the note “do not resume”")
	b.press("#attention-crm a.button")
	b.see("#rescue", s.crm.URL+"/*")
	b.photograph("rescue")

	harness.WriteFile(b, s.policyFile, s.policy("sales", s.crm.URL))
	b.open("/")
	card(b, "sales", "do not resume", "2 calls")
	b.press("#attention-sales [data-open]")
	b.see("dialog[open]", "do not resume")
	b.photograph("resume")
	require.Empty(b, s.crm.Accepted())
	b.keys("dialog[open] [name=note]", "agreed with Ada\r")
	b.see("#timeline", "do not resume")
	b.see("#timeline", "agreed with Ada")
	harness.Eventually(b, "the backlog to reach the vendor", func() bool { return len(s.crm.Accepted()) == 2 })
	b.photograph("timeline")
}
