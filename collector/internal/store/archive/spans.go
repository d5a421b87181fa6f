package archive

import (
	"context"
	"fmt"
	"time"
)

const (
	intoSpans = `INSERT INTO rollup_spans (seconds, start, api, owner, unlisted, attempts, calls, delivered, api_failures, fast_fails, forced_fails, retries, latency) `
	spanSums  = `min(unlisted), sum(attempts), sum(calls), sum(delivered), sum(api_failures), sum(fast_fails), sum(forced_fails), sum(retries),
		quantilesBFloat16MergeState(0.5, 0.95, 0.99)(latency)`

	sumHours = intoSpans + `SELECT 3600, toStartOfHour(minute) AS span, api, argMax(owner, minute), ` + spanSums + ` FROM rollups FINAL
		WHERE minute >= toDateTime({first:UInt32}) AND minute < toDateTime({last:UInt32} + 3600) AND toUInt32(span) IN {minutes:Array(UInt32)}
		GROUP BY span, api`
	sumDays = intoSpans + `SELECT 86400, toStartOfDay(start) AS span, api, argMax(owner, start), ` + spanSums + ` FROM rollup_spans FINAL
		WHERE seconds = 3600 AND start >= toStartOfDay(toDateTime({first:UInt32}, 'UTC')) AND start < toStartOfDay(toDateTime({last:UInt32}, 'UTC')) + 86400
		GROUP BY span, api SETTINGS select_sequential_consistency = 1`
)

// SumSpans sums afresh the oldest hours that are over and whose minutes have changed, and their days. It reports whether more wait.
func (a *Archive) SumSpans(ctx context.Context) (more bool, _ error) {
	hours, err := a.stale(ctx, spanMarks, time.Hour, 48*time.Hour)
	if err != nil || hours.Empty() {
		return false, err
	}
	for _, sum := range []string{sumHours, sumDays} {
		if err := a.db.Exec(ctx, sum, hours.args()...); err != nil {
			return false, fmt.Errorf("sum hours and days: %w", err)
		}
	}
	return hours.Behind, a.counted(ctx, spanMarks, hours)
}
