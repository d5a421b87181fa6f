package ledger

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
)

//go:embed sql/stale_states.sql
var staleStatesSQL string

// PutStates stores folds. One that saw fewer facts never replaces one that saw more.
func (l *Ledger) PutStates(ctx context.Context, states []model.CallState) error {
	const insert = `INSERT INTO call_states (created_at, id, workload, facts, api, state, reason,
		retry_count, outcome, status, last_order_id, owed_since, due_at, updated_at, duplicate_of, partition)`
	err := l.db.Insert(ctx, insert, len(states), func(batch driver.Batch, i int) error {
		c := &states[i]
		return batch.Append(call.CreatedAt(c.ID), c.ID, c.Workload, c.Facts, c.API, string(c.State), string(c.Reason),
			c.RetryCount, string(c.Outcome), c.Status, c.LastErrandID, c.OwedSince, c.DueAt, c.UpdatedAt, store.Nullable(&c.DuplicateOf), string(c.Partition))
	})
	if err != nil {
		return fmt.Errorf("insert call states: %w", err)
	}
	return nil
}

// StaleStates returns calls that gained a fact in the period and have not been
// folded since, as when a collector died between the two inserts.
func (l *Ledger) StaleStates(ctx context.Context, from, to time.Time, limit int) ([]uuid.UUID, error) {
	// A fold reaches owed last, so that is the place to look while it is sure to have a row.
	folds := "owed"
	if time.Since(from) > EndedKept/2 {
		folds = "call_states"
	}
	rows, err := l.db.Query(ctx, staleStatesSQL, clickhouse.Named("folds", folds),
		clickhouse.Named("from", from.UnixMilli()), clickhouse.Named("to", to.UnixMilli()), clickhouse.Named("limit", limit))
	ids, err := store.Collect(rows, err, func(row driver.Rows, id *uuid.UUID) error { return row.Scan(id) })
	if err != nil {
		return nil, fmt.Errorf("look for stale call states: %w", err)
	}
	return ids, nil
}

// FactsFolded returns how many facts the stored state of each of these calls has seen.
func (l *Ledger) FactsFolded(ctx context.Context, ids []uuid.UUID) (map[model.Key]int, error) {
	const query = "SELECT id, workload, max(facts) FROM call_states WHERE " + store.AmongIDs + " GROUP BY id, workload"
	states, err := store.QueryByIDs(ctx, l.db, query, ids, func(row driver.Rows, c *model.CallState) error {
		return row.Scan(&c.ID, &c.Workload, &c.Facts)
	})
	if err != nil {
		return nil, fmt.Errorf("read call states: %w", err)
	}
	folded := make(map[model.Key]int, len(states))
	for _, state := range states {
		folded[state.Key] = int(state.Facts)
	}
	return folded, nil
}

// AwaitingRequest returns those of the calls whose stored state is that they wait for a requested send, or have it under way.
func (l *Ledger) AwaitingRequest(ctx context.Context, ids []uuid.UUID) (map[model.Key]bool, error) {
	const query = "SELECT id, workload FROM call_states FINAL WHERE " + store.AmongIDs + " AND state = 'retrying' AND reason IN ('requested', 'sending')"
	keys, err := store.QueryByIDs(ctx, l.db, query, ids, func(row driver.Rows, k *model.Key) error { return row.Scan(&k.ID, &k.Workload) })
	if err != nil {
		return nil, fmt.Errorf("read call states: %w", err)
	}
	awaiting := make(map[model.Key]bool, len(keys))
	for _, key := range keys {
		awaiting[key] = true
	}
	return awaiting, nil
}
