package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/cenkalti/backoff/v5"
)

// Refusals that end by themselves, as soon as replicas have fetched a part.
const (
	codeQuorumPending = 286 // the table's previous insert has yet to reach its quorum
	codeReplicaBehind = 289 // this replica lacks an insert that has
)

// replicaPatience bounds the wait of a caller that has no deadline.
// Limit: how long a statement is repeated while a ClickHouse replica is behind.
const replicaPatience = 30 * time.Second

// requireQuorum has an insert wait for a majority of replicas, and a read see every
// insert that was acknowledged. Tables that are not replicated ignore these settings.
func requireQuorum(settings clickhouse.Settings) {
	if _, chosen := settings["insert_quorum"]; !chosen {
		settings["insert_quorum"] = "auto"
	}
	// ClickHouse keeps reads consistent only while a table takes one insert at a time.
	settings["insert_quorum_parallel"] = 0
	settings["select_sequential_consistency"] = 1
	// An insert that is repeated because a view's table refused it must reach that table.
	settings["deduplicate_blocks_in_dependent_materialized_views"] = 1
}

func waitsForReplicas(err error) bool {
	refusal, ok := errors.AsType[*clickhouse.Exception](err)
	return ok && (refusal.Code == codeQuorumPending || refusal.Code == codeReplicaBehind)
}

// patiently repeats a statement while replicas catch up. An insert that spans
// partitions may then store some rows twice, which every table tolerates.
func patiently(ctx context.Context, statement func() error) error {
	pace := backoff.ExponentialBackOff{InitialInterval: 10 * time.Millisecond, MaxInterval: 100 * time.Millisecond, Multiplier: 1.5, RandomizationFactor: 0.5}
	for began := time.Now(); ; {
		err := statement()
		if !waitsForReplicas(err) || time.Since(began) > replicaPatience {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		case <-time.After(pace.NextBackOff()):
		}
	}
}

// Exec runs a statement that returns no rows.
func (db *DB) Exec(ctx context.Context, query string, args ...any) error {
	return patiently(ctx, func() error { return db.Conn.Exec(ctx, query, args...) })
}

// Query runs a query that sees every acknowledged insert.
func (db *DB) Query(ctx context.Context, query string, args ...any) (rows driver.Rows, err error) {
	err = patiently(ctx, func() error {
		rows, err = db.Conn.Query(ctx, query, args...)
		return err
	})
	return rows, err
}

// QueryRow is Query for one row.
func (db *DB) QueryRow(ctx context.Context, query string, args ...any) (row driver.Row) {
	_ = patiently(ctx, func() error {
		row = db.Conn.QueryRow(ctx, query, args...)
		return row.Err()
	})
	return row
}

// InsertBatch sends what fill appends, and may call it again with an empty batch.
// The statement begins "INSERT INTO table ".
func (db *DB) InsertBatch(ctx context.Context, statement string, fill func(driver.Batch) error) error {
	defer db.writes.Add(1)
	if db.replicated.Load() {
		// This collector's inserts queue here, so that only other collectors' are refused.
		table, _, _ := strings.Cut(statement, "(")
		stored, _ := db.turns.LoadOrStore(table, make(chan struct{}, 1))
		turn := stored.(chan struct{})
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return patiently(ctx, func() error {
		batch, err := db.PrepareBatch(ctx, statement)
		if err != nil {
			return err
		}
		defer batch.Close()
		if err := fill(batch); err != nil {
			return err
		}
		return batch.Send()
	})
}
