package accounts

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

const backlogPolicy = `
version: 1
defaults:
  health: {interval: 0}
  breaker: {failure_threshold: 1000, min_calls: 1000}
  retry: {mode: fail_and_queue, backoff: {initial: 100ms, max: 200ms}, max_retries: 1000}
apis:
  - {name: shop, match: ["%[1]s/shop/*"], partition_by: ["header:Shop"]}
  - {name: plain, match: ["%[1]s/plain/*"]}
`

type listedPartition struct {
	Partition, Hold string
	Backlog         int
}

func TestEachAccountsBacklogIsHeldAndReleasedByItself(t *testing.T) {
	t.Parallel()
	const awkward = `o'neil\ & sons`
	var down atomic.Bool
	down.Store(true)
	vendor := harness.NewVendor(t)
	vendor.Handle(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Shop") == "busy" {
			w.Header().Set("Retry-After", "1800")
			w.WriteHeader(http.StatusTooManyRequests)
		} else if down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	stack := harness.Up(t, fmt.Sprintf(backlogPolicy, vendor.URL))
	cli := func(code int, args ...string) string {
		t.Helper()
		result := stack.CLI(t, args...)
		require.Equal(t, code, result.Code, result.Stderr)
		return result.Stdout + result.Stderr
	}
	delivered := func(shop string) (n int) {
		for _, request := range vendor.Accepted() {
			if request.Header.Get("Shop") == shop {
				n++
			}
		}
		return n
	}
	const standing = "SELECT groupArray(concat(left(partition, 1), ' ', if(state = 'success', state, reason))) " +
		"FROM (SELECT DISTINCT partition, state, reason FROM calls ORDER BY partition)"

	require.Contains(t, cli(0, "pause", "shop", "--partition", awkward, "-m", "moving house"), "paused")
	cli(0, "pause", "shop", "--partition", "")
	require.Contains(t, cli(0, "breaker", "shop", "open", "--partition", "forced"), "forced until")
	client := stack.Client(t, 0)
	for i := range 5 {
		for _, shop := range []string{"", "busy", "forced", "healthy", awkward} {
			reply := harness.Send(t, client, http.MethodPost, vendor.URL+"/shop/orders", fmt.Sprint(shop, i), "Shop", shop)
			require.Equal(t, "scheduled", reply.Header.Get("Outrigger-Retry"))
		}
	}
	down.Store(false)
	stack.WaitSQL(t, standing, "[' paused','b retry_after','f forced_open','h success','o paused']")
	stack.WaitSQL(t, "SELECT countIf(state = 'success'), count() FROM calls", "5\t25")

	var listed []listedPartition
	for cursor, more := "", true; more; more = cursor != "" {
		var page struct {
			Items []listedPartition
			Next  string
		}
		stack.Get(t, "/apis/shop/partitions?limit=1&trouble=true&cursor="+cursor, &page)
		listed, cursor = append(listed, page.Items...), page.Next
	}
	require.Equal(t, []listedPartition{{"", "paused", 5}, {"busy", "retry_after", 5}, {"forced", "forced_open", 5}, {awkward, "paused", 5}}, listed)
	require.Contains(t, cli(0, "partitions", "shop"), "retry_after until")
	require.NotContains(t, cli(0, "partitions", "shop", "--partition", "forced"), "busy")
	require.NotContains(t, cli(0, "status", "shop"), "(paused)")

	var calls struct{ Items []struct{ Partition string } }
	stack.Get(t, "/calls?reason=paused&partition="+url.QueryEscape(awkward), &calls)
	require.Len(t, calls.Items, 5)
	require.Equal(t, awkward, calls.Items[0].Partition)
	require.Equal(t, 5, strings.Count(cli(0, "calls", "--partition", "busy"), "retrying"))
	var preview struct{ Matched int }
	stack.Do(t, http.MethodPost, "/bulk-retries", map[string]any{"partition": "busy", "states": []string{"retrying"}, "dry_run": true}).Decode(t, &preview)
	require.Equal(t, 5, preview.Matched)
	audit := cli(0, "audit", "--partition", awkward)
	require.Contains(t, audit, "moving house")
	require.NotContains(t, audit, "breaker_override")

	require.Contains(t, cli(2, "pause", "plain", "--partition", "x"), "no partition_by")
	require.Contains(t, cli(2, "pause", "shop", "--partition", strings.Repeat("x", 200)), "not a partition's name")
	require.Equal(t, http.StatusBadRequest, stack.Do(t, http.MethodGet, "/apis/shop/partitions?cursor=zz", nil).Status)
	require.Equal(t, http.StatusNotFound, stack.Do(t, http.MethodGet, "/apis/nonesuch/partitions", nil).Status)

	require.Zero(t, delivered(awkward)+delivered("forced")+delivered(""))
	cli(0, "resume", "shop", "--partition", awkward)
	cli(0, "breaker", "shop", "auto", "--partition", "forced")
	stack.WaitSQL(t, standing, "[' paused','b retry_after','f success','h success','o success']")
	require.Equal(t, []int{5, 5, 0}, []int{delivered(awkward), delivered("forced"), delivered("")})
}
