package store

import (
	"context"
	"fmt"
	"net/url"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/shared/call"
)

// BulkPhase is how far a bulk retry has come. The values are stored, and a higher one replaces a lower.
type BulkPhase uint8

const (
	BulkRunning  BulkPhase = 0
	BulkStopping BulkPhase = 1 // what it queued is yet to be taken back
	BulkStopped  BulkPhase = 2
	BulkDone     BulkPhase = 3
)

// BulkRetry is a bulk retry, without its counts.
type BulkRetry struct {
	ID                   uuid.UUID
	Phase                BulkPhase
	CreatedAt, UpdatedAt time.Time
	Actor, Note          string
	Filter               wire.CallFilter
	AllowDuplicate       bool
}

// BulkResult is what became of one call of a bulk retry. The values are stored,
// the view bulk_retry_calls names them, and a higher one replaces a lower.
type BulkResult uint8

const (
	BulkMatched   BulkResult = 0
	BulkSkipped   BulkResult = 1
	BulkUnsafe    BulkResult = 2
	BulkNotSealed BulkResult = 3
	BulkQueued    BulkResult = 4
	BulkWithdrawn BulkResult = 5
	BulkFailed    BulkResult = 6
	BulkDelivered BulkResult = 7
)

// Count adds n calls with this result to the counts.
func (r BulkResult) Count(c *wire.BulkCounts, n int64) {
	switch {
	case r >= BulkQueued:
		c.Queued += n
	case r != BulkMatched:
		c.Skipped += n
	}
	switch r {
	case BulkUnsafe:
		c.Unsafe += n
	case BulkNotSealed:
		c.NotSealed += n
	case BulkWithdrawn:
		c.Withdrawn += n
	case BulkFailed:
		c.Failed += n
	case BulkDelivered:
		c.Delivered += n
	}
}

// BulkCall is one call of a bulk retry.
type BulkCall struct {
	ID uuid.UUID
	Queue
	Result BulkResult
}

// StartBulk notes which calls match, without bringing them here, and then stores the bulk retry.
func (s *Store) StartBulk(ctx context.Context, b BulkRetry) error {
	m, err := s.prepareSearch(ctx, Search{CallFilter: b.Filter, InBodies: true})
	if err == nil {
		err = s.conn.Exec(ctx, "INSERT INTO bulk_calls SELECT {bulk:UUID}, created_at, id, api, workload, 0 "+m.sql,
			m.within(m.from, m.to, clickhouse.Named("bulk", b.ID.String()))...)
	}
	if err != nil {
		return fmt.Errorf("list the calls of a bulk retry: %w", err)
	}
	return s.PutBulk(ctx, b)
}

// PutBulk stores a bulk retry in its phase.
func (s *Store) PutBulk(ctx context.Context, b BulkRetry) error {
	err := s.insert(ctx, "INSERT INTO bulk_retries", 1, func(batch driver.Batch, _ int) error {
		return batch.Append(b.ID, uint8(b.Phase), b.CreatedAt, b.UpdatedAt, b.Actor, b.Note, b.Filter.Values().Encode(), b.AllowDuplicate)
	})
	if err != nil {
		return fmt.Errorf("store the bulk retry: %w", err)
	}
	return nil
}

// Bulk returns the bulk retry with this id, if there is one.
func (s *Store) Bulk(ctx context.Context, id uuid.UUID) (_ BulkRetry, found bool, _ error) {
	all, err := s.bulksWhere(ctx, "id = {id:UUID}", clickhouse.Named("id", id.String()))
	if len(all) == 0 {
		return BulkRetry{}, false, err
	}
	return all[0], true, nil
}

// Bulks returns bulk retries, newest first, from after the given one; uuid.Nil starts at the top.
func (s *Store) Bulks(ctx context.Context, after uuid.UUID, limit int) ([]BulkRetry, error) {
	return s.bulksWhere(ctx, "empty({after:UUID}) OR toString(id) < toString({after:UUID}) ORDER BY toString(id) DESC LIMIT {limit:UInt32}",
		clickhouse.Named("after", after.String()), clickhouse.Named("limit", limit))
}

