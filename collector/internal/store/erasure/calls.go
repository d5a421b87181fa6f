package erasure

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

// CountCalls is about how many calls there are to search.
func (s *Store) CountCalls(ctx context.Context) (count uint64, _ error) {
	return count, s.db.QueryRow(ctx, "SELECT count() FROM records WHERE attempt = 0").Scan(&count)
}

// Read visits about so many rows, replaced versions included, from after a call. Each call's
// rows come together, and none is cut off. It leaves out those received after the given time.
func (s *Store) Read(ctx context.Context, scope *model.Scope, after uuid.UUID, receivedBy time.Time, limit int, visit func(model.Content) error) error {
	const page = store.AfterID + ` AND received_at <= fromUnixTimestamp64Milli({received:Int64})
		ORDER BY created_at, id LIMIT {limit:UInt32} WITH TIES`
	return s.read(ctx, scope, page, visit, append(store.After(after), clickhouse.Named("received", receivedBy.UnixMilli()), clickhouse.Named("limit", limit))...)
}

// ReadCopies visits the edited copies that have been made since the given time, and have no tombstone.
func (s *Store) ReadCopies(ctx context.Context, scope *model.Scope, since time.Time, visit func(model.Content) error) error {
	copies := `created_at >= fromUnixTimestamp64Milli({since:Int64}) AND parent_id IS NOT NULL
		AND (id, workload) NOT IN (SELECT id, workload FROM erasure_calls WHERE ` + s.isTombstone() + ")"
	return s.read(ctx, scope, copies, visit, clickhouse.Named("since", since.UnixMilli()))
}

func (s *Store) read(ctx context.Context, scope *model.Scope, where string, visit func(model.Content) error, args ...any) error {
	scoped := store.Scoped{Scope: scope}
	readable := slices.DeleteFunc(slices.Clone(records.content), func(column string) bool { return column == "sealed" })
	query := "SELECT id, workload, order_id, " + asTexts(readable) + ", partition, sealed FROM records WHERE " + scoped.HasRecord() + " AND " + where
	rows, err := s.db.Query(ctx, query+" SETTINGS max_block_size = 128, max_threads = 2", slices.Concat(args, scoped.Args())...)
	if err != nil {
		return fmt.Errorf("read calls: %w", err)
	}
	defer rows.Close()
	for rows.Next() {
		var c model.Content
		var sealed string
		if err := rows.Scan(&c.ID, &c.Workload, &c.ErrandID, &c.Texts, &c.Partition, &sealed); err != nil {
			return err
		}
		c.Sealed = []byte(sealed)
		if err := visit(c); err != nil {
			return err
		}
	}
	return rows.Err()
}
