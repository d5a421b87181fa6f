package rename_test

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

const head = `
version: 1
alerts: [{type: webhook, url: "HOOK/sales", owners: [sales], events: [maxed_out]}]
defaults:
  owner: sales
  breaker: {mode: disabled}
  health: {interval: 0}
  retry: {mode: fail_and_queue, backoff: {initial: 200ms, max: 200ms}, max_retries: 10000}
apis:
`

type site struct {
	t            *testing.T
	db           *harness.ClickHouse
	collector    *harness.Collector
	client       *http.Client
	vendor, hook *harness.Vendor
	policyFile   string
}

// newSite has a vendor that is down.
func newSite(t *testing.T, apis string) *site {
	s := &site{t: t, db: harness.StartClickHouse(t), vendor: harness.NewVendor(t), hook: harness.NewVendor(t)}
	s.vendor.SetStatus(http.StatusServiceUnavailable)
	s.policyFile = harness.PolicyFile(t, s.policy(apis))
	s.collector = harness.StartCollector(t, harness.CollectorOptions{PolicyFile: s.policyFile, Redis: harness.StartRedis(t).URL, ClickHouse: s.db.DSN})
	s.client = harness.StartAgent(t, harness.AgentOptions{Collector: s.collector.GRPC}).Client(t)
	return s
}

func (s *site) policy(apis string) string {
	return strings.NewReplacer("HOOK", s.hook.URL, "VENDOR", s.vendor.URL).Replace(head + apis)
}

func (s *site) list(apis string) { harness.WriteFile(s.t, s.policyFile, s.policy(apis)) }

// call returns its id once it is recorded.
func (s *site) call(path string, headers ...string) string {
	id := harness.Send(s.t, s.client, http.MethodPost, s.vendor.URL+path, "{}", headers...).Header.Get("Outrigger-Call-Id")
	s.db.WaitSQL(s.t, "SELECT count() FROM calls WHERE id = '"+id+"'", "1")
	return id
}

func (s *site) post(path string, body map[string]string) harness.Response {
	return s.collector.Do(s.t, http.MethodPost, path, body)
}

func (s *site) get(path string) string { return s.collector.Do(s.t, http.MethodGet, path, nil).Body }

func (s *site) waitFor(path, text string, times int) {
	s.t.Helper()
	harness.Eventually(s.t, path+" to show "+text, func() bool { return strings.Count(s.get(path), text) == times })
}

func (s *site) waitForAlert(event, text string) {
	s.t.Helper()
	harness.Eventually(s.t, "the alert "+event, func() bool {
		return slices.ContainsFunc(s.hook.Requests(), func(r harness.Request) bool {
			return strings.Contains(r.Body, `"event":"`+event+`"`) && strings.Contains(r.Body, text)
		})
	})
}

var none = map[string]string{}

func TestCallsFollowARenameAndKeepTheirPause(t *testing.T) {
	t.Parallel()
	s := newSite(t, "- {name: crm, match: ['VENDOR/*'], record: {redact_path: true}}")
	for i := range 3 {
		s.call("/orders/" + strconv.Itoa(i))
	}
	byHand := s.call("/orders/by-hand", "Outrigger-Retry", "none")
	s.call("/orders/in-bulk", "Outrigger-Retry", "none")
	require.Equal(t, http.StatusOK, s.post("/apis/crm/pause", none).Status)

	s.list("- {name: orders, match: ['VENDOR/orders/*']}")
	s.waitFor("/calls?api=orders&state=retrying&reason=paused", `"api":"orders"`, 3)
	s.waitFor("/calls?api=orders", `"api":"orders"`, 3)
	s.waitFor("/calls?api=crm&state=retrying", `"id"`, 0)
	s.waitFor("/apis/orders", `"backlog":3`, 1)

	s.vendor.SetStatus(http.StatusOK)
	require.Equal(t, http.StatusOK, s.post("/apis/orders/resume", none).Status)
	require.Equal(t, http.StatusOK, s.post("/calls/"+byHand+"/retry", none).Status)
	s.db.WaitSQL(t, "SELECT countIf(state = 'success') FROM calls", "4")
	bulk := s.post("/bulk-retries", map[string]string{"api": "crm"})
	require.Less(t, bulk.Status, 300, bulk.Body)
	s.db.WaitSQL(t, "SELECT countIf(state = 'success') FROM calls", "5")
	require.Len(t, s.vendor.Accepted(), 5)
	require.Equal(t, "orders", s.db.SQL(t, "SELECT DISTINCT api FROM attempts WHERE outcome = 'delivered'"))
	require.Empty(t, s.hook.Requests())
}

func TestCallsThatNothingMatchesWaitAndTheirOwnerIsTold(t *testing.T) {
	t.Parallel()
	const both = "- {name: crm, match: ['VENDOR/crm/*']}\n- {name: mail, match: ['VENDOR/mail/*']}"
	s := newSite(t, both)
	removed, narrowed, ended := s.call("/crm/1"), s.call("/mail/1"), s.call("/crm/2", "Outrigger-Retry", "none")

	s.list("- {name: mail, match: ['VENDOR/mail/v2/*']}")
	s.waitForAlert("unmatched", "crm – 1 call")
	s.waitForAlert("unmatched", "mail – 1 call")
	s.vendor.SetStatus(http.StatusOK)
	for _, id := range []string{removed, narrowed, ended} {
		s.waitFor("/calls/"+id, "Its request is kept", 1)
		require.Contains(t, s.post("/calls/"+id+"/retry", none).Body, "no API in the policy matches")
	}
	require.Empty(t, s.vendor.Accepted())

	s.vendor.Handle(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/mail/1" {
			w.WriteHeader(http.StatusUnprocessableEntity)
		}
	})
	s.list(both)
	s.waitForAlert("undelivered", "mail – 1 call")
	s.db.WaitSQL(t, "SELECT state FROM calls WHERE id = '"+removed+"'", "success")
}

func TestWhatAPersonHeldStaysHeldUnderAnotherEntry(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
- {name: merged, match: ['VENDOR/merged/*']}
- {name: heir, match: ['VENDOR/heir/*']}
- {name: forced, match: ['VENDOR/forced/*']}
- {name: split, match: ['VENDOR/split/*']}`)
	for _, path := range []string{"/merged/1", "/forced/1", "/split/kept/1", "/split/moved/1", "/split/dropped/1"} {
		s.call(path)
	}
	for _, act := range []string{"merged/pause", "split/pause", "heir/pause", "heir/resume"} {
		require.Equal(t, http.StatusOK, s.post("/apis/"+act, none).Status)
	}
	require.Equal(t, http.StatusOK, s.post("/apis/forced/breaker", map[string]string{"state": "open"}).Status)

	s.list(`
- {name: heir, match: ['VENDOR/heir/*', 'VENDOR/merged/*']}
- {name: renamed, match: ['VENDOR/forced/*']}
- {name: split, match: ['VENDOR/split/kept/*']}
- {name: offshoot, match: ['VENDOR/split/moved/*']}`)
	for _, api := range []string{"heir", "renamed", "offshoot"} {
		s.waitFor("/calls?state=retrying&reason=paused&api="+api, `"api":"`+api+`"`, 1)
	}
	s.waitForAlert("unmatched", "split – 1 call")
	require.Contains(t, s.get("/apis/renamed"), "whose breaker was held open")

	s.vendor.SetStatus(http.StatusOK)
	require.Equal(t, http.StatusOK, s.post("/apis/heir/resume", none).Status)
	s.db.WaitSQL(t, "SELECT groupArray(path(url)) FROM calls WHERE state = 'success'", "['/merged/1']")
}