// ActiveBulks returns the bulk retries that have work left, oldest first.
func (s *Store) ActiveBulks(ctx context.Context) ([]BulkRetry, error) {
	return s.bulksWhere(ctx, "phase < {stopped:UInt8} ORDER BY created_at", clickhouse.Named("stopped", uint8(BulkStopped)))
}

func (s *Store) bulksWhere(ctx context.Context, condition string, args ...any) ([]BulkRetry, error) {
	rows, err := s.conn.Query(ctx, "SELECT * FROM bulk_retries FINAL WHERE "+condition+" SETTINGS select_sequential_consistency = 1", args...)
	all, err := collect(rows, err, func(row driver.Rows, b *BulkRetry) error {
		var filter string
		if err := row.Scan(&b.ID, (*uint8)(&b.Phase), &b.CreatedAt, &b.UpdatedAt, &b.Actor, &b.Note, &filter, &b.AllowDuplicate); err != nil {
			return err
		}
		// The calls were listed at the start, so the filter only describes them. What can
		// be read of it will do, where an error would hold up every bulk retry.
		values, _ := url.ParseQuery(filter)
		b.Filter, _ = wire.ParseCallFilter(values, b.CreatedAt)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read bulk retries: %w", err)
	}
	return all, nil
}

// BulkCounts returns how many calls a bulk retry matched, and what became of them.
func (s *Store) BulkCounts(ctx context.Context, id uuid.UUID) (matched int64, counts wire.BulkCounts, _ error) {
	rows, err := s.conn.Query(ctx, `SELECT result, toInt64(count()) FROM bulk_calls FINAL WHERE bulk_id = {id:UUID}
		GROUP BY result SETTINGS select_sequential_consistency = 1`, clickhouse.Named("id", id.String()))
	_, err = collect(rows, err, func(row driver.Rows, result *BulkResult) error {
		var n int64
		err := row.Scan((*uint8)(result), &n)
		matched += n
		result.Count(&counts, n)
		return err
	})
	if err != nil {
		return 0, counts, fmt.Errorf("count a bulk retry's calls: %w", err)
	}
	return matched, counts, nil
}

// OpenBulkCalls returns the oldest calls that are matched or queued: at most
// perQueue for each queue, so that one which is held does not hold up the rest.
func (s *Store) OpenBulkCalls(ctx context.Context, id uuid.UUID, perQueue, limit int) ([]BulkCall, error) {
	const query = `SELECT id, api, workload, result FROM bulk_calls FINAL
		WHERE bulk_id = {bulk:UUID} AND result IN ({matched:UInt8}, {queued:UInt8})
		ORDER BY bulk_id, created_at, id LIMIT {each:UInt32} BY api, workload LIMIT {limit:UInt32}
		SETTINGS select_sequential_consistency = 1`
	rows, err := s.conn.Query(ctx, query, clickhouse.Named("bulk", id.String()), clickhouse.Named("each", perQueue), clickhouse.Named("limit", limit),
		clickhouse.Named("matched", uint8(BulkMatched)), clickhouse.Named("queued", uint8(BulkQueued)))
	calls, err := collect(rows, err, func(row driver.Rows, c *BulkCall) error {
		return row.Scan(&c.ID, &c.API, &c.Workload, (*uint8)(&c.Result))
	})
	if err != nil {
		return nil, fmt.Errorf("read a bulk retry's calls: %w", err)
	}
	return calls, nil
}

// PutBulkCalls stores what became of calls of a bulk retry.
func (s *Store) PutBulkCalls(ctx context.Context, id uuid.UUID, calls []BulkCall) error {
	err := s.insert(ctx, "INSERT INTO bulk_calls", len(calls), func(batch driver.Batch, i int) error {
		c := &calls[i]
		return batch.Append(id, call.CreatedAt(c.ID), c.ID, c.API, c.Workload, uint8(c.Result))
	})
	if err != nil {
		return fmt.Errorf("store a bulk retry's results: %w", err)
	}
	return nil
}
