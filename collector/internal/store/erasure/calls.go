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
	scoped := store.Scoped{Scope: scope}
	readable := slices.DeleteFunc(slices.Clone(records.content), func(column string) bool { return column == "sealed" })
	query := "SELECT id, workload, order_id, " + asTexts(readable) + ", partition, sealed FROM records WHERE " + store.AfterID + " AND " + scoped.HasRecord() + `
		AND received_at <= fromUnixTimestamp64Milli({received:Int64})
		ORDER BY created_at, id LIMIT {limit:UInt32} WITH TIES SETTINGS max_block_size = 128, max_threads = 2`
	rows, err := s.db.Query(ctx, query, append(slices.Concat(store.After(after), scoped.Args()), clickhouse.Named("received", receivedBy.UnixMilli()), clickhouse.Named("limit", limit))...)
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
