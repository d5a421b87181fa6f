package archive

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/outrigger-io/outrigger/collector/internal/model"
)

//go:embed sql/count_minutes.sql
var countMinutesSQL string

const (
	// minutesAPass bounds the work of one RollUp.
	minutesAPass = 60
	// More stale minutes than fillingMinutes are history to catch up on.
	fillingMinutes = 3
	// A mark is dated markAhead, so it also stands for the rows that are stored
	// within markServes of it. The difference allows for a clock that steps.
	markAhead, markServes = 3 * time.Second, 2 * time.Second
)

// recentMarks says when this process began to mark each minute, while that still serves.
type recentMarks struct {
	mu    sync.Mutex
	began map[uint32]time.Time
}

func (m *recentMarks) lacking(rows []model.Row) (minutes []uint32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.began, func(_ uint32, began time.Time) bool { return time.Since(began) > markServes })
	lacking := map[uint32]bool{}
	for i := range rows {
		if minute := uint32(rows[i].Start.Unix() / 60 * 60); m.began[minute].IsZero() {
			lacking[minute] = true
		}
	}
	return slices.Collect(maps.Keys(lacking))
}

func (m *recentMarks) add(minutes []uint32, began time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.began == nil {
		m.began = map[uint32]time.Time{}
	}
	for _, minute := range minutes {
		m.began[minute] = began
	}
}

// markMinutes runs after the rows are visible, so a count that begins after the mark's date includes them.
func (a *Archive) markMinutes(ctx context.Context, rows []model.Row) error {
	minutes, began := a.marks.lacking(rows), time.Now()
	if len(minutes) == 0 {
		return nil
	}
	const mark = `INSERT INTO rollup_marks (minute, marked_at)
		SELECT arrayJoin({minutes:Array(UInt32)}), now64(6) + toIntervalMillisecond({ahead:Int64})`
	if err := a.db.Exec(ctx, mark, clickhouse.Named("minutes", minutes), clickhouse.Named("ahead", markAhead.Milliseconds())); err != nil {
		return fmt.Errorf("mark minutes for counting: %w", err)
	}
	a.marks.add(minutes, began)
	return nil
}

// Counted is what one count took.
type Counted struct {
	Behind bool   // it was catching up on history
	Rows   uint64 // read
}

// tallying has the queries of a context add to Rows.
func (c *Counted) tallying(ctx context.Context) context.Context {
	return clickhouse.Context(ctx, clickhouse.WithProgress(func(p *clickhouse.Progress) { atomic.AddUint64(&c.Rows, p.Rows) }))
}

// RollUp counts afresh the newest minutes that have gained rows. Any number of
// collectors may run it at once.
func (a *Archive) RollUp(ctx context.Context) (c Counted, _ error) {
	const stale = `SELECT toUnixTimestamp64Micro(now64(6)), groupArray(toUInt32(minute)) FROM (
		SELECT minute FROM rollup_marks GROUP BY minute HAVING max(marked_at) >= max(counted_at)
		ORDER BY minute DESC LIMIT {limit:UInt32})`
	var began int64
	var minutes []uint32
	if err := a.db.QueryRow(ctx, stale, clickhouse.Named("limit", minutesAPass)).Scan(&began, &minutes); err != nil {
		return c, fmt.Errorf("find minutes to count: %w", err)
	}
	if c.Behind = len(minutes) > fillingMinutes; len(minutes) == 0 {
		return c, nil
	}
	named := clickhouse.Named("minutes", minutes)
	err := a.db.Exec(c.tallying(ctx), countMinutesSQL, named,
		clickhouse.Named("first", slices.Min(minutes)), clickhouse.Named("last", slices.Max(minutes)))
	if err != nil {
		return c, fmt.Errorf("count minutes: %w", err)
	}
	const done = `INSERT INTO rollup_marks (minute, counted_at)
		SELECT arrayJoin({minutes:Array(UInt32)}), fromUnixTimestamp64Micro({began:Int64})`
	return c, a.db.Exec(ctx, done, named, clickhouse.Named("began", began))
}
