package suggest

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/policy"
)

func parse(t *testing.T, text string) *policy.Policy {
	t.Helper()
	p, err := policy.Parse("policy.yaml", []byte(text), nil)
	require.NoError(t, err, text)
	require.Empty(t, p.Warnings(), text)
	return p
}

func route(method, address string, calls int64) model.Route {
	r := model.Route{Queue: model.Queue{API: "recorded", Workload: "shop"}, Method: method, URL: address, Calls: calls}
	if parts := strings.SplitN(address, "/", 4); len(parts) == 4 {
		r.Endpoint, r.Answered, r.Slowest = strings.ReplaceAll("/"+parts[3], "/7", "/{id}"), calls, time.Second
	}
	return r
}

func tunnels(addresses ...string) (survey model.Survey) {
	for _, address := range addresses {
		survey.Routes = append(survey.Routes, route(http.MethodConnect, "tcp://"+address, 3))
	}
	return survey
}

// withPayloads suggests for 30 POSTs to the listed API crm.
func withPayloads(t *testing.T, keys string, payload func(i int) model.Payload) string {
	r := route(http.MethodPost, "https://crm.test/leads", 30)
	var payloads []model.Payload
	for i := range 30 {
		p := payload(i)
		p.ID, p.Method = uuid.New(), http.MethodPost
		r.Some, payloads = append(r.Some, p.ID), append(payloads, p)
	}
	plan := New(parse(t, "apis: [{name: crm, match: crm.test, "+keys+"}]"), model.Survey{Routes: []model.Route{r}})
	require.Equal(t, r.Some, plan.Sample())
	return plan.Write(payloads).Entries[0].YAML
}

func TestTunnelsGiveHostsPresetsAndAccountsAndNoMore(t *testing.T) {
	document := New(policy.Empty(), tunnels("api.stripe.com:443", "files.stripe.com:443", "hooks.slack.com:443", "acme.zendesk.com:443", "bolt.zendesk.com:443",
		"core.zendesk.com:443", "api.zendesk.com:443", "a.co.uk:443", "b.co.uk:443", "c.co.uk:443", "a.svc.local:443", "b.svc.local:443", "c.svc.local:443")).Write(nil).Document("")
	p := parse(t, document)
	require.Len(t, p.APIs, 10, document)
	require.Equal(t, policy.Preset("stripe"), p.API("stripe").Preset)
	require.Len(t, p.API("stripe").Match, 2)
	require.Equal(t, []policy.Selector{"host"}, p.API("zendesk.com").PartitionBy)
	require.Len(t, p.API("zendesk.com").Match, 3)
	for _, said := range []string{"adds Idempotency-Key", "limits each account to 1 a second", "not known yet"} {
		require.Contains(t, document, said)
	}
	require.NotContains(t, document, "timeout:")
}

func TestNoPresetQueues(t *testing.T) {
	for _, preset := range policy.Presets() {
		api := preset.API()
		require.Equal(t, policy.Manual, api.Retry.Mode, preset)
		for _, e := range api.Endpoints {
			require.True(t, e.Retry == nil || e.Retry.Mode == policy.Manual, preset)
		}
	}
}

func TestListingKeepsWhatUnlistedHostsHad(t *testing.T) {
	const head = "defaults: {record: {redact: [kept]}}\nunlisted: {timeout: 7s, proxy: 'http://u:hunter2@proxy.test', record: {redact: ['a$${b}'], redact_path: true}}\napis:\n"
	entry := New(parse(t, head), tunnels("a.test:443")).Write(nil).Entries[0].YAML
	api := parse(t, head+entry).APIs[0]
	require.Equal(t, []string{"a${b}", "kept"}, api.Record.Redact)
	require.True(t, api.Record.RedactPath)
	require.Equal(t, 7*time.Second, api.Timeout)
	require.Contains(t, entry, "unlisted.proxy")
	require.NotContains(t, entry, "hunter2")
}

func TestDefaultsAreFollowedWhileNoAPIShowsThem(t *testing.T) {
	source := policy.Fixed(parse(t, "version: 1"))
	source.Set(parse(t, "defaults: {retry: {mode: accept_and_queue}}"))
	require.Contains(t, New(source.Current(), tunnels("a.test:443")).Write(nil).Entries[0].YAML, "your defaults say accept_and_queue")
}

