package archive

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/outrigger-io/outrigger/collector/internal/store"
)

// CheckUndelivered brings the table undelivered up to date, so that whoever reads it next has little to check.
func (a *Archive) CheckUndelivered(ctx context.Context) error {
	days, err := a.uncheckedDays(ctx)
	if err != nil {
		return err
	}
	return a.checkUndelivered(ctx, days)
}

func (a *Archive) uncheckedDays(ctx context.Context) ([]time.Time, error) {
	rows, err := a.db.Query(ctx, "SELECT DISTINCT toStartOfDay(created_at) AS day"+uncheckedUndelivered+" ORDER BY day DESC SETTINGS select_sequential_consistency = 1")
	days, err := store.Collect(rows, err, func(row driver.Rows, day *time.Time) error { return row.Scan(day) })
	if err != nil {
		return nil, fmt.Errorf("look for new undelivered writes: %w", err)
	}
	return days, nil
}

// checkUndelivered replaces each note with what its call is now, a day at a time. One whose record is not yet to be seen waits.
func (a *Archive) checkUndelivered(ctx context.Context, days []time.Time) error {
	const day = "created_at >= fromUnixTimestamp64Milli({from:Int64}) AND created_at < fromUnixTimestamp64Milli({to:Int64})"
	const among = day + " AND (created_at, id) IN (SELECT created_at, id" + uncheckedUndelivered + " AND " + day + ")"
	calls := store.CallsOf{Records: store.SelectRecords + " WHERE attempt = 0 AND " + among, Among: day}
	query := `INSERT INTO undelivered (created_at, id, workload, version, ended, api, reason, status, method, endpoint_hash, retryable)
		SELECT created_at, id, workload, 2 * facts + 1,
			state NOT IN ('failed', 'maxed_out', 'skipped') OR method IN ('GET', 'HEAD', 'OPTIONS', 'TRACE', 'CONNECT'),
			api, reason, status, method, sipHash64(endpoint), retryable
		FROM (` + calls.SQL() + `) SETTINGS select_sequential_consistency = 1`
	for _, from := range days {
		if err := a.db.Exec(ctx, query, millisecondPeriod(from, from.Add(24*time.Hour))...); err != nil {
			return fmt.Errorf("check undelivered writes: %w", err)
		}
	}
	return nil
}

// CompactUndelivered forgets the calls that were dealt with more than the given time ago.
// It waits until they are a quarter of the table, so that its cost for each of them is constant.
func (a *Archive) CompactUndelivered(ctx context.Context, kept time.Duration) error {
	var before uint32
	var worthwhile bool
	const count = `WITH toUInt32(now()) - {kept:UInt32} AS before
		SELECT toUInt32(before), toBool(4 * countIf(ended AND toUInt32(noted_at) <= before) > count()) FROM undelivered`
	if err := a.db.QueryRow(ctx, count, clickhouse.Named("kept", int(kept.Seconds()))).Scan(&before, &worthwhile); err != nil || !worthwhile {
		return err
	}
	// The merge comes first, so that no row is removed while it still hides another.
	if err := a.db.Exec(ctx, "OPTIMIZE TABLE undelivered FINAL SETTINGS optimize_throw_if_noop = 1, alter_sync = 2"); err != nil {
		return fmt.Errorf("merge the table undelivered: %w", err)
	}
	return a.db.Exec(ctx, fmt.Sprintf("ALTER TABLE undelivered DELETE WHERE ended AND toUInt32(noted_at) <= %d SETTINGS mutations_sync = 1", before))
}
