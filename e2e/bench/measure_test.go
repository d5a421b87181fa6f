package bench

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	roundTime  = flag.Duration("round", 2*time.Second, "how long each proxy is loaded in a round")
	rounds     = flag.Int("rounds", 15, "how many interleaved rounds give a median")
	outageTime = flag.Duration("outage", 10*time.Minute, "how long the collector is down in BenchmarkAgentMemory")
	openConns  = flag.Int("open", 10_000, "how many connections BenchmarkAgentBudget holds open")
	profileDir = flag.String("profiles", "", "a directory for CPU or heap profiles of the agent, one for each of its rows")
)

// cpuTime is the user and system time of a process.
func cpuTime(b *testing.B, pid int) time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	require.NoError(b, err)
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	const tick, utime, stime = 10 * time.Millisecond, 11, 12
	return time.Duration(number(b, fields[utime])+number(b, fields[stime])) * tick
}

// memoryMB reads a line of /proc/PID/status, such as VmRSS.
func memoryMB(b *testing.B, pid int, name string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(b, err)
	found := regexp.MustCompile(name + `:\s+(\d+) kB`).FindSubmatch(status)
	require.NotNil(b, found, name)
	return number(b, string(found[1])) * 1024 / 1e6
}

func number(b *testing.B, text string) float64 {
	value, err := strconv.ParseFloat(text, 64)
	require.NoError(b, err)
	return value
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// printTable aligns rows of tab-separated cells.
func printTable(b *testing.B, rows []string) {
	fmt.Printf("\n%s\n", b.Name())
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, "  "+row)
	}
	require.NoError(b, table.Flush())
	b.ReportMetric(0, "ns/op")
}
