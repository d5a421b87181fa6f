package console

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

const partitionedPolicy = `
version: 1
apis:
  - name: shop
    match: ["%s/*"]
    partition_by: ["header:Shop"]
    retry: {mode: fail_and_queue}
    health: {interval: 0}
`

func TestThePartitionsInTroubleAreListedAndActedOn(t *testing.T) {
	t.Parallel()
	vendor := harness.NewVendor(t)
	vendor.Handle(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "1800")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	stack := harness.Up(t, fmt.Sprintf(partitionedPolicy, vendor.URL))
	b := startBrowser(t, stack.API)
	b.signIn(stack.Token)
	b.open("/apis/shop")
	b.see("#partitions", "No partition is open or held")

	harness.Send(t, stack.Client(t, 0), http.MethodPost, vendor.URL+"/orders", "{}", "Shop", markup)
	b.see("#partitions tbody", "oldest")
	b.see("#partitions tbody", markup)
	require.False(t, b.has("#planted"))

	b.press("[data-open=pause-0]")
	b.photograph("partition-pause")
	b.keys("#pause-0 [name=note]", "ticket 9\r")
	b.see("#partitions", "UTC: “ticket 9”")
	b.see("#timeline", "by local: ticket 9")
	require.Contains(t, stack.CLI(t, "partitions", "shop").Stdout, "with the note “ticket 9”")
	require.Contains(t, stack.CLI(t, "pause", "shop", "--partition", markup).Stdout, "Nothing changed")
	b.open("/")
	card(b, "shop", "is paused in part")
	b.press("#attention-shop .lines a")
	b.press("[data-open=override-any]")
	b.keys("#override-any [name=partition]", "acme")
	b.keys("#override-any [value=open]", " ")
	b.press("#override-any .primary")
	b.see("#partitions tbody tr:nth-child(2)", "forced")
	b.photograph("partitions")

	b.press("[data-open=override-1]")
	b.keys("#override-1 [value=auto]", " ")
	b.press("#override-1 .primary")
	b.wait(`document.querySelectorAll("#partitions tbody tr").length === 1`)
	b.press("[data-open=pause-0]")
	b.see("#pause-0", "ticket 9")
	b.photograph("partition-resume")
	b.press("#pause-0 .primary")
	b.wait(`!document.querySelector("#partitions").innerText.includes("paused by")`)
	b.press("#partitions tbody a")
	b.see("#calls", "/orders")
	require.Equal(t, markup, b.value("[name=partition]"))
	stack.WaitSQL(t, "SELECT count() FROM audit WHERE params LIKE '%partition=%'", "5")
}
