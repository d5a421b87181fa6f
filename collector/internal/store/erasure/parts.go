package erasure

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/outrigger-io/outrigger/collector/internal/store"
)

// Now is the time by the clock of ClickHouse.
func (s *Store) Now(ctx context.Context) (now time.Time, _ error) {
	return now, s.db.QueryRow(ctx, "SELECT now64(3, 'UTC')").Scan(&now)
}

// OldPartsGone reports whether every part that a mutation or a merge had replaced by the given time has left the disk.
func (s *Store) OldPartsGone(ctx context.Context, replacedBy time.Time) (bool, error) {
	var names []string
	for _, t := range tables {
		if len(t.content)+len(t.texts)+len(t.labels)+len(t.series) > 0 {
			names = append(names, t.name)
		}
	}
	// Only a query that names _state is shown the parts that are being deleted.
	rows, err := s.db.Query(ctx, `SELECT DISTINCT table FROM system.parts WHERE database = currentDatabase() AND has(splitByChar(' ', {tables:String}), table)
		AND _state IN ('Outdated', 'Deleting', 'DeleteOnDestroy') AND toUnixTimestamp(remove_time) <= {by:Int64}`,
		clickhouse.Named("tables", strings.Join(names, " ")), clickhouse.Named("by", replacedBy.Unix()))
	lingering, err := store.Collect(rows, err, func(row driver.Rows, name *string) error { return row.Scan(name) })
	if err != nil {
		return false, fmt.Errorf("look for replaced parts: %w", err)
	}
	return len(lingering) == 0, s.hurry(ctx, lingering)
}

// hurry stops tables from keeping replaced parts for minutes. That is a guard against a loss
// of power before the new part is on disk, which a table that syncs its merges does not need.
func (s *Store) hurry(ctx context.Context, names []string) error {
	rows, err := s.db.Query(ctx, `SELECT name FROM system.tables WHERE database = currentDatabase() AND has(splitByChar(' ', {tables:String}), name)
		AND engine_full LIKE '%min_rows_to_fsync_after_merge%' AND NOT match(engine_full, 'old_parts_lifetime = 1(,|$)')`,
		clickhouse.Named("tables", strings.Join(names, " ")))
	slow, err := store.Collect(rows, err, func(row driver.Rows, name *string) error { return row.Scan(name) })
	for i := 0; i < len(slow) && err == nil; i++ {
		err = s.db.Exec(ctx, "ALTER TABLE {table:Identifier} MODIFY SETTING old_parts_lifetime = 1", clickhouse.Named("table", slow[i]))
	}
	// This wakes a cleaner that may sleep for five minutes. Without the right to, the wait is only longer.
	for _, name := range names {
		_ = s.db.Exec(ctx, "SYSTEM START CLEANUP "+s.db.Qualified(name))
	}
	return err
}
