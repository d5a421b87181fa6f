package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

// EndedKept is how long a call that has ended keeps its row in owed: longer than
// any writer of an earlier state can take, whose row it must hide.
const EndedKept = 6 * time.Minute

// OwedCalls returns a page of waiting calls, oldest first. The next page comes after the last id of this one.
func (l *Ledger) OwedCalls(ctx context.Context, f model.OwedFilter, after uuid.UUID, limit int) ([]model.Owed, error) {
	query := "SELECT api, workload, partition, id, due_at, unauthorized FROM owed FINAL WHERE NOT ended AND " + store.AfterID
	for condition, set := range map[string]bool{
		store.AmongQueues: f.Lines == nil,
		amongLines:        f.Lines != nil,
		"owed_since < fromUnixTimestamp64Milli({before:Int64})": !f.OwedBefore.IsZero(),
		"owed_since >= fromUnixTimestamp64Milli({since:Int64})": !f.OwedSince.IsZero(),
		"due_at > fromUnixTimestamp64Milli({dueAfter:Int64})":   !f.DueAfter.IsZero(),
		"due_at <= fromUnixTimestamp64Milli({dueBy:Int64})":     !f.DueBy.IsZero(),
		"unauthorized = {unauthorized:Bool}":                    f.Unauthorized != nil,
	} {
		if set {
			query += " AND " + condition
		}
	}
	rows, err := l.db.Query(ctx, query+" ORDER BY created_at, id LIMIT {limit:UInt32} SETTINGS max_query_size = 67108864, max_block_size = 4096", append(store.After(after),
		store.Queues(f.Queues), linesParameter(f.Lines), clickhouse.Named("before", f.OwedBefore.UnixMilli()),
		clickhouse.Named("dueAfter", f.DueAfter.UnixMilli()), clickhouse.Named("dueBy", f.DueBy.UnixMilli()),
		clickhouse.Named("unauthorized", f.Unauthorized != nil && *f.Unauthorized), clickhouse.Named("limit", limit),
		clickhouse.Named("since", f.OwedSince.UnixMilli()))...)
	owed, err := store.Collect(rows, err, scanOwed)
	if err != nil {
		return nil, fmt.Errorf("list waiting calls: %w", err)
	}
	return owed, nil
}

func scanOwed(row driver.Rows, o *model.Owed) error {
	return row.Scan(&o.API, &o.Workload, (*string)(&o.Partition), &o.ID, &o.DueAt, &o.Unauthorized)
}

// CompactOwed forgets the calls that ended more than the given time ago. It waits until
// they are a quarter of the table, so that its cost for each of them is constant.
func (l *Ledger) CompactOwed(ctx context.Context, kept time.Duration) error {
	return l.compact(ctx, "owed", "ended", kept)
}

func (l *Ledger) compact(ctx context.Context, table, ended string, kept time.Duration) error {
	var before uint32
	var worthwhile bool
	count := `WITH toUInt32(now()) - {kept:UInt32} AS before
		SELECT toUInt32(before), toBool(4 * countIf(` + ended + ` AND toUInt32(noted_at) <= before) > count()) FROM ` + table
	if err := l.db.QueryRow(ctx, count, clickhouse.Named("kept", int(kept.Seconds()))).Scan(&before, &worthwhile); err != nil || !worthwhile {
		return err
	}
	// The merge comes first, so that no row is removed while it still hides another.
	if err := l.db.Exec(ctx, "OPTIMIZE TABLE "+table+" FINAL SETTINGS optimize_throw_if_noop = 1, alter_sync = 2"); err != nil {
		return fmt.Errorf("merge the table %s: %w", table, err)
	}
	return l.db.Exec(ctx, fmt.Sprintf("ALTER TABLE %s DELETE WHERE %s AND toUInt32(noted_at) <= %d SETTINGS mutations_sync = 1", table, ended, before))
}
