package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
)

// bulkCallColumns are what scanBulkCall reads.
const bulkCallColumns = "id, api, workload, greatest(result, refined), status, reason, shown_safe"

func scanBulkCall(row driver.Rows, c *model.BulkCall, further ...any) error {
	err := row.Scan(append([]any{&c.ID, &c.API, &c.Workload, (*uint8)(&c.Result), &c.Status, (*string)(&c.Reason), &c.ShownSafe}, further...)...)
	c.Result = min(c.Result, model.BulkDropped)
	return err
}

var openBulkCall = fmt.Sprintf("bulk_id = {bulk:UUID} AND result IN (%d, %d)", model.BulkMatched, model.BulkQueued)

// BulkCounts returns what has become of a bulk action's calls.
func (a *Admin) BulkCounts(ctx context.Context, id uuid.UUID) (counts model.BulkCounts, _ error) {
	rows, err := a.db.Query(ctx, `SELECT greatest(result, refined) AS exact, toInt64(count()) FROM bulk_calls FINAL WHERE bulk_id = {id:UUID}
		GROUP BY exact SETTINGS select_sequential_consistency = 1`, clickhouse.Named("id", id.String()))
	_, err = store.Collect(rows, err, func(row driver.Rows, result *model.BulkResult) error {
		var n int64
		err := row.Scan((*uint8)(result), &n)
		counts[min(*result, model.BulkDropped)] += n
		return err
	})
	if err != nil {
		return counts, fmt.Errorf("count a bulk action's calls: %w", err)
	}
	return counts, nil
}

// PutBulkCalls stores what became of calls of a bulk action.
func (a *Admin) PutBulkCalls(ctx context.Context, id uuid.UUID, calls []model.BulkCall) error {
	const insert = "INSERT INTO bulk_calls (bulk_id, created_at, id, api, workload, result, refined, status, reason)"
	err := a.db.Insert(ctx, insert, len(calls), func(batch driver.Batch, i int) error {
		c := &calls[i]
		return batch.Append(id, call.CreatedAt(c.ID), c.ID, c.API, c.Workload, c.Result.Rank(), uint8(c.Result), c.Status, string(c.Reason))
	})
	if err != nil {
		return fmt.Errorf("store a bulk action's results: %w", err)
	}
	return nil
}

// BulkQueues returns how many calls a bulk action has yet to finish with in each queue.
func (a *Admin) BulkQueues(ctx context.Context, id uuid.UUID) ([]model.QueueBacklog, error) {
	rows, err := a.db.Query(ctx, "SELECT api, workload, count() FROM bulk_calls FINAL WHERE "+openBulkCall+" GROUP BY api, workload",
		clickhouse.Named("bulk", id.String()))
	queues, err := store.Collect(rows, err, func(row driver.Rows, q *model.QueueBacklog) error { return row.Scan(&q.API, &q.Workload, &q.Count) })
	if err != nil {
		return nil, fmt.Errorf("count a bulk action's queues: %w", err)
	}
	return queues, nil
}

// NextBulkCalls returns the oldest calls in these queues that are matched or queued, from after the given one.
func (a *Admin) NextBulkCalls(ctx context.Context, id uuid.UUID, queues []model.Queue, after uuid.UUID, limit int) ([]model.BulkCall, error) {
	return a.bulkCallsWhere(ctx, id, after, limit, openBulkCall+" AND "+store.AmongQueues, store.Queues(queues))
}

// BulkCalls returns the calls that have any of these results, oldest first, from after the given one.
func (a *Admin) BulkCalls(ctx context.Context, id uuid.UUID, results []model.BulkResult, after uuid.UUID, limit int) ([]model.BulkCall, error) {
	var mask uint32
	for _, result := range results {
		mask |= 1 << result
	}
	return a.bulkCallsWhere(ctx, id, after, limit, "bulk_id = {bulk:UUID} AND bitTest({mask:UInt32}, greatest(result, refined))", clickhouse.Named("mask", mask))
}

func (a *Admin) bulkCallsWhere(ctx context.Context, id, after uuid.UUID, limit int, condition string, arg driver.NamedValue) ([]model.BulkCall, error) {
	query := "SELECT " + bulkCallColumns + " FROM bulk_calls FINAL WHERE " + condition + " AND " + store.AfterID + `
		ORDER BY bulk_id, created_at, id LIMIT {limit:UInt32}
		SETTINGS max_query_size = 67108864, max_block_size = 4096, select_sequential_consistency = 1`
	rows, err := a.db.Query(ctx, query, append(store.After(after), arg, clickhouse.Named("bulk", id.String()), clickhouse.Named("limit", limit))...)
	calls, err := store.Collect(rows, err, func(row driver.Rows, c *model.BulkCall) error { return scanBulkCall(row, c) })
	if err != nil {
		return nil, fmt.Errorf("read a bulk action's calls: %w", err)
	}
	return calls, nil
}

// StillOwed counts the calls that a stop kept from being sent, and that wait for a retry all the same.
func (a *Admin) StillOwed(ctx context.Context, id uuid.UUID) (n int64, _ error) {
	err := a.db.QueryRow(ctx, `SELECT toInt64(count()) FROM bulk_calls FINAL
		WHERE bulk_id = {bulk:UUID} AND greatest(result, refined) IN ({matched:UInt8}, {withdrawn:UInt8})
			AND (created_at, id) IN (SELECT created_at, id FROM owed FINAL WHERE NOT ended)`, clickhouse.Named("bulk", id.String()),
		clickhouse.Named("matched", uint8(model.BulkMatched)), clickhouse.Named("withdrawn", uint8(model.BulkWithdrawn))).Scan(&n)
	if err != nil {
		return 0, fmt.Errorf("count a stopped bulk action's waiting calls: %w", err)
	}
	return n, nil
}

// narrowToCall gives the entries of bulk actions the result that each had for one call.
func (a *Admin) narrowToCall(ctx context.Context, entries []model.AuditEntry, callID uuid.UUID) error {
	bulks := map[uuid.UUID]*model.AuditEntry{}
	for i := range entries {
		if e := &entries[i]; e.Target == e.ID.String() && e.ID != callID {
			bulks[e.ID] = e
		}
	}
	query := fmt.Sprintf(`SELECT %s, bulk_id FROM bulk_calls FINAL WHERE bulk_id IN (SELECT toUUID(arrayJoin(splitByChar(',', {ids:String}))))
		AND created_at = fromUnixTimestamp64Milli(toInt64(%d)) AND id = toUUID('%s')`, bulkCallColumns, call.CreatedAt(callID).UnixMilli(), callID)
	_, err := store.QueryByIDs(ctx, a.db, query, slices.Collect(maps.Keys(bulks)), func(row driver.Rows, c *model.BulkCall) error {
		var bulkID uuid.UUID
		if err := scanBulkCall(row, c, &bulkID); err != nil {
			return err
		}
		c.Narrow(bulks[bulkID])
		return nil
	})
	return err
}
