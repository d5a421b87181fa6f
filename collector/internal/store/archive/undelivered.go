package archive

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

const (
	checkedUndelivered   = " FROM undelivered FINAL WHERE NOT ended AND version % 2 = 1"
	uncheckedUndelivered = " FROM undelivered FINAL WHERE NOT ended AND version % 2 = 0"

	// A merge can hide an insert from the table's size, so a count also ages out.
	undeliveredMaxAge = time.Minute
)

// undeliveredCount spares the scan of the table while it is unchanged.
type undeliveredCount struct {
	size   [3]uint64 // rows in facts; rows and bytes in undelivered
	readAt time.Time
	byAPI  map[string]int64
}

// Undelivered counts, by API, the writes that have ended undelivered and that nobody has dealt with.
func (a *Archive) Undelivered(ctx context.Context) (map[string]int64, error) {
	count := undeliveredCount{readAt: time.Now(), byAPI: map[string]int64{}}
	const sizes = `SELECT assumeNotNull((SELECT count() FROM facts)), ifNull(total_rows, 0), ifNull(total_bytes, 0)
		FROM system.tables WHERE database = currentDatabase() AND name = 'undelivered'`
	if err := a.db.QueryRow(ctx, sizes).Scan(&count.size[0], &count.size[1], &count.size[2]); err != nil {
		return nil, fmt.Errorf("count undelivered writes: %w", err)
	}
	if last := a.undelivered.Load(); last != nil && last.size == count.size && time.Since(last.readAt) < undeliveredMaxAge {
		return maps.Clone(last.byAPI), nil
	}
	days, err := a.uncheckedDays(ctx)
	if err != nil {
		return nil, err
	}
	// A database that takes no inserts gains no failures either, and what is already checked can still be told.
	if err := a.checkUndelivered(ctx, days); err != nil && ctx.Err() != nil {
		return nil, err
	}
	rows, err := a.db.Query(ctx, "SELECT api, toInt64(count())"+checkedUndelivered+" GROUP BY api SETTINGS select_sequential_consistency = 1")
	_, err = store.Collect(rows, err, func(row driver.Rows, api *string) error {
		var n int64
		err := row.Scan(api, &n)
		count.byAPI[*api] = n
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("count undelivered writes: %w", err)
	}
	if len(days) == 0 {
		a.undelivered.Store(&count)
	}
	return maps.Clone(count.byAPI), nil
}

// undeliveredIn is the condition for the writes of a scope, and of one API unless that is empty.
func undeliveredIn(scope *model.Scope, api string) (condition string, args []any) {
	scoped := store.Scoped{Scope: scope}
	condition = " AND ({api:String} = '' OR api = {api:String})"
	if scope != nil {
		condition += " AND " + scoped.NotForeign() + ` AND (created_at, id, workload) IN (SELECT created_at, id, workload FROM records
			WHERE attempt = 0 AND (created_at, id) IN (SELECT created_at, id FROM undelivered FINAL WHERE NOT ended) AND ` + scoped.HasRecord() + ")"
	}
	return condition, append(scoped.Args(), clickhouse.Named("api", api))
}

// CountUndelivered counts the writes that UndeliveredGroups would group.
func (a *Archive) CountUndelivered(ctx context.Context, scope *model.Scope, api string) (n int64, _ error) {
	condition, args := undeliveredIn(scope, api)
	if err := a.db.QueryRow(ctx, "SELECT toInt64(count())"+checkedUndelivered+condition+" SETTINGS select_sequential_consistency = 1", args...).Scan(&n); err != nil {
		return 0, fmt.Errorf("count undelivered writes: %w", err)
	}
	return n, nil
}

// UndeliveredGroups returns those writes in groups, the largest first, as of the latest call of Undelivered. An empty api means all.
func (a *Archive) UndeliveredGroups(ctx context.Context, scope *model.Scope, api string, offset, limit int) ([]model.UndeliveredGroup, error) {
	condition, args := undeliveredIn(scope, api)
	query := `SELECT api, reason, status, method, toInt64(count()) AS writes, toInt64(countIf(retryable)),
			argMin(id, (created_at, id, workload)), argMin(workload, (created_at, id, workload)), min(created_at), max(created_at)` +
		checkedUndelivered + condition + `
		GROUP BY api, reason, status, method, endpoint_hash ORDER BY writes DESC, api, reason, status, method, endpoint_hash
		LIMIT {limit:UInt32} OFFSET {offset:UInt32} SETTINGS select_sequential_consistency = 1`
	rows, err := a.db.Query(ctx, query, append(args, clickhouse.Named("limit", limit), clickhouse.Named("offset", offset))...)
	groups, err := store.Collect(rows, err, func(row driver.Rows, g *model.UndeliveredGroup) error {
		return row.Scan(&g.API, (*string)(&g.Reason), &g.Status, &g.Method, &g.Count, &g.Retryable, &g.Sample, &g.SampleWorkload, &g.Oldest, &g.Newest)
	})
	if err != nil {
		return nil, fmt.Errorf("group undelivered writes: %w", err)
	}
	return groups, nil
}
