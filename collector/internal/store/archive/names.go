package archive

import (
	"context"
	"fmt"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

// Spellings returns how stored calls spell a name, whatever its case. It is empty for one that none has.
func (a *Archive) Spellings(ctx context.Context, kind model.NameKind, name string) ([]string, error) {
	// The small tables know nearly every name. Only the newest, and a typo, take a reading of the records.
	sources := map[model.NameKind][]string{model.NameAPI: {"rollups", "call_states"}, model.NameOwner: {"rollups"}, model.NameWorkload: {"rollups"}}
	for _, table := range append(sources[kind], "records") {
		query := fmt.Sprintf("SELECT DISTINCT toString(%[1]s) FROM %[2]s WHERE lowerUTF8(%[1]s) = lowerUTF8({name:String}) LIMIT 10", kind, table)
		rows, err := a.db.Query(ctx, query, clickhouse.Named("name", name))
		found, err := store.Collect(rows, err, func(row driver.Rows, name *string) error { return row.Scan(name) })
		if err != nil || len(found) > 0 {
			return found, err
		}
	}
	return nil, nil
}

// CompleteID returns up to two ids, of calls or of audited acts, that start or end with the digits.
func (a *Archive) CompleteID(ctx context.Context, digits string) ([]uuid.UUID, error) {
	const query = `SELECT DISTINCT id FROM (
		SELECT id FROM audit_log UNION ALL SELECT toUUIDOrZero(target) FROM audit_log UNION ALL SELECT id FROM records)
		WHERE notEmpty(id) AND ` + idHasEnd + ` LIMIT 2`
	rows, err := a.db.Query(ctx, query, clickhouse.Named("short", digits))
	return store.Collect(rows, err, func(row driver.Rows, id *uuid.UUID) error { return row.Scan(id) })
}
