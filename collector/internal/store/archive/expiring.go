package archive

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

// countedExactly is the most rows that are read to count them. More are estimated from the table's index.
const countedExactly = 2_000_000

// expiry is where one kind of history is: a table, its rows from before $cutoff, and which of those are counted.
type expiry struct{ table, old, counted string }

var expiries = map[model.RetentionKind][]expiry{
	"calls":   {{"records", "created_at < $cutoff", "attempt = 0 AND " + expiredCallsSQL}},
	"rollups": {{"rollups", "minute < toStartOfDay($cutoff, 'UTC')", "true"}},
	"events": {
		{"health_changes", "time < $cutoff", "true"}, {"alerts", "time < $cutoff", "true"},
		{"breaker_transitions", "time < least($cutoff, now() - INTERVAL 7 DAY)", "true"},
	},
	"audit": {{"audit_log", "time < $cutoff", "true"}},
}

// Expiring counts what retention would remove of one kind of history, given a cutoff.
func (a *Archive) Expiring(ctx context.Context, kind model.RetentionKind, cutoff time.Time) (all model.Expiring, _ error) {
	fill := strings.NewReplacer("$cutoff", fmt.Sprintf("fromUnixTimestamp64Milli(toInt64(%d))", max(cutoff.UnixMilli(), 0)), "$database.", a.db.Qualified("")).Replace
	for _, e := range expiries[kind] {
		rows, err := a.db.Query(ctx, fill("EXPLAIN ESTIMATE SELECT * FROM "+e.table+" WHERE "+e.old))
		estimates, err := store.Collect(rows, err, func(row driver.Rows, n *uint64) error {
			return row.Scan(new(string), new(string), new(uint64), n, new(uint64))
		})
		var n uint64
		for _, estimate := range estimates {
			n += estimate
		}
		if n > countedExactly {
			all.Estimated = true
		} else if n > 0 {
			err = a.db.QueryRow(ctx, fill("SELECT count() FROM "+e.table+" FINAL WHERE "+e.old+" AND "+e.counted)).Scan(&n)
		}
		if err != nil {
			return all, fmt.Errorf("count the old rows of %s: %w", e.table, err)
		}
		all.Rows += int64(n) //nolint:gosec // a count of rows
	}
	return all, nil
}
