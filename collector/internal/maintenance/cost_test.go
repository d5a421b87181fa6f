package maintenance

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/retrytest"
	"github.com/outrigger-io/outrigger/shared/call"
)

var remembered = flag.Int("remembered", 100_000, "how many calls BenchmarkRemembered begins with; it then stores ten times as many")

// remember stores calls that are spread over 25 days before yesterday. One in 50 failed, and was delivered by a retry.
func remember(r *retrytest.Rig, n int) {
	calls := fmt.Sprintf(`(SELECT number, toUnixTimestamp64Milli(now64(3)) - 86400000 - toInt64(number * 2160000000 / %d) AS ms,
		fromUnixTimestamp64Milli(ms) AS created_at, toUUID(concat(leftPad(hex(ms), 12, '0'), '7000', leftPad(hex(cityHash64(number)), 16, '0'))) AS id
		FROM numbers(%[1]d))`, n)
	for _, insert := range []string{
		`records (created_at, id, workload, api, evidence, started_at, outcome, state) SELECT created_at, id, 'shop', 'crm', 2, created_at, 'delivered', 'success' FROM %s`,
		`facts (created_at, id, workload, kind, at) SELECT created_at, id, 'shop', arrayJoin(['origin', 'claim', 'result']), created_at FROM %s WHERE number %% 50 = 0`,
		`call_states (created_at, id, workload, api, facts, state) SELECT created_at, id, 'shop', 'crm', 3, 'success' FROM %s WHERE number %% 50 = 0`,
	} {
		require.NoError(r.T, r.DB.Exec(r.T.Context(), "INSERT INTO "+fmt.Sprintf(insert, calls)))
	}
	require.NoError(r.T, r.Ledger.CompactOwed(r.T.Context(), 0)) // as it would have been meanwhile
	require.NoError(r.T, r.Archive.CompactUndelivered(r.T.Context(), 0))
	require.NoError(r.T, r.DB.Exec(r.T.Context(), "TRUNCATE TABLE sign_marks")) // which expire an hour after they are traced
	for _, insert := range []string{                                            // a year of trouble, traced and summed
		`signs (api, minute, troubled) SELECT 'crm', toStartOfMinute(now() - 86400 - 600 * number), true`,
		`outage_hours (api, hour) SELECT 'crm', toStartOfHour(now() - 86400 - 600 * number)`,
		`rollup_spans (api, seconds, start) SELECT 'crm', 3600, toStartOfHour(now() - 86400 - 600 * number)`,
	} {
		require.NoError(r.T, r.DB.Exec(r.T.Context(), "INSERT INTO "+insert+" FROM numbers(50000)"))
	}
}

// idleMinute runs each duty as often as it would in a minute, after a first pass of each, and returns the rows that they read.
func idleMinute(r *retrytest.Rig, m *Maintenance) uint64 {
	var rows atomic.Uint64
	counted := clickhouse.Context(r.T.Context(), clickhouse.WithProgress(func(p *clickhouse.Progress) { rows.Add(p.Rows) }))
	duties := m.duties()
	r.Skip(time.Minute) // past the sweeper's look at the latest facts
	for _, d := range duties {
		require.NoError(r.T, d.pass(r.T.Context()), d.name)
	}
	const step = reconcileEvery
	for elapsed := step; elapsed <= time.Minute; elapsed += step {
		r.Skip(step)
		for _, d := range duties {
			if elapsed%d.every < step {
				require.NoError(r.T, d.pass(counted), d.name)
			}
		}
	}
	return rows.Load()
}

// retryOne takes one call from its promise, through the reads that a dispatcher makes, to its delivery.
func retryOne(r *retrytest.Rig) time.Duration {
	ctx, row, began := r.T.Context(), retrytest.PromisedRow(call.NewID()), time.Now()
	row.Identity.Content = call.Hash(uuid.New())
	r.Receive(row)
	calls, err := r.Calls(ctx, []uuid.UUID{row.ID})
	require.NoError(r.T, err)
	_, err = r.Ledger.Envelopes(ctx, []uuid.UUID{row.ID})
	require.NoError(r.T, errors.Join(err, r.Relate(ctx, calls)))
	claim := calls[0].Claim("shop", r.Now(), r.Now().Add(time.Minute))
	require.NoError(r.T, r.Ledger.AppendFacts(ctx, []model.Fact{claim}))
	row.Kind, row.ErrandID, row.Outcome = call.KindRetry, claim.ClaimID, call.Delivered
	require.Zero(r.T, r.Receive(row))
	return time.Since(began)
}

// holding returns a rig with so many calls remembered, and a hundred owed.
func holding(t testing.TB, calls int) (*retrytest.Rig, *Maintenance) {
	r, m := rigFor(t, "")
	remember(r, calls)
	var owed []model.Row
	for range 100 {
		owed = append(owed, retrytest.PromisedRow(call.NewID()))
	}
	r.Receive(owed...)
	return r, m
}

func TestAnIdleCollectorReadsWhatIsOwedAndNotWhatIsRemembered(t *testing.T) {
	t.Parallel()
	rows := idleMinute(holding(t, 400_000))
	require.Positive(t, rows)
	require.Less(t, rows, uint64(4000), "half of one reading of the 8,000 states")
}

// settledMinute is the median of three idle minutes, once the calls that were just received are counted and their marks merged.
func settledMinute(r *retrytest.Rig, m *Maintenance) float64 {
	catchUp(r, m.Policy.Current())
	idleMinute(r, m)
	for _, marks := range []string{"rollup_marks", "usage_marks", "sign_marks", "span_marks"} {
		require.NoError(r.T, r.DB.Exec(r.T.Context(), "OPTIMIZE TABLE "+marks+" FINAL"))
	}
	rows := []uint64{idleMinute(r, m), idleMinute(r, m), idleMinute(r, m)}
	slices.Sort(rows)
	return float64(rows[1])
}

// BenchmarkRemembered compares two databases, of which one remembers ten times as many calls.
func BenchmarkRemembered(b *testing.B) {
	few, fewDuties := holding(b, *remembered)
	many, manyDuties := holding(b, 10**remembered)
	b.ReportMetric(settledMinute(few, fewDuties), "idle-rows/min")
	b.ReportMetric(settledMinute(many, manyDuties), "idle-rows/min@10x")
	var took [2][]time.Duration
	for range 60 { // in turn, so that both meet the same machine
		took[0], took[1] = append(took[0], retryOne(few)), append(took[1], retryOne(many))
	}
	for i, unit := range []string{"ms/retry", "ms/retry@10x"} {
		slices.Sort(took[i])
		b.ReportMetric(took[i][len(took[i])/2].Seconds()*1000, unit)
	}
}
