package store

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/shared/call"
)

//go:embed sql/stale_states.sql
var staleStatesSQL string

// CallState is the fold of a call's facts, as the calls view shows it.
type CallState struct {
	Key
	Facts       uint32 // how many rows were folded
	API         string
	State       call.State
	Reason      call.Reason
	RetryCount  uint32
	Outcome     call.Outcome
	Status      uint16
	LastOrderID uuid.UUID
	OwedSince   time.Time // from when max_age runs
	DueAt       time.Time
	UpdatedAt   time.Time
}

// PutStates stores folds. One that saw fewer facts never replaces one that saw more.
func (s *Store) PutStates(ctx context.Context, states []CallState) error {
	err := s.insert(ctx, "INSERT INTO call_states", len(states), func(batch driver.Batch, i int) error {
		c := &states[i]
		return batch.Append(call.CreatedAt(c.ID), c.ID, c.Workload, c.Facts, c.API, string(c.State), string(c.Reason),
			c.RetryCount, string(c.Outcome), c.Status, c.LastOrderID, c.OwedSince, c.DueAt, c.UpdatedAt)
	})
	if err != nil {
		return fmt.Errorf("insert call states: %w", err)
	}
	return nil
}

// Owed is a call that waits for a retry.
type Owed struct {
	ID    uuid.UUID
	DueAt time.Time
}

// OwedCalls returns a page of the queue's waiting calls that have been owed
// since before the given time. The next page comes after the last id of this one.
func (s *Store) OwedCalls(ctx context.Context, queue Queue, before time.Time, after uuid.UUID, limit int) ([]Owed, error) {
	const query = `SELECT id, due_at FROM call_states FINAL
		WHERE created_at >= fromUnixTimestamp64Milli({from:Int64})
			AND (created_at, id) > (fromUnixTimestamp64Milli({from:Int64}), {after:UUID})
			AND api = {api:String} AND workload = {workload:String} AND state = 'retrying'
			AND owed_since < fromUnixTimestamp64Milli({before:Int64})
		ORDER BY created_at, id LIMIT {limit:UInt32}`
	rows, err := s.conn.Query(ctx, query, clickhouse.Named("from", call.CreatedAt(after).UnixMilli()),
		clickhouse.Named("after", after.String()), clickhouse.Named("api", queue.API), clickhouse.Named("workload", queue.Workload),
		clickhouse.Named("before", before.UnixMilli()), clickhouse.Named("limit", limit))
	owed, err := collect(rows, err, func(row driver.Rows, o *Owed) error { return row.Scan(&o.ID, &o.DueAt) })
	if err != nil {
		return nil, fmt.Errorf("list waiting calls: %w", err)
	}
	return owed, nil
}

// StaleStates returns calls that gained a fact in the period and have not been
// folded since, as when a collector died between the two inserts.
func (s *Store) StaleStates(ctx context.Context, from, to time.Time, limit int) ([]uuid.UUID, error) {
	rows, err := s.conn.Query(ctx, staleStatesSQL,
		clickhouse.Named("from", from.UnixMilli()), clickhouse.Named("to", to.UnixMilli()), clickhouse.Named("limit", limit))
	ids, err := collect(rows, err, func(row driver.Rows, id *uuid.UUID) error { return row.Scan(id) })
	if err != nil {
		return nil, fmt.Errorf("look for stale call states: %w", err)
	}
	return ids, nil
}
