package gate

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

// BenchmarkClosed is what a call pays under a closed breaker.
func BenchmarkClosed(b *testing.B) {
	a := newAgent(b, testenv.Redis(b).URL, "")
	b.ReportAllocs()
	for b.Loop() {
		a.call(1, Success)
	}
}

// BenchmarkFleet runs real gates, each with its own connections, on one Redis.
// It counts Redis's commands, those inside scripts included, and then times a trip from the
// last failure, and its spread from the moment that Redis opens the breaker.
func BenchmarkFleet(b *testing.B) {
	for _, size := range []struct{ agents, callsPerSecond int }{{3, 100}, {3, 5000}, {1000, 0}, {1000, 5000}} {
		b.Run(fmt.Sprintf("agents=%d/calls_per_s=%d", size.agents, size.callsPerSecond), func(b *testing.B) {
			url := testenv.Redis(b).URL
			client := dial(b, url)
			agents := make([]*agent, size.agents)
			for i := range agents {
				agents[i] = newAgent(b, url, "cooldown: 200ms")
			}

			const span = 4 * time.Second
			commands, scripts := commandCounts(b, client)
			for start, made := time.Now(), 0; time.Since(start) < span; time.Sleep(time.Millisecond) {
				for ; made < int(time.Since(start).Seconds()*float64(size.callsPerSecond)); made++ {
					agents[made%len(agents)].call(1, Success)
				}
			}
			commandsAfter, scriptsAfter := commandCounts(b, client)

			var trips, spreads []time.Duration
			for b.Loop() {
				time.Sleep(500 * time.Millisecond) // past the cooldown, and any expected success
				for agents[0].fleetState() != breaker.Closed {
					agents[0].call(1, Success)
				}
				agree(b, breaker.Closed, agents...)
				agents[0].call(5, Failure)
				start := time.Now()
				agree(b, breaker.Open, agents...)
				trips = append(trips, time.Since(start))
				board := agents[0].link.Load().board
				spreads = append(spreads, (board.Clock.Now() - board.View("crm").Since).Duration())
			}
			slices.Sort(trips)
			b.ReportMetric(float64(slices.Max(spreads).Milliseconds()), "max-spread-ms")
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(commandsAfter-commands)/span.Seconds(), "commands/s")
			b.ReportMetric(float64(scriptsAfter-scripts)/span.Seconds(), "round-trips/s")
			b.ReportMetric(float64(trips[len(trips)/2].Milliseconds()), "median-trip-ms")
			b.ReportMetric(float64(trips[len(trips)-1].Milliseconds()), "max-trip-ms")

			var wg sync.WaitGroup
			for _, a := range agents {
				wg.Go(a.stop)
			}
			wg.Wait()
		})
	}
}

func commandCounts(b *testing.B, client redis.UniversalClient) (commands, scripts int) {
	info, err := client.(*redis.Client).InfoMap(b.Context(), "stats", "commandstats").Result()
	require.NoError(b, err)
	commands, err = strconv.Atoi(info["Stats"]["total_commands_processed"])
	require.NoError(b, err)
	_, err = fmt.Sscanf(info["Commandstats"]["cmdstat_evalsha"], "calls=%d", &scripts)
	require.NoError(b, err)
	return commands, scripts
}
