package ops

import (
	"flag"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

var (
	storedCalls  = flag.Int("calls", 100_000, "how many calls BenchmarkReads stores")
	storedPeriod = flag.Duration("period", 24*time.Hour, "the period that they are spread over")
)

// BenchmarkReads times what the console's pages ask for.
func BenchmarkReads(b *testing.B) {
	f, ctx, zero := newFixture(b), as(b, model.Operator), time.Time{}
	f.seed(b, *storedCalls, 64)
	for f.count(b, "(SELECT 1 FROM rollup_marks GROUP BY minute HAVING max(marked_at) >= max(counted_at))") > 0 {
		require.NoError(b, second(f.o.Archive.RollUp(ctx)))
	}
	require.EqualValues(b, *storedCalls, f.count(b, "records WHERE attempt = 0"))
	// Calls that came at an ordinary pace would have been merged as they came.
	for quiet := 0; quiet < 5; quiet++ {
		if time.Sleep(time.Second); f.count(b, "system.merges") > 0 {
			quiet = 0
		}
	}
	var oldest uuid.UUID
	require.NoError(b, f.sql.QueryRow(ctx, "SELECT id FROM records WHERE has_sealed ORDER BY created_at LIMIT 1").Scan(&oldest))

	list := func(filter wire.CallFilter) func() error {
		return func() error { return second(f.Calls(ctx, filter, wire.Page{})) }
	}
	for _, read := range []struct {
		name string
		run  func() error
	}{
		{"overview", func() error { return second(f.Overview(ctx, zero, zero)) }},
		{"list/newest", list(wire.CallFilter{})},
		{"list/api-and-state", list(wire.CallFilter{API: "crm", States: []call.State{call.Failed}})},
		{"list/no-match", list(wire.CallFilter{API: "crm", States: []call.State{call.Cancelled}})},
		{"list/by-id", list(wire.CallFilter{Query: oldest.String()})},
		{"call", func() error { return second(f.Call(ctx, oldest)) }},
	} {
		b.Run(read.name, func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, read.run())
			}
		})
	}
}