func TestEndpointsNameTheirCallsAndHoldNoValues(t *testing.T) {
	var survey model.Survey
	for _, path := range []string{"/orders/7", "/orders/7/items", "/orders/search", "/hook/QxZrTkLpWvNbHdJs", "/users/ann", "/users/bob", "/users/cyd", "/users/dee"} {
		survey.Routes = append(survey.Routes, route(http.MethodGet, "http://a.test"+path, 5))
	}
	survey.Routes[0].Slowest = 9 * time.Second
	document := New(policy.Empty(), survey).Write(nil).Document("")
	api := parse(t, document).APIs[0]
	require.Equal(t, 30*time.Second, api.Timeout)
	for path, want := range map[string]string{
		"/orders/8": "get-orders-id", "/orders/8/items": "get-orders-id-items", "/orders/search": "get-orders-search", "/users/eve": "get-users-id", "/hook/x": "get-hook-id",
	} {
		require.Equal(t, want, api.EndpointOf(http.MethodGet, &url.URL{Path: path}, nil, nil), document)
	}
	require.NotRegexp(t, "QxZr|bob", document)
}

func TestPayloadsGiveNamesAndNeverValues(t *testing.T) {
	entry := withPayloads(t, "record: {redact: [old_one], keep: [blob]}", func(i int) model.Payload {
		key := fmt.Sprintf("k9Xq2Lm7Pz4Rt8Vb3Nw%d", i)
		return model.Payload{
			URL:            "https://crm.test/leads?page=2&grant=" + key,
			RequestHeaders: fmt.Sprintf("Idempotency-Key: %s\nX-Tenant-Id: tenant%d\nX-Request-Id: %[1]s\nX-Shop-Locale: l%[2]d\nX-Acme-Seal: %[1]s\nAuthorization: [REDACTED]\n", key, i%3),
			RequestBody:    fmt.Sprintf(`{"lead": {"dateOfBirth": "1990-01-02", "order_id": %q, "old_one": %[1]q, "blob": %[1]q, %[1]q: %[1]q, "a\n#${X}": %[1]q, "note": "plain words here, and more of them", "cut`, key),
			ResponseBody:   "<r><ns:Voucher a='b'>" + key + "</ns:Voucher></r>",
		}
	})
	api := parse(t, "apis:\n  - name: crm\n    match: crm.test\n"+entry).APIs[0]
	require.ElementsMatch(t, []string{"old_one", "dateOfBirth", "grant", "X-Acme-Seal", "Voucher"}, api.Record.Redact, entry)
	require.Equal(t, "Idempotency-Key", api.Retry.Idempotency.Header)
	require.Equal(t, []policy.Selector{"header:X-Tenant-Id"}, api.PartitionBy)
	require.Equal(t, policy.Manual, api.Retry.Mode)
	require.NotRegexp(t, `k9Xq|tenant\d|1990`, entry)
	for line := range strings.Lines(entry) {
		require.True(t, strings.Contains(line, "  # ") || strings.HasSuffix(line, ":\n"), "no evidence: %s", line)
	}
}

func TestAKeyThatNeverChangesAndALoneAccountAreNotSuggested(t *testing.T) {
	entry := withPayloads(t, "", func(int) model.Payload {
		return model.Payload{RequestHeaders: "Idempotency-Key: same\nX-Account: one\n"}
	})
	require.Contains(t, entry, "cannot tell them apart")
	require.NotRegexp(t, "header:|partition_by", entry)
}

func TestHostileTextStaysText(t *testing.T) {
	survey := tunnels("*.example.com:443", "a${HOME}.test:443", "a'b.test:443", "zero.test:0", "fine.test:443")
	survey.Routes[4].Workload = "a\nbypass: [x]\r\u2028\u0085\x1b[2J\xff"
	survey.Unread = []string{"x\nalerts: 7"}
	document := New(policy.Empty(), survey).Write(nil).Document("a\nb: c")
	p := parse(t, document)
	require.Len(t, p.APIs, 1, document)
	require.Empty(t, p.Bypass)
	require.Regexp(t, `^[ -~\n]*$`, document)
	require.Contains(t, document, "no pattern can name")
}
