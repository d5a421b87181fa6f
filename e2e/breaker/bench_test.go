package breaker_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

// BenchmarkTrip times from the failure that reaches the threshold until all agents are open.
func BenchmarkTrip(b *testing.B) {
	f := startFleet(b, harness.StartRedis(b).URL, map[string]string{"crm": ""})
	measure(b, f, func(a api) {
		for range 5 {
			f.call(b, 0, a)
		}
	})
}

// BenchmarkRejoin trips one agent while Redis is away, and times from its return until all agents are open.
func BenchmarkRejoin(b *testing.B) {
	server := harness.StartRedis(b)
	f := startFleet(b, server.URL, map[string]string{"crm": ""})
	for name, outage := range map[string][2]func(){"killed": {server.Kill, server.Restart}, "frozen": {server.Freeze, server.Thaw}} {
		b.Run(name, func(b *testing.B) {
			measure(b, f, func(a api) {
				outage[0]()
				f.waitShared(b, false)
				f.trip(b, 0, a)
				outage[1]()
			})
		})
	}
}

// BenchmarkRandomErrors makes 100,000 calls with 1% errors, and fails if any is refused.
func BenchmarkRandomErrors(b *testing.B) {
	f := startFleet(b, harness.StartRedis(b).URL, map[string]string{"crm": ""})
	for b.Loop() {
		randomErrors(b, f, f.apis["crm"], 100_000)
	}
}

// measure reports the time from the end of provoke until every agent is open.
func measure(b *testing.B, f *fleet, provoke func(api)) {
	a := f.apis["crm"]
	a.SetStatus(http.StatusInternalServerError)
	var times []time.Duration
	for b.Loop() {
		provoke(a)
		start := time.Now()
		for i := range agents {
			for f.state(b, i, a) != open {
				if time.Since(start) > harness.Patience {
					b.Fatal("the agents never agreed")
				}
				time.Sleep(5 * time.Millisecond)
			}
		}
		times = append(times, time.Since(start))

		f.override(b, a, "closed") // which resets the breaker
		f.agree(b, a, closed)
		f.override(b, a, "auto")
		time.Sleep(500 * time.Millisecond)
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(times[len(times)/2].Milliseconds()), "median-ms")
	b.ReportMetric(float64(times[len(times)-1].Milliseconds()), "max-ms")
}
