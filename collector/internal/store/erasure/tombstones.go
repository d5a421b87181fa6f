package erasure

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
)

// AddFound notes calls that hold an erasure's value.
func (s *Store) AddFound(ctx context.Context, erasureID uuid.UUID, keys []model.Key) error {
	return s.db.Insert(ctx, "INSERT INTO erasure_calls (created_at, id, workload, erasure_id)", len(keys), func(batch driver.Batch, i int) error {
		return batch.Append(call.CreatedAt(keys[i].ID), keys[i].ID, keys[i].Workload, erasureID)
	})
}

// Found returns about so many of those, oldest first, from after a call.
func (s *Store) Found(ctx context.Context, erasureID, after uuid.UUID, limit int) ([]model.Key, error) {
	rows, err := s.db.Query(ctx, "SELECT id, workload FROM erasure_calls WHERE erasure_id = {erasure:UUID} AND "+store.AfterID+
		" ORDER BY created_at, id LIMIT {limit:UInt32} WITH TIES",
		append(store.After(after), clickhouse.Named("erasure", erasureID.String()), clickhouse.Named("limit", limit))...)
	return store.Collect(rows, err, scanKey)
}

// Tombstones returns those of the calls with these ids that are erased.
func (s *Store) Tombstones(ctx context.Context, ids []uuid.UUID) ([]model.Key, error) {
	keys, err := store.QueryByIDs(ctx, s.db, "SELECT id, workload FROM erasure_calls WHERE "+store.AmongIDs+" AND "+s.isTombstone(), ids, scanKey)
	if err != nil {
		return nil, fmt.Errorf("read tombstones: %w", err)
	}
	return keys, nil
}

// NewestFound is when the newest call that any erasure has found was made.
func (s *Store) NewestFound(ctx context.Context) (made time.Time, _ error) {
	if err := s.db.QueryRow(ctx, "SELECT max(created_at) FROM erasure_calls").Scan(&made); err != nil {
		return made, fmt.Errorf("read tombstones: %w", err)
	}
	return made, nil
}

func (s *Store) isTombstone() string {
	return "erasure_id IN " + s.inPhases(model.ErasureRemoving, model.ErasureDone)
}

func scanKey(row driver.Rows, key *model.Key) error { return row.Scan(&key.ID, &key.Workload) }
