package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// RetainCalls removes the calls that ended before the cutoff. A call that ends while
// this runs is thus spared in every table; its record alone would look undelivered.
func (s *Store) RetainCalls(ctx context.Context, cutoff time.Time) error {
	// call_states goes last, since it says which calls to spare.
	for _, table := range []string{"records", "facts", "call_states"} {
		if err := s.dropEndedDays(ctx, table, cutoff); err != nil {
			return fmt.Errorf("drop old days of %s: %w", table, err)
		}
		// A mutation keeps its text, so it can hold neither parameters nor an unqualified table.
		ended := fmt.Sprintf(`created_at < %[1]s AND id NOT IN (
			SELECT id FROM %[2]s.call_states FINAL WHERE created_at < %[1]s AND (state = 'retrying' OR updated_at >= %[1]s))`,
			fmt.Sprintf("fromUnixTimestamp64Milli(toInt64(%d))", cutoff.UnixMilli()), backquote(s.options.Auth.Database))
		if err := s.deleteWhere(ctx, table, ended); err != nil {
			return err
		}
	}
	return nil
}

// RetainRollups removes the per-minute counts from before the cutoff.
func (s *Store) RetainRollups(ctx context.Context, cutoff time.Time) error {
	return s.deleteWhere(ctx, "rollups", fmt.Sprintf("minute < toDateTime(%d)", max(cutoff.Unix(), 0)))
}

// dropEndedDays is the cheap way, for whole days with no call to spare.
func (s *Store) dropEndedDays(ctx context.Context, table string, cutoff time.Time) error {
	const query = `SELECT DISTINCT _partition_id FROM {table:Identifier}
		WHERE created_at < toDateTime64(toStartOfDay(fromUnixTimestamp64Milli({cutoff:Int64}, 'UTC')), 3)
			AND toDate(created_at) NOT IN (SELECT toDate(created_at) FROM call_states FINAL
				WHERE created_at < fromUnixTimestamp64Milli({cutoff:Int64})
					AND (state = 'retrying' OR updated_at >= fromUnixTimestamp64Milli({cutoff:Int64})))`
	rows, err := s.conn.Query(ctx, query, clickhouse.Named("table", table), clickhouse.Named("cutoff", cutoff.UnixMilli()))
	days, err := collect(rows, err, func(row driver.Rows, day *string) error { return row.Scan(day) })
	if err != nil {
		return err
	}
	for _, day := range days {
		if err := s.conn.Exec(ctx, fmt.Sprintf("ALTER TABLE %s DROP PARTITION ID '%s'", table, day)); err != nil {
			return err
		}
	}
	return nil
}

// deleteWhere starts a mutation only if it has something to remove.
func (s *Store) deleteWhere(ctx context.Context, table, condition string) error {
	var found uint64
	err := s.conn.QueryRow(ctx, fmt.Sprintf("SELECT count() FROM (SELECT 1 FROM %s WHERE %s LIMIT 1)", table, condition)).Scan(&found)
	if err == nil && found > 0 {
		ctx = clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{"allow_nondeterministic_mutations": 1}))
		err = s.conn.Exec(ctx, fmt.Sprintf("DELETE FROM %s WHERE %s", table, condition))
	}
	if err != nil {
		return fmt.Errorf("delete old rows of %s: %w", table, err)
	}
	return nil
}

func backquote(name string) string {
	return "`" + strings.NewReplacer(`\`, `\\`, "`", "\\`").Replace(name) + "`"
}
