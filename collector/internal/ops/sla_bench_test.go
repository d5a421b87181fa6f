package ops

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/maintenance"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

var monthCalls = flag.Int("month", 300_000, "how many calls BenchmarkMonth's 30 days hold")

// aDay is calls evenly spaced over a day, from 3 workloads, 12 teams and 2 versions to 20 APIs and 5 unlisted hosts. Two APIs have 5 models.
// One in 200 fails by chance, and each API is down for 10 minutes in every 8 hours.
const aDay = `INSERT INTO records (created_at, id, workload, evidence, api, owner, unlisted, started_at, duration_us, method, url, status, outcome, cause, api_failure, state,
    label_lines, field_lines, first_byte_us)
WITH
    toInt64(%[1]d + intDiv(number * 86400000, %[2]d)) AS ms, cityHash64(number) AS hash, hash %% 25 AS which,
    intDiv(hash, 75) %% 200 = 0 OR intDiv(ms, 600000) %% 48 = which + 1 AS fails
SELECT fromUnixTimestamp64Milli(ms), toUUID(concat(leftPad(hex(ms), 12, '0'), '7000', leftPad(hex(hash), 16, '0'))),
    concat('workload-', toString(hash %% 3)), 2, if(which = 0, 'crm', concat('api-', toString(which))), 'sales', which >= 20,
    fromUnixTimestamp64Milli(ms), 20000 + intDiv(hash, 15000) %% 900000, 'POST', 'http://127.0.0.1:1/orders',
    if(fails, 503, 200), if(fails, 'transient', 'delivered'), if(fails, 'status', ''), fails, 'success',
    concat('team=team-', toString(intDiv(hash, 7) %% 12), char(10), 'version=v', toString(intDiv(hash, 11) %% 2), char(10)),
    if(which < 2, concat('input_tokens=900', char(10), 'model=model-', toString(intDiv(hash, 13) %% 5), char(10), 'output_tokens=300', char(10)), ''), 10000
FROM numbers(%[2]d)`

// fillMonth has the collector's own duties count one day's calls, and repeats what they made of it for the 29 days
// that follow, up to now. The records of those are left out: no query that is timed reads that table.
func (f fixture) fillMonth(b *testing.B) {
	ctx, first := b.Context(), time.Now().Truncate(time.Hour).Add(-30*day)
	exec := func(format string, args ...any) { require.NoError(b, f.sql.Exec(ctx, fmt.Sprintf(format, args...))) }
	drain := func(marks string, pass func() error) {
		for f.count(b, "(SELECT 1 FROM "+marks+" HAVING max(marked_at) >= max(counted_at))") > 0 {
			require.NoError(b, pass())
		}
	}
	repeat := func(table, column, others string) {
		exec("INSERT INTO %[1]s SELECT * EXCEPT (shift) REPLACE (%[2]s + shift AS %[2]s%[3]s) FROM (SELECT * FROM %[1]s FINAL) ARRAY JOIN range(86400, 30 * 86400, 86400) AS shift",
			table, column, others)
	}
	exec(aDay, first.UnixMilli(), *monthCalls/30)
	exec("INSERT INTO breaker_apis SELECT api, min(started_at) FROM records WHERE NOT unlisted GROUP BY api")
	exec("INSERT INTO rollup_marks (minute, marked_at) SELECT DISTINCT toStartOfMinute(started_at), now64(6) FROM records")
	drain("rollup_marks GROUP BY minute", func() error { return second(f.o.Archive.RollUp(ctx)) })
	drain("sign_marks GROUP BY start", func() error { return second(maintenance.TraceOutages(ctx, f.o.Archive, f.o.Policy.Current())) })
	drain("usage_marks GROUP BY minute", func() error { return second(f.o.Archive.RollUpUsage(ctx)) })
	repeat("rollups", "minute", "")
	repeat("usage_by_hour", "period", "")
	exec("TRUNCATE TABLE usage_by_day")
	exec("INSERT INTO usage_marks (minute, marked_at) SELECT toStartOfMinute(now()), now64(6)") // the next count sums the days
	drain("usage_marks GROUP BY minute", func() error { return second(f.o.Archive.RollUpUsage(ctx)) })
	repeat("outage_hours", "hour", ", arrayMap(t -> t + 1000 * shift, began) AS began, arrayMap(t -> t + 1000 * shift, through) AS through")
	drain("span_marks GROUP BY start", func() error { return second(f.o.Archive.SumSpans(ctx)) })
	exec("TRUNCATE TABLE records")
	require.EqualValues(b, 1, f.count(b, fmt.Sprintf("(SELECT sum(calls) AS n FROM api_minutes) WHERE n = %d", *monthCalls/30*30)))
	for f.count(b, "system.merges") > 0 {
		time.Sleep(time.Second)
	}
}

// BenchmarkMonth times the report, the incidents and the manual's ready queries that read rollups. Each should take under 300 ms at -month=100000000.
func BenchmarkMonth(b *testing.B) {
	f, ctx, since, now := newFixture(b), as(b, model.Viewer), time.Now().Add(-30*day), time.Time{}
	f.fillMonth(b)
	b.Logf("%d incidents", f.count(b, "incidents"))
	run := func(name string, read func() error) {
		b.Run(name, func(b *testing.B) {
			var took []time.Duration
			for b.Loop() {
				began := time.Now()
				require.NoError(b, read())
				took = append(took, time.Since(began))
			}
			slices.Sort(took)
			b.ReportMetric(took[len(took)/2].Seconds()*1000, "median-ms")
		})
	}
	run("report", func() error { return second(f.Report(ctx, since, now)) })
	run("overview", func() error { return second(f.Overview(ctx, since, now)) })
	run("series", func() error { return second(f.Series(ctx, "crm", since, now)) })
	run("incidents", func() error { return second(f.Incidents(ctx, "", since, now, wire.Page{})) })
	run("usage", func() error {
		return second(f.Usage(ctx, wire.UsageQuery{By: "label:team,field:model", Since: since}))
	})

	manual, err := os.ReadFile("../../../docs/analytics.md")
	require.NoError(b, err)
	for _, ready := range regexp.MustCompile("(?s)\n### ([^\n]*)\n.*?```sql\n(.*?)\n```").FindAllStringSubmatch(string(manual), -1) {
		if regexp.MustCompile(`FROM (api_\w+|incidents|usage_\w+)`).MatchString(ready[2]) {
			run(strings.Trim(ready[1], "?"), func() error {
				rows, err := f.sql.Query(ctx, ready[2])
				require.NoError(b, err)
				defer rows.Close()
				require.True(b, rows.Next(), "no rows: %v", rows.Err())
				return nil
			})
		}
	}
}
