package archive

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

var (
	//go:embed sql/count_usage.sql
	countUsageSQL string
	//go:embed sql/sum_usage.sql
	sumUsageSQL string

	countUsage    = strings.NewReplacer("$endpoint", store.Endpoint, "$numbers", store.MapOfLines("numbers")).Replace(countUsageSQL)
	sumUsageHours = strings.NewReplacer("$parts", store.UsageByMinute.Series(), "$span", "3600").Replace(sumUsageSQL)
	sumUsageDays  = strings.NewReplacer("$parts", store.UsageByHour.Series(), "$span", "86400").Replace(sumUsageSQL)
)

// seriesAnInsert bounds the counts that wait in memory.
const seriesAnInsert = 50_000

// RollUpUsage counts afresh, by endpoint, labels and fields, the newest minutes that have gained rows, and then
// their hours and days. Any number of collectors may run it at once.
func (a *Archive) RollUpUsage(ctx context.Context) (c Counted, _ error) {
	const stale = `SELECT toUnixTimestamp64Micro(now64(6)), groupArray(toUInt32(minute)) FROM (
		SELECT minute FROM usage_marks GROUP BY minute HAVING max(marked_at) >= max(counted_at)
		ORDER BY minute DESC LIMIT {limit:UInt32})`
	var began int64
	var minutes []uint32
	if err := a.db.QueryRow(ctx, stale, clickhouse.Named("limit", minutesAPass)).Scan(&began, &minutes); err != nil {
		return c, fmt.Errorf("find minutes to count: %w", err)
	}
	if c.Behind = len(minutes) > fillingMinutes; len(minutes) == 0 {
		return c, nil
	}
	hours := make([]uint32, len(minutes))
	for i, minute := range minutes {
		hours[i] = minute / 3600 * 3600
	}
	if err := a.recount(c.tallying(ctx), store.UsageByMinute, countUsage, minutes); err != nil {
		return c, fmt.Errorf("count minutes: %w", err)
	}
	if err := a.recount(ctx, store.UsageByHour, sumUsageHours, hours); err != nil {
		return c, fmt.Errorf("add up hours: %w", err)
	}
	if err := a.sumUsageDays(ctx, hours); err != nil {
		return c, fmt.Errorf("add up days: %w", err)
	}
	const done = `INSERT INTO usage_marks (minute, counted_at)
		SELECT arrayJoin({minutes:Array(UInt32)}), fromUnixTimestamp64Micro({began:Int64})`
	return c, a.db.Exec(ctx, done, clickhouse.Named("minutes", minutes), clickhouse.Named("began", began))
}

// sumUsageDays takes those of the hours' days that are over, and any that have ended since the last was summed.
func (a *Archive) sumUsageDays(ctx context.Context, hours []uint32) error {
	query := `SELECT groupUniqArray(toUInt32(day)) FROM (
			SELECT toStartOfDay(period) AS day FROM usage_by_hour WHERE period >= ` + store.UnsummedDay + ` AND period < toStartOfDay(now('UTC'))
			UNION ALL SELECT toStartOfDay(toDateTime(arrayJoin({hours:Array(UInt32)}), 'UTC')) AS day
		) WHERE day < toStartOfDay(now('UTC'))`
	var days []uint32
	if err := a.db.QueryRow(ctx, query, clickhouse.Named("hours", hours)).Scan(&days); err != nil || len(days) == 0 {
		return err
	}
	return a.recount(ctx, store.UsageByDay, sumUsageDays, days)
}

type cellKey struct {
	period        uint32
	api, workload string
}

// cell is a row of a table of usage.
type cell struct {
	cellKey
	owner string
	*tally
}

// recount takes a query whose rows come cell by cell.
func (a *Archive) recount(ctx context.Context, table store.UsageTable, query string, periods []uint32) error {
	rows, err := a.db.Query(ctx, query,
		clickhouse.Named("periods", periods), clickhouse.Named("first", slices.Min(periods)), clickhouse.Named("last", slices.Max(periods)))
	if err != nil {
		return err
	}
	defer rows.Close()
	var cells []*cell
	var last *cell
	for waiting := 0; rows.Next(); {
		var key cellKey
		var owner string
		var s series
		var u model.Usage
		if err := rows.Scan(&key.period, &key.api, &key.workload, &owner, &s.method, &s.endpoint, (*string)(&s.labels), (*string)(&s.fields),
			&u.Totals, &u.Calls, &u.Succeeded, &u.APIFailures, &u.Retries, &u.Timed, &u.DurationUS, &u.FirstByteUS); err != nil {
			return err
		}
		if last == nil || last.cellKey != key {
			if waiting > seriesAnInsert {
				if err := a.insertCells(ctx, table, cells); err != nil {
					return err
				}
				cells, waiting = nil, 0
			}
			last = &cell{cellKey: key, tally: newTally()}
			cells = append(cells, last)
		}
		last.owner = max(last.owner, owner)
		last.add(s, &u)
		waiting++
	}
	if err := rows.Err(); err != nil {
		return err
	}
	return a.insertCells(ctx, table, cells)
}

func (a *Archive) insertCells(ctx context.Context, table store.UsageTable, cells []*cell) error {
	statement := "INSERT INTO " + string(table) + ` (period, api, workload, owner, attempts, methods, endpoints, label_sets, field_sets, total_sets,
		call_counts, success_counts, failure_counts, retry_counts, timed_counts, durations_us, first_bytes_us)`
	return a.db.Insert(ctx, statement, len(cells), func(batch driver.Batch, i int) error {
		c := cells[i]
		c.shrink(maxSeries)
		var attempts uint64
		var methods, endpoints []string
		var labels, fields []map[string]string
		var totals []map[string]float64
		var counts [7][]uint64
		for s, u := range c.counts {
			attempts += u.Attempts()
			methods, endpoints = append(methods, s.method), append(endpoints, s.endpoint)
			labels, fields, totals = append(labels, s.labels.Map()), append(fields, s.fields.Map()), append(totals, u.Totals)
			for j, count := range [...]uint64{u.Calls, u.Succeeded, u.APIFailures, u.Retries, u.Timed, u.DurationUS, u.FirstByteUS} {
				counts[j] = append(counts[j], count)
			}
		}
		return batch.Append(time.Unix(int64(c.period), 0), c.api, c.workload, c.owner, attempts, methods, endpoints, labels, fields, totals,
			counts[0], counts[1], counts[2], counts[3], counts[4], counts[5], counts[6])
	})
}

// retainUsage removes the days before the cutoff's.
func (a *Archive) retainUsage(ctx context.Context, table store.UsageTable, cutoff time.Time) error {
	return a.db.DropOrDeleteWhere(ctx, string(table), fmt.Sprintf("period < toDateTime(%d)", max(cutoff.Truncate(24*time.Hour).Unix(), 0)))
}
