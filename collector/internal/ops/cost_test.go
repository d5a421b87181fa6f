package ops

import (
	"context"
	_ "embed"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
)

//go:embed testdata/seed.sql
var seedSQL string

// seed stores calls whose bodies are so many 16-byte words each.
func (f fixture) seed(t testing.TB, calls, words int) {
	for statement := range strings.SplitSeq(seedSQL, ";\n") {
		var args []any
		if strings.Contains(statement, "{calls:") {
			args = []any{
				clickhouse.Named("calls", calls), clickhouse.Named("words", words),
				clickhouse.Named("end", time.Now().Add(-time.Second).UnixMilli()), clickhouse.Named("period", storedPeriod.Milliseconds()),
			}
		}
		require.NoError(t, f.sql.Exec(t.Context(), statement, args...))
	}
}

// rowsRead adds up what ClickHouse says that the queries under a context have read.
func rowsRead(ctx context.Context, read func(context.Context)) uint64 {
	var rows atomic.Uint64
	read(clickhouse.Context(ctx, clickhouse.WithProgress(func(p *clickhouse.Progress) { rows.Add(p.Rows) })))
	return rows.Load()
}

// lookups returns the share of the stored calls that each way of finding one reads.
func (f fixture) lookups(t testing.TB, stored int) map[string]float64 {
	var id uuid.UUID
	var trace string
	require.NoError(t, f.sql.QueryRow(t.Context(), "SELECT id, trace_id FROM records WHERE attempt = 1 ORDER BY cityHash64(id) LIMIT 1").Scan(&id, &trace))
	rest := func(query string) func(context.Context) {
		return func(ctx context.Context) {
			list, err := f.Calls(ctx, wire.CallFilter{Query: query}, wire.Page{})
			require.NoError(t, err)
			require.Len(t, list.Items, 1)
		}
	}
	view := func(condition string) func(context.Context) {
		return func(ctx context.Context) {
			rows, err := f.sql.Query(ctx, "SELECT id, state, request_body, response_body FROM calls WHERE "+condition)
			found, err := store.Collect(rows, err, func(row driver.Rows, state *string) error {
				return row.Scan(new(uuid.UUID), state, new(string), new(string))
			})
			require.NoError(t, err)
			require.Equal(t, []string{"success"}, found)
		}
	}
	shares := map[string]float64{}
	for name, find := range map[string]func(context.Context){
		"REST/id": rest(id.String()), "REST/trace": rest(trace),
		"view/id": view("id = '" + id.String() + "'"), "view/trace": view("trace_id = '" + trace + "'"),
	} {
		shares[name] = float64(rowsRead(as(t, model.Operator), find)) / float64(stored)
	}
	return shares
}

func TestFindingACallReadsFewOthers(t *testing.T) {
	const stored = 1_000_000
	f := newFixture(t)
	f.seed(t, stored, 1)
	for name, share := range f.lookups(t, stored) {
		assert.True(t, share > 0 && share < 0.05, "%s reads %.1f%% of the calls", name, 100*share)
	}
}

// BenchmarkLookups reports how many rows are read to find one call, as a percentage of the calls stored.
func BenchmarkLookups(b *testing.B) {
	f := newFixture(b)
	f.seed(b, *storedCalls, 1)
	for name, share := range f.lookups(b, *storedCalls) {
		b.ReportMetric(100*share, "%/"+name)
	}
}

func TestABulkRetryReadsItsListOnce(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t), as(t, model.Operator)
	perCall := func(calls int) float64 {
		// Its calls have been removed since they were listed, so that every step is only about the list.
		b := model.Bulk{Kind: model.KindRetry, ID: call.NewID(), CreatedAt: time.Now(), UpdatedAt: time.Now()}
		require.NoError(t, f.o.Admin.StartBulk(ctx, b, store.Subquery{SQL: fmt.Sprintf(`SELECT fromUnixTimestamp64Milli(toInt64(number + 1)) AS created_at,
			toUUID(concat(leftPad(hex(number + 1), 12, '0'), '70008000000000000000')) AS id, 'crm' AS api, 'shop' AS workload FROM numbers(%d)`, calls)}))
		rows := rowsRead(ctx, func(ctx context.Context) {
			for moved := true; moved; {
				var err error
				moved, err = f.o.Bulk.Pass(ctx)
				require.NoError(t, err)
			}
		})
		done, err := f.Bulk(ctx, b.ID)
		require.NoError(t, err)
		require.Equal(t, wire.BulkDone, done.State)
		require.EqualValues(t, calls, done.Skipped)
		return float64(rows) / float64(calls)
	}
	small, large := perCall(60_000), perCall(240_000)
	require.Less(t, large, 2*small, "rows read for each call, which rereading the list would quadruple")
	t.Log(small, large)
}
