package bench

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/outrigger-io/outrigger/shared/call"
)

var ingestRows = flag.Int("ingest", 100_000, "how many records a round of BenchmarkCollectorIngest stores")

const bareBatch, bareAtOnce = 10_000, 2

func insertBare(ctx context.Context, conn clickhouse.Conn, records []call.Record) error {
	batch, err := conn.PrepareBatch(ctx, `INSERT INTO bare (created_at, id, workload, api, started_at, method, url, status, outcome,
		request_headers, request_body, response_headers, response_body) SETTINGS async_insert = 0`)
	if err != nil {
		return err
	}
	defer batch.Close()
	for _, r := range records {
		err := batch.Append(call.CreatedAt(r.ID), r.ID, "local", r.API, r.Start, r.Method, r.URL, uint16(r.Status), string(r.Outcome),
			r.Request.Headers, r.Request.Body, r.Response.Headers, r.Response.Body)
		if err != nil {
			return err
		}
	}
	return batch.Send()
}

// way is one way of storing records, and what it has cost so far.
type way struct {
	rates                       []float64
	sender, collector, database time.Duration
}

// round times the storing of batches that are made beforehand, since making them is the agents' cost.
func round[T any](in *intake, w *way, size, atOnce int, prepare func([]call.Record) T, store func(T) error) {
	var batches []T
	for first := 0; first < *ingestRows; first += size {
		batches = append(batches, prepare(batchOf(first, size, *ingestRows, in.delivered)))
	}
	runtime.GC()
	for cpu, pid := range map[*time.Duration]int{&w.sender: os.Getpid(), &w.collector: in.collector.Pid(), &w.database: in.database.Pid()} {
		before := cpuTime(in.b, pid)
		defer func() { *cpu += cpuTime(in.b, pid) - before }()
	}
	var group errgroup.Group
	group.SetLimit(atOnce)
	start := time.Now()
	for _, batch := range batches {
		group.Go(func() error { return store(batch) })
	}
	require.NoError(in.b, group.Wait())
	w.rates = append(w.rates, float64(*ingestRows)/time.Since(start).Seconds())
}

func BenchmarkCollectorIngest(b *testing.B) {
	in := startIntake(b)
	options, err := clickhouse.ParseDSN(in.database.DSN)
	require.NoError(b, err)
	conn, err := clickhouse.Open(options)
	require.NoError(b, err)
	defer conn.Close()
	in.database.SQL(b, "CREATE TABLE bare AS records")
	in.database.SQL(b, "SYSTEM STOP MERGES") // or each side would pay for the other's

	var bare, otlp way
	for range *rounds {
		round(in, &bare, bareBatch, bareAtOnce, func(records []call.Record) []call.Record { return records },
			func(records []call.Record) error { return insertBare(b.Context(), conn, records) })
		round(in, &otlp, shippedBatch, shippers, spooled, in.export)
	}
	all := *rounds * *ingestRows
	require.Equal(b, strconv.Itoa(all), in.database.SQL(b, "SELECT count() FROM calls"))
	row := func(name string, w way) string {
		each := func(cpu time.Duration) float64 { return microseconds(cpu) / float64(all) }
		return fmt.Sprintf("%s\t%.0f\t%.2f\t%.1f\t%.1f\t%.1f", name, median(w.rates), median(w.rates)/median(bare.rates), each(w.sender), each(w.collector), each(w.database))
	}
	printTable(b, []string{
		"\trows/s\tof bare\tµs a row: sender\tcollector\tClickHouse", row("bare insert", bare), row("through OTLP", otlp),
		fmt.Sprintf("collector peak RSS\t%.0f MB", memoryMB(b, in.collector.Pid(), "VmHWM")),
		"on disk\t" + in.database.SQL(b, "SELECT round(sum(bytes_on_disk) / sum(rows)) FROM system.parts WHERE active AND table = 'records'") + " bytes a call",
	})
}
