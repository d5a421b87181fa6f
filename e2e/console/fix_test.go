package console

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

func TestFixAndResend(t *testing.T) {
	t.Parallel()
	const policy = `
version: 1
apis:
  - name: pay
    match: ["%s/*"]
    retry: {idempotency: {header: Idempotency-Key}}
    health: {interval: 0}
`
	vendor := harness.NewVendor(t)
	vendor.Handle(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if strings.Contains(string(body), "euro") {
			http.Error(w, "no such currency", http.StatusUnprocessableEntity)
			return
		}
		_, _ = w.Write(body)
	})
	stack := harness.Up(t, fmt.Sprintf(policy, vendor.URL))
	client := stack.Client(t, 0)
	post := func(path, kind, body string) string {
		return harness.Send(t, client, http.MethodPost, vendor.URL+path, body, "Content-Type", kind, "Idempotency-Key", fmt.Sprint("old-", len(vendor.Requests()))).Header.Get("Outrigger-Call-Id")
	}
	ledger := func(path string) (bodies []string) {
		for _, r := range vendor.Accepted() {
			if r.URI == path {
				bodies = append(bodies, r.Body)
				assert.Len(t, r.Header.Get("Idempotency-Key"), 36)
			}
		}
		return bodies
	}
	const asJSON, asForm = "application/json", "application/x-www-form-urlencoded"
	single := post("/orders", asJSON, `{"id":12345678901234567890123,"currency":"euro","password":"hunter2-hunter2"}`)
	clicked := post("/clicked", asJSON, `{"currency":"euro"}`)
	relabelled := post("/relabelled", asJSON, `{"currency":"euro","field":{"name":"password","value":"hunter2-hunter2"}}`)
	long := post("/long", asJSON, `{"currency":"euro","pad":"`+strings.Repeat("x", 200<<10)+`"}`)
	for _, amount := range []string{"1", "2", "many"} {
		post("/charges", asForm, "amount="+amount+"&currency=euro&card[number]=4242424242424242")
	}
	post("/refunds", asJSON, `{"currency":"euro"}`)
	stack.WaitSQL(t, "SELECT count() FROM calls WHERE state = 'failed'", "8")

	b := startBrowser(t, stack.API)
	b.open("/login?next=/calls/" + single + "#token=" + stack.Token)
	b.step("one call", func(b browser) {
		b.press("#fix")
		b.keys("#program textarea", `.memo = .password`)
		b.press("#program button")
		b.see("#program", "not copied, moved or altered")
		b.open("/calls/" + single + "/fix")
		b.keys("#program textarea", `.currency = "eur"`)
		b.press("#program button")
		b.see("#changes ins", `"eur"`)
		b.photograph("fix")
		require.NotContains(b, run(b, chromedp.OuterHTML(chromedp.CSS("html"))), "hunter2")
		require.Empty(b, ledger("/orders"))
		b.press("#send .primary")
		b.see("#state", "Success")
		b.press("#parent")
		b.see("#state", "Cancelled")
		b.press("#child")
		b.see("#request", `"eur"`)
		require.Equal(b, []string{`{"id":12345678901234567890123,"currency":"eur","password":"hunter2-hunter2"}`}, ledger("/orders"))
	})

	b.step("a group of forms", func(b browser) {
		b.open("/undelivered")
		b.press(`[data-endpoint="/charges"] .fix`)
		b.keys("#program textarea", `.currency = "eur" | .amount |= tonumber * 100`)
		b.press("#program button")
		b.see("#queued", "2")
		b.see("#changes", `"200"`)
		b.see("#changes", "Left alone")
		b.photograph("fix-group")
		b.press("#start .primary")
		b.see("#state", "Done")
		b.see("#delivered", "2")
		require.ElementsMatch(b, []string{"amount=100&currency=eur&card[number]=4242424242424242", "amount=200&currency=eur&card[number]=4242424242424242"}, ledger("/charges"))
	})

	const fix = `.currency = "eur"`
	var clicks sync.WaitGroup
	statuses := make([]int, 3)
	for i := range statuses {
		clicks.Go(func() {
			statuses[i] = stack.Do(t, http.MethodPost, "/calls/"+clicked+"/retry", map[string]string{"jq": fix}).Status
		})
	}
	clicks.Wait()
	require.ElementsMatch(t, []int{http.StatusOK, http.StatusConflict, http.StatusConflict}, statuses)
	require.Contains(t, stack.CLI(t, "retry", long, "--jq", fix, "--yes").Stderr, "record.max_body")
	require.Contains(t, stack.CLI(t, "retry", relabelled, "--jq", `"x" * 2e9`, "--yes").Stderr, "memory")
	require.Contains(t, stack.CLI(t, "retry", relabelled, "--jq", fix+` | .field.name = "colour"`, "--yes").Stdout, "in place of "+relabelled)
	group := stack.CLI(t, "retry", "-q", "/refunds", "--jq", fix, "--yes")
	require.Contains(t, group.Stderr, `+ .currency: "eur"`)
	require.Contains(t, group.Stdout, "1 delivered")

	stack.WaitSQL(t, "SELECT countIf(state = 'success' AND parent_id IS NOT NULL), countIf(reason = 'edited'), countIf(state = 'failed') FROM calls", "6\t6\t2")
	require.Len(t, ledger("/clicked"), 1)
	require.Contains(t, ledger("/relabelled")[0], "hunter2")
	stored := stack.SQL(t, "SELECT * FROM attempts") + stack.SQL(t, "SELECT * FROM audit")
	require.NotContains(t, stored, "hunter2")
	require.NotContains(t, stored, "4242424242424242")
}
