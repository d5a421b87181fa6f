package console

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

func TestFixingAndDismissingOneAccountsWrites(t *testing.T) {
	t.Parallel()
	const policy = `
version: 1
apis:
  - name: shop
    match: ["%s/*"]
    partition_by: ["header:Shop"]
    retry: {mode: fail_and_queue, order_by: ["path:2"], refresh_headers: [Authorization]}
    health: {interval: 0}
`
	vendor := harness.NewVendor(t)
	stack := harness.Up(t, fmt.Sprintf(policy, vendor.URL))
	client := stack.Client(t, 0)
	send := func(status int, method, shop, token, path, body string) string {
		vendor.SetStatus(status)
		defer vendor.SetStatus(http.StatusOK)
		return harness.Send(t, client, method, vendor.URL+path, body, "Content-Type", "application/json", "Shop", shop, "Authorization", "Bearer "+token).Header.Get("Outrigger-Call-Id")
	}
	ledger := func() (lines []string) {
		for _, r := range vendor.Accepted() {
			if r.Method == http.MethodPost {
				lines = append(lines, r.Header.Get("Authorization")+" "+r.Body)
			}
		}
		return lines
	}
	b := startBrowser(t, stack.API)
	b.signIn(stack.Token)
	undelivered := func(b browser, text string) {
		b.Helper()
		b.open("/")
		b.see("#undelivered", text)
	}

	b.step("a copy goes in its parent's place, with its account's token", func(b browser) {
		stack.CLI(b, "pause", "shop", "--partition", "acme", "-m", "moving")
		send(http.StatusServiceUnavailable, http.MethodPost, "acme", "acme-old", "/orders/1", `{"step":1}`)
		second := send(http.StatusOK, http.MethodPost, "acme", "acme-old", "/orders/1", `{"step":2}`)
		send(http.StatusOK, http.MethodPost, "acme", "acme-old", "/orders/1", `{"step":3}`)
		send(http.StatusOK, http.MethodGet, "acme", "acme-new", "/me", "")
		send(http.StatusOK, http.MethodGet, "bolt", "bolt-new", "/me", "")
		stack.WaitSQL(b, "SELECT count() FROM calls WHERE state = 'retrying'", "3")
		b.open("/calls/" + second + "/fix")
		b.keys("#program textarea", `.fixed = true`)
		b.press("#program button")
		b.press("#send .primary")
		b.see("#parent", second)
		b.photograph("ordered-copy")
		require.Contains(b, stack.CLI(b, "resume", "shop", "--partition", "acme").Stderr, "with the note “moving”")
		b.see("#state", "Success")
		stack.WaitSQL(b, "SELECT count() FROM calls WHERE state = 'retrying'", "0")
		require.Equal(b, []string{`Bearer acme-new {"step":1}`, `Bearer acme-new {"step":2,"fixed":true}`, `Bearer acme-new {"step":3}`}, ledger())
	})

	b.step("the count follows each act on a partition", func(b browser) {
		for _, shop := range []string{"acme", "bolt", "core", "dune"} {
			send(http.StatusUnprocessableEntity, http.MethodPost, shop, shop+"-new", "/orders/2", `{"for":"`+shop+`@example.com"}`)
		}
		undelivered(b, "4 writes undelivered")
		require.Contains(b, stack.CLI(b, "cancel", "--api", "shop", "--partition", "", "--yes").Stderr, "every partition")
		for _, flag := range []string{"--owner", "--search", "--label", "--state", "--since"} {
			require.Contains(b, stack.CLI(b, "cancel", "--api", "shop", flag, "", "--yes").Stderr, flag+" is blank")
		}
		require.Contains(b, stack.CLI(b, "retry", "--api", " ", "--since", "1h", "--yes").Stderr, "--api is blank")
		for _, name := range []string{"partition", "api", "q", "label", "since"} {
			refusal := stack.Do(b, http.MethodPost, "/bulk-cancels", map[string]string{"method": "POST", name: ""})
			require.Equal(b, http.StatusBadRequest, refusal.Status, name)
			require.Contains(b, refusal.Body, name)
		}

		b.open("/calls?api=shop&partition=bolt&state=failed")
		b.press("#bulk")
		b.see("h1", "Retry 1 matching call")
		b.press("#fix")
		b.keys("#program textarea", `.fixed = true`)
		b.press("#program button")
		b.press("#start .primary")
		b.see("#delivered", "1")
		require.Equal(b, []string{`Bearer bolt-new {"for":"bolt@example.com","fixed":true}`}, ledger()[3:])
		undelivered(b, "3 writes undelivered")

		var cancel struct{ Matched int }
		stack.Do(b, http.MethodPost, "/bulk-cancels", map[string]string{"api": "shop", "partition": "core"}).Decode(b, &cancel)
		require.Equal(b, 1, cancel.Matched)
		undelivered(b, "2 writes undelivered")

		vendor.SetStatus(http.StatusUnprocessableEntity)
		require.Contains(b, stack.CLI(b, "retry", "--partition", "dune", "--jq", ".fixed = true", "--yes").Stdout, "1 failed")
		undelivered(b, "2 writes undelivered")

		var preview struct{ ID string }
		stack.Do(b, http.MethodPost, "/bulk-retries", map[string]any{"partition": "acme", "jq": `.cc = "dune@example.com"`, "dry_run": true}).Decode(b, &preview)
		require.Contains(b, stack.CLI(b, "erase", "dune@example.com", "--yes").Stdout, "Erased 2 of")
		require.Contains(b, stack.CLI(b, "retry", "--preview", preview.ID).Stderr, "An erasure has removed")
		undelivered(b, "1 write undelivered")
	})
}
