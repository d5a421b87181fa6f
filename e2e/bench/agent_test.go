package bench

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

const steadyRate = 1000

// interleave warms the contenders up, and then gives each a turn in every round.
func interleave(b *testing.B, l load, contenders []contender, measure func(i int, latencies []time.Duration, cpu time.Duration)) {
	for _, c := range contenders {
		warmUp := l
		warmUp.duration /= 5
		c.settle(len(warmUp.run(b, c.route)))
	}
	for round := range *rounds {
		for i, c := range contenders {
			var profiling sync.WaitGroup
			if *profileDir != "" && c.admin != "" && round == 0 {
				profiling.Go(func() { saveProfile(b, c, c.name, fmt.Sprintf("profile?seconds=%d", max(1, *roundTime/time.Second))) })
			}
			before := cpuTime(b, c.pid)
			latencies := l.run(b, c.route)
			c.settle(len(latencies))
			measure(i, latencies, cpuTime(b, c.pid)-before)
			profiling.Wait()
		}
	}
}

func saveProfile(b *testing.B, c contender, row, kind string) {
	profile, err := harness.TrySend(nil, http.MethodGet, c.admin+"/debug/pprof/"+kind, "")
	name := strings.NewReplacer("/", "-", ", ", "-", " ", "-").Replace(b.Name()+"-"+row) + ".pprof"
	if assert.NoError(b, err) {
		assert.NoError(b, os.WriteFile(filepath.Join(*profileDir, name), []byte(profile.Body), 0o644))
	}
}

// compareCPU prints each contender's CPU time per call, and the first one's as a multiple of it. The machine's
// speed drifts, so that is the median of each round's own ratio.
func compareCPU(b *testing.B, l load, contenders ...contender) {
	costs, rates := make([][]float64, len(contenders)), make([][]float64, len(contenders))
	interleave(b, l, contenders, func(i int, latencies []time.Duration, cpu time.Duration) {
		costs[i] = append(costs[i], microseconds(cpu)/float64(len(latencies)))
		rates[i] = append(rates[i], float64(len(latencies))/l.duration.Seconds())
	})
	rows := []string{"\tCPU µs a call\trange\t" + contenders[0].name + " / this\tcalls a second\tpeak RSS MB"}
	for i, c := range contenders {
		ratios := make([]float64, len(costs[i]))
		for round, cost := range costs[i] {
			ratios[round] = costs[0][round] / cost
		}
		rows = append(rows, fmt.Sprintf("%s\t%.1f\t%.0f-%.0f\t%.2f\t%.0f\t%.0f", c.name, median(costs[i]), slices.Min(costs[i]), slices.Max(costs[i]),
			median(ratios), median(rates[i]), memoryMB(b, c.pid, "VmHWM")))
	}
	printTable(b, rows)
}

func BenchmarkAgentPlainHTTP(b *testing.B) {
	s := startPinnedSystem(b)
	compareCPU(b, load{duration: *roundTime}, s.plain(), s.startNginx(b), s.startSquid(b), s.startCaddy(b, false), s.startFloor(b))
	s.verify()
}

func BenchmarkAgentInspectedHTTPS(b *testing.B) {
	s := startPinnedSystem(b)
	contenders := []contender{s.inspected(), s.startCaddy(b, true)}
	if mitmdump, err := exec.LookPath("mitmdump"); err == nil {
		contenders = append(contenders, s.startMitmproxy(b, mitmdump))
	} else {
		fmt.Println("mitmproxy is left out: mitmdump is not on PATH")
	}
	b.Run("kept-alive", func(b *testing.B) { compareCPU(b, load{duration: *roundTime}, contenders...) })
	b.Run("new-connection", func(b *testing.B) { compareCPU(b, load{duration: *roundTime, fresh: true}, contenders...) })
	s.verify()
}

func BenchmarkAgentRefusal(b *testing.B) {
	s := startPinnedSystem(b)
	contenders := []contender{s.plain()}
	contenders[0].name = "forwarded"
	for _, mode := range retryModes {
		contenders = append(contenders, s.refused(mode))
	}
	compareCPU(b, load{duration: *roundTime}, contenders...)
	assert.Zero(b, s.metric("outrigger_promises_refused_total"))
	s.verify()
}

func BenchmarkAgentLatency(b *testing.B) {
	s := startPinnedSystem(b)
	direct := contender{
		name: "no proxy", pid: os.Getpid(), settle: func(int) {},
		route: route{address: s.Origin, host: s.Origin, prefix: "/v1", status: http.StatusOK},
	}
	contenders := []contender{direct, s.plain(), s.startCaddy(b, false), s.startNginx(b)}
	p50, p99 := make([][]float64, len(contenders)), make([][]float64, len(contenders))
	interleave(b, load{duration: *roundTime, rate: steadyRate}, contenders, func(i int, latencies []time.Duration, _ time.Duration) {
		p50[i] = append(p50[i], microseconds(latencies[len(latencies)/2]))
		p99[i] = append(p99[i], microseconds(latencies[len(latencies)*99/100]))
	})
	rows := []string{"\tp50 µs\tp99 µs\tadded p50\tadded p99"}
	for i, c := range contenders {
		rows = append(rows, fmt.Sprintf("%s\t%.0f\t%.0f\t%.0f\t%.0f", c.name, median(p50[i]), median(p99[i]),
			median(p50[i])-median(p50[0]), median(p99[i])-median(p99[0])))
	}
	printTable(b, rows)
	s.verify()
}
