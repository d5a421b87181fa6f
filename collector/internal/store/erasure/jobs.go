// Package erasure is the queries that find and remove a person's data.
//
// The value never reaches ClickHouse, whose query log and mutation files would keep it.
// Text is read out and compared in the collector, and rows are then named by their keys.
package erasure

import (
	"context"
	"fmt"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

// Store is erasure's part of a database.
type Store struct{ db *store.DB }

// New returns the store in a database.
func New(db *store.DB) *Store { return &Store{db: db} }

const jobColumns = `id, version, phase, created_at, updated_at, actor, note, dry_run, allow_many, sealed, cursor, removed_at, trouble,
	total, searched, matched, owed, undelivered, unreadable, texts, labelled, sample, owners, joined, joined_sample`

// Put stores an erasure as it stands.
func (s *Store) Put(ctx context.Context, e model.Erasure) error {
	err := s.db.Insert(ctx, "INSERT INTO erasures ("+jobColumns+")", 1, func(batch driver.Batch, _ int) error {
		return batch.Append(e.ID, uint64(e.Phase)<<32|uint64(e.Seq), uint8(e.Phase), e.CreatedAt, e.UpdatedAt, e.Actor, e.Note, e.DryRun, e.AllowMany,
			string(e.Sealed), e.Cursor, e.RemovedAt, e.Trouble, e.Total, e.Searched, e.Matched, e.Owed, e.Undelivered, e.Unreadable, e.Texts, e.Labelled, e.Sample, e.Owners,
			e.Joined, e.JoinedSample)
	})
	if err != nil {
		return fmt.Errorf("store the erasure: %w", err)
	}
	return nil
}

// Get returns the erasure with this id, if there is one.
func (s *Store) Get(ctx context.Context, id uuid.UUID) (_ model.Erasure, found bool, _ error) {
	all, err := s.where(ctx, "id = {id:UUID}", clickhouse.Named("id", id.String()))
	if len(all) == 0 {
		return model.Erasure{}, false, err
	}
	return all[0], true, nil
}

// List returns erasures, newest first, from after the given one; uuid.Nil starts at the top.
func (s *Store) List(ctx context.Context, scope *model.Scope, after uuid.UUID, limit int) ([]model.Erasure, error) {
	scoped := store.Scoped{Scope: scope}
	return s.where(ctx, scoped.Covers()+" AND (empty({after:UUID}) OR toString(id) < toString({after:UUID})) ORDER BY toString(id) DESC LIMIT {limit:UInt32}",
		append(scoped.Args(), clickhouse.Named("after", after.String()), clickhouse.Named("limit", limit))...)
}

// Active returns the erasures that have work left, oldest first.
func (s *Store) Active(ctx context.Context) ([]model.Erasure, error) {
	return s.where(ctx, fmt.Sprintf("phase < %d ORDER BY created_at", model.ErasureDone))
}

func (s *Store) where(ctx context.Context, condition string, args ...any) ([]model.Erasure, error) {
	rows, err := s.db.Query(ctx, "SELECT "+jobColumns+" FROM erasures FINAL WHERE "+condition, args...)
	all, err := store.Collect(rows, err, func(row driver.Rows, e *model.Erasure) error {
		var version uint64
		var sealed string
		err := row.Scan(&e.ID, &version, (*uint8)(&e.Phase), &e.CreatedAt, &e.UpdatedAt, &e.Actor, &e.Note, &e.DryRun, &e.AllowMany,
			&sealed, &e.Cursor, &e.RemovedAt, &e.Trouble, &e.Total, &e.Searched, &e.Matched, &e.Owed, &e.Undelivered, &e.Unreadable, &e.Texts, &e.Labelled, &e.Sample, &e.Owners,
			&e.Joined, &e.JoinedSample)
		e.Seq, e.Sealed = uint32(version), []byte(sealed)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read erasures: %w", err)
	}
	return all, nil
}

// Tidy removes the sealed values of the erasures that have ended, and the calls found by those that were refused.
func (s *Store) Tidy(ctx context.Context) error {
	if err := s.db.DeleteWhere(ctx, "erasures", "sealed != '' AND id IN "+s.inPhases(model.ErasureDone, model.ErasureRefused)); err != nil {
		return err
	}
	return s.db.DeleteWhere(ctx, "erasure_calls", "erasure_id IN "+s.inPhases(model.ErasureRefused, model.ErasureRefused))
}

// inPhases is a subquery for the ids of erasures.
func (s *Store) inPhases(first, last model.ErasurePhase) string {
	return fmt.Sprintf("(SELECT id FROM %s WHERE phase BETWEEN %d AND %d)", s.db.Qualified("erasures"), first, last)
}
