package store

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"
)

//go:embed sql/count_minutes.sql
var countMinutesSQL string

// minutesAPass bounds the work of one RollUp.
const minutesAPass = 60

// markMinutes runs after the rows are visible, so a count that begins after the mark includes them.
func (s *Store) markMinutes(ctx context.Context, rows []Row) error {
	minutes := map[uint32]bool{}
	for i := range rows {
		minutes[uint32(rows[i].Start.Unix()/60*60)] = true
	}
	const mark = "INSERT INTO rollup_marks (minute, marked_at) SELECT arrayJoin({minutes:Array(UInt32)}), now64(6)"
	if err := s.conn.Exec(ctx, mark, clickhouse.Named("minutes", slices.Collect(maps.Keys(minutes)))); err != nil {
		return fmt.Errorf("mark minutes for counting: %w", err)
	}
	return nil
}

// RollUp counts afresh the newest minutes that have gained rows. Any number of
// collectors may run it at once.
func (s *Store) RollUp(ctx context.Context) error {
	const stale = `SELECT toUnixTimestamp64Micro(now64(6)), groupArray(toUInt32(minute)) FROM (
		SELECT minute FROM rollup_marks GROUP BY minute HAVING max(marked_at) >= max(counted_at)
		ORDER BY minute DESC LIMIT {limit:UInt32})`
	var began int64
	var minutes []uint32
	if err := s.conn.QueryRow(ctx, stale, clickhouse.Named("limit", minutesAPass)).Scan(&began, &minutes); err != nil {
		return fmt.Errorf("find minutes to count: %w", err)
	}
	if len(minutes) == 0 {
		return nil
	}
	named := clickhouse.Named("minutes", minutes)
	err := s.conn.Exec(ctx, countMinutesSQL, named,
		clickhouse.Named("first", slices.Min(minutes)), clickhouse.Named("last", slices.Max(minutes)))
	if err != nil {
		return fmt.Errorf("count minutes: %w", err)
	}
	const done = `INSERT INTO rollup_marks (minute, counted_at)
		SELECT arrayJoin({minutes:Array(UInt32)}), fromUnixTimestamp64Micro({began:Int64})`
	return s.conn.Exec(ctx, done, named, clickhouse.Named("began", began))
}
