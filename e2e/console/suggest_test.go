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

// TestFromNoPolicyToACheckedChange is a newcomer's way: call, paste what is suggested, call, ask again, and try a change.
func TestFromNoPolicyToACheckedChange(t *testing.T) {
	t.Parallel()
	secure, plain, bystander := harness.NewLocalhostVendor(t), harness.NewVendor(t), harness.NewVendor(t)
	head := fmt.Sprintf("version: 1\ndefaults:\n  tls: {ca_file: %q}\n  retry: {mode: fail_and_queue, backoff: {initial: 1h}}\napis:\n", secure.CAFile)
	s := harness.Up(t, head)
	const key = "k9Xq2Lm7Pz4Rt8Vb3Nw6"
	sent := 0
	post := func(client *http.Client, url string) harness.Response {
		sent++
		return harness.Send(t, client, http.MethodPost, url, fmt.Sprintf(`{"n": %d, "dob": "1990-01-02", "voucher": "%s%[1]d"}`, sent, key),
			"Idempotency-Key", fmt.Sprint("key-", sent), "X-Tenant-Id", fmt.Sprint("tenant-", sent%3))
	}
	run := func(code int, args ...string) string {
		t.Helper()
		result := s.CLI(t, args...)
		require.Equal(t, code, result.Code, result.Stdout+result.Stderr)
		t.Log(result.Stdout)
		return result.Stdout
	}
	apply := func(text string) {
		file := harness.PolicyFile(t, text)
		_, version, _ := strings.Cut(run(0, "check", file), "(version ")
		harness.WriteFile(t, s.PolicyFile, text)
		harness.Eventually(t, "the agent to have the policy", func() bool { return strings.Contains(s.Do(t, http.MethodGet, "/agents", nil).Body, version[:12]) })
	}

	tunnelled := s.Client(t, 0)
	roots, err := os.ReadFile(secure.CAFile)
	require.NoError(t, err)
	tunnelled.Transport.(*http.Transport).TLSClientConfig.RootCAs.AppendCertsFromPEM(roots)
	post(tunnelled, secure.URL+"/orders/1")
	tunnelled.CloseIdleConnections()
	for range 3 {
		post(s.Client(t, 0), plain.URL+"/a%0Ab:%20%23/%24%7BHOME%7D/%3Cimg%20id=planted%3E/leads")
	}
	s.WaitSQL(t, "SELECT sum(calls) FROM api_minutes", "4")

	printed := run(0, "suggest")
	require.Contains(t, printed, "not known yet")
	require.Contains(t, printed, "your defaults say fail_and_queue")
	run(0, "check", harness.PolicyFile(t, printed))
	_, entries, _ := strings.Cut(printed, "\napis:\n")

	b := startBrowser(t, s.API)
	b.signIn(s.Token)
	b.step("the page has the same entries", func(b browser) {
		b.open("/")
		b.press("#unlisted a.button")
		b.see("#new", plain.URL+"/*")
		b.open("/suggest")
		b.photograph("suggest")
		require.Equal(b, entries, chromeText(b, "#all-new"))
		require.False(b, b.has("#planted"))
		// The word shows only briefly.
		b.wait(`(d => (new MutationObserver(() => window.copied ||= d.textContent.includes("Copied"))
			.observe(d, {subtree: true, childList: true}), true))(document.querySelector("#new"))`)
		b.press("[data-copy=all-new]")
		b.wait("window.copied")
	})

	require.Contains(t, run(0, "check", harness.PolicyFile(t, head+entries), "--against"), "3 calls would be listed")
	apply(head + entries)
	require.JSONEq(t, `{"items": [], "next": ""}`, s.Do(t, http.MethodGet, "/unlisted", nil).Body)
	require.NotContains(t, run(0, "status"), "(unlisted)")
	client := s.Client(t, 0)
	for i := range 20 {
		post(client, fmt.Sprint(secure.URL, "/orders/", i))
	}
	post(client, bystander.URL+"/other")
	plain.SetStatus(http.StatusServiceUnavailable)
	require.Equal(t, "none", post(client, plain.URL+"/leads").Header.Get("Outrigger-Retry"), "nothing is queued unasked")
	s.WaitSQL(t, "SELECT count(), countIf(NOT unlisted AND method = 'POST') FROM calls", "26\t21")

	_, additions, _ := strings.Cut(run(0, "suggest"), "x-additions:")
	for _, want := range []string{`"/orders/*"`, `header: "Idempotency-Key"`, `"header:X-Tenant-Id"`, "timeout: ", `- "dob"`, `- "voucher"`} {
		require.Contains(t, additions, want)
	}
	require.NotRegexp(t, key+`|1990|tenant-\d|key-\d`, additions)
	b.step("and the additions", func(b browser) {
		b.open("/suggest")
		b.see("#additions", "voucher")
		b.photograph("suggest-additions")
	})

	apply(head + strings.ReplaceAll(entries, "mode: manual", "mode: fail_and_queue"))
	post(client, plain.URL+"/leads")
	s.WaitSQL(t, "SELECT count() FROM calls WHERE state = 'retrying'", "1")
	require.Contains(t, run(0, "check", "--against", s.PolicyFile), "nothing would change")
	emptied := harness.PolicyFile(t, head+"alerts: [{type: slack, url: 'https://localhost/hunter2'}]\nretention: {calls: 1d}")
	viewer := strings.TrimSpace(run(0, "token", "create", "ci", "--role", "viewer"))
	report := run(7, "check", "--against", s.API, emptied, "--token", viewer)
	for _, want := range []string{"21 calls would be unlisted", "1 waiting call would be stranded", "from 30d to 1d, which deletes 26 calls"} {
		require.Contains(t, report, want)
	}
	require.Contains(t, run(7, "check", emptied, "--against="+s.API, "--token", viewer, "--json"), `"kind": "stranded"`)
	require.NotContains(t, s.Log("collector")+s.SQL(t, "SELECT * FROM audit_log"), "hunter2")
}

func chromeText(b browser, selector string) string {
	return run(b, chromedp.TextContent(chromedp.CSS(selector)))
}
