package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/seal"
)

// BenchmarkCollectorFairness times other accounts' first retries, with nothing else owed and then while one account's backlog drains.
func BenchmarkCollectorFairness(b *testing.B) {
	const samples, fullSpeedAfter = 11, 5000
	var drained atomic.Int64
	arrived := make(chan time.Time, samples)
	vendor := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Shop") == "large" {
			drained.Add(1)
		} else {
			arrived <- time.Now()
		}
	}))
	b.Cleanup(vendor.Close)
	in := startIntakeFor(b, vendor.URL, `partition_by: ["header:Shop"],`)
	owedTo := func(shop string) func(int) call.Record {
		return func(i int) call.Record {
			r := call.Record{
				Kind: call.KindLive, ID: call.NewID(), API: "crm", Partition: call.Partition(shop), Start: time.Now(), Method: http.MethodPost,
				URL: in.origin + "/orders", Outcome: call.NotSent, Cause: call.CauseBreakerOpen, Promised: true,
			}
			request := &seal.Request{API: r.API, Method: r.Method, Origin: in.origin, Target: "/orders", Header: http.Header{"Shop": {shop}}, Body: []byte(strconv.Itoa(i))}
			r.Sealed, _ = in.keys.Seal(r.ID, request) // without it the call is not owed, which is checked
			return r
		}
	}
	firstRetries := func(prefix string) (took []float64) {
		for i := range samples {
			shipped := time.Now()
			in.ship(1, owedTo(prefix+strconv.Itoa(i)))
			select {
			case at := <-arrived:
				took = append(took, at.Sub(shipped).Seconds())
			case <-time.After(harness.Patience):
				b.Fatal("the retry never came")
			}
		}
		return took
	}

	agent := harness.StartAgent(b, harness.AgentOptions{Collector: in.collector.GRPC})
	alone := firstRetries("before-")
	in.database.WaitSQL(b, "SELECT count() FROM owed FINAL WHERE NOT ended", "0")
	require.NoError(b, agent.Stop())
	in.ship(*backlogSize, owedTo("large"))
	require.Equal(b, strconv.Itoa(*backlogSize), in.database.SQL(b, "SELECT count() FROM owed FINAL WHERE NOT ended"))
	harness.StartAgent(b, harness.AgentOptions{Collector: in.collector.GRPC})
	for seen := int64(0); seen < fullSpeedAfter; seen = drained.Load() {
		harness.Eventually(b, "more deliveries", func() bool { return drained.Load() > seen })
	}
	began, before := time.Now(), drained.Load()
	behind := firstRetries("during-")
	require.Less(b, drained.Load(), int64(*backlogSize), "the backlog ran out; raise -backlog")
	printTable(b, []string{
		"from a promise to its first retry\tmedian\tslowest",
		fmt.Sprintf("nothing else owed\t%.2f s\t%.2f s", median(alone), slices.Max(alone)),
		fmt.Sprintf("behind %d, draining at %.0f a second\t%.2f s\t%.2f s", *backlogSize, float64(drained.Load()-before)/time.Since(began).Seconds(), median(behind), slices.Max(behind)),
	})
}
