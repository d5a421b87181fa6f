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
	//go:embed sql/read_signs.sql
	readSignsSQL string
	//go:embed sql/guess_signs.sql
	guessSignsSQL string
	//go:embed sql/shifts.sql
	shiftsSQL string
)

const (
	// A batch of minutes has at most so many attempts, unless it is one minute.
	attemptsABatch = 5_000_000
	// leastRetention is how long calls are kept under any policy.
	leastRetention = 24 * time.Hour

	signsBetween = "minute >= toDateTime(intDiv({from:Int64}, 1000)) AND minute < toDateTime(intDiv({to:Int64}, 1000))"
)

// RefreshSigns reads afresh the signs of the oldest minutes that have changed. They stay stale until Traced.
func (a *Archive) RefreshSigns(ctx context.Context) (Stale, error) {
	s, err := a.stale(ctx, signMarks, 0, 24*time.Hour)
	if err != nil || s.Empty() {
		return s, err
	}
	s.cutWhere(func(i int) bool { return s.starts[i]-s.starts[i-1] > 3*3600 })
	queries := []string{readSignsSQL}
	if age := s.Now.Sub(s.First()); age > 2*time.Minute {
		var last uint32
		const fitting = `SELECT toUInt32(min(minute)) FROM (
			SELECT minute, sum(sum(attempts)) OVER (ORDER BY minute) AS so_far FROM rollups FINAL
			WHERE minute >= toDateTime({first:UInt32}) AND minute <= toDateTime({last:UInt32}) AND toUInt32(minute) IN {minutes:Array(UInt32)} GROUP BY minute
		) WHERE so_far > {most:UInt64}`
		if err := a.db.QueryRow(ctx, fitting, s.args(clickhouse.Named("most", attemptsABatch))...).Scan(&last); err != nil {
			return s, fmt.Errorf("size a batch of minutes: %w", err)
		}
		s.cutWhere(func(i int) bool { return last > 0 && s.starts[i] >= last })
		if age > leastRetention {
			queries = append(queries, guessSignsSQL)
		}
		// Records that waited in a spool can be older than any collector's knowledge of their API.
		queries = append(queries, `INSERT INTO breaker_apis (api, first_seen)
			SELECT api, fromUnixTimestamp64Milli(first) FROM (
				SELECT api, min(toInt64(seconds[1].1) * 1000) AS first FROM signs
				WHERE minute >= toDateTime({first:UInt32}) AND minute <= toDateTime({last:UInt32}) AND notEmpty(seconds) GROUP BY api
			) AS s JOIN (SELECT api, toUnixTimestamp64Milli(min(first_seen)) AS known FROM breaker_apis GROUP BY api) AS k USING api
			WHERE first + 1000 < known`)
	}
	for _, query := range queries {
		if err := a.db.Exec(s.tallying(ctx), query, s.args()...); err != nil {
			return s, fmt.Errorf("read the signs of outages: %w", err)
		}
	}
	return s, nil
}

// Traced notes that the outages round these minutes are up to date, and that those at the later times must be traced once they come.
func (a *Archive) Traced(ctx context.Context, s Stale, later []time.Time) error {
	slices.SortFunc(later, time.Time.Compare)
	for _, at := range slices.CompactFunc(later, time.Time.Equal) {
		if err := a.db.Exec(ctx, "INSERT INTO sign_marks (start, marked_at) SELECT {at:UInt32}, now64(6)", clickhouse.Named("at", at.Unix())); err != nil {
			return err
		}
	}
	return a.counted(ctx, signMarks, s)
}

// Shifts returns each API's shifts up to to, oldest first. They begin with the last of its breaker and of its health before from.
func (a *Archive) Shifts(ctx context.Context, from, to time.Time) (map[string][]model.Shift, error) {
	shifts := map[string][]model.Shift{}
	rows, err := a.db.Query(ctx, shiftsSQL, millisecondPeriod(from, to)...)
	_, err = store.Collect(rows, err, func(row driver.Rows, api *string) error {
		var t model.Shift
		err := row.Scan(api, &t.At, (*string)(&t.To))
		shifts[*api] = append(shifts[*api], t)
		return err
	})
	for _, newestFirst := range shifts {
		slices.Reverse(newestFirst)
	}
	return shifts, err
}

// RecentAccounts counts, up to 9, the partitions that were called in the week up to to. It leaves out the APIs that had no trouble since from.
func (a *Archive) RecentAccounts(ctx context.Context, from, to time.Time) (map[string]int, error) {
	const query = `SELECT api, toInt64(length(groupUniqArrayArray(9)(accounts))) FROM signs
		WHERE api IN (SELECT api FROM signs WHERE ` + signsBetween + ` AND troubled AND notEmpty(accounts))
			AND minute >= toDateTime(greatest(0, intDiv({from:Int64}, 1000) - 7 * 86400)) AND minute < toDateTime(intDiv({to:Int64}, 1000))
		GROUP BY api`
	counts := map[string]int{}
	rows, err := a.db.Query(ctx, query, millisecondPeriod(from, to)...)
	_, err = store.Collect(rows, err, func(row driver.Rows, api *string) error {
		var n int64
		err := row.Scan(api, &n)
		counts[*api] = int(n)
		return err
	})
	return counts, err
}

// EachAPIsSigns visits, one API at a time, those that had trouble in the period and those named. visit must not keep the signs.
func (a *Archive) EachAPIsSigns(ctx context.Context, from, to time.Time, named []string, visit func(api, owner string, signs []model.Sign)) error {
	const query = `SELECT api, owner, toBool(s.2), s.3, s.4, s.5, s.6, s.7, s.8, s.9, s.10, s.11, s.12, s.13
		FROM (SELECT api, minute, owner, seconds FROM signs FINAL WHERE ` + signsBetween + ` AND api IN (
			SELECT toString(api) FROM signs WHERE ` + signsBetween + ` AND troubled UNION ALL SELECT arrayJoin(splitByChar(' ', {named:String}))))
		ARRAY JOIN seconds AS s ORDER BY api, s.1 SETTINGS select_sequential_consistency = 1`
	rows, err := a.db.Query(ctx, query, millisecondPeriod(from, to, clickhouse.Named("named", strings.Join(named, " ")))...)
	if err != nil {
		return fmt.Errorf("read signs: %w", err)
	}
	defer rows.Close()
	var api, owner string
	var signs []model.Sign
	for rows.Next() {
		var rowAPI, rowOwner string
		var s model.Sign
		if err := rows.Scan(&rowAPI, &rowOwner, &s.Down, (*int64)(&s.FirstUp), (*int64)(&s.LastUp), (*int64)(&s.FirstBad), (*int64)(&s.LastBad),
			(*int64)(&s.BadUntil), &s.Failures, &s.Affected, &s.Saved, (*string)(&s.Cause), &s.Status, &s.Accounts); err != nil {
			return err
		}
		if rowAPI != api && len(signs) > 0 {
			visit(api, owner, signs)
			signs = signs[:0]
		}
		api, owner, signs = rowAPI, rowOwner, append(signs, s)
	}
	if rows.Err() == nil && len(signs) > 0 {
		visit(api, owner, signs)
	}
	return rows.Err()
}
