package erasure

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

// Empty takes the content of an erasure's calls off the disk, and reports whether any was left.
func (s *Store) Empty(ctx context.Context, erasureID uuid.UUID) (bool, error) {
	return s.empty(ctx, fmt.Sprintf("erasure_id = '%s'", erasureID))
}

// EmptyAll is Empty for every call that has a tombstone.
func (s *Store) EmptyAll(ctx context.Context) (bool, error) { return s.empty(ctx, s.isTombstone()) }

func (s *Store) empty(ctx context.Context, tombstones string) (found bool, _ error) {
	theirs := fmt.Sprintf("(created_at, id, workload) IN (SELECT created_at, id, workload FROM %s WHERE %s)", s.db.Qualified("erasure_calls"), tombstones)
	for _, t := range tables {
		if len(t.content) == 0 {
			continue
		}
		var left uint64
		err := s.db.QueryRow(ctx, fmt.Sprintf("SELECT count() FROM %s WHERE %s AND %s", t.name, theirs, t.hasContent())).Scan(&left)
		if err == nil && left > 0 {
			found, err = true, s.emptyTable(ctx, t, theirs)
		}
		if err != nil {
			return found, fmt.Errorf("erase from %s: %w", t.name, err)
		}
	}
	return found, nil
}

// emptyTable copies each row without its content and then deletes it, since ClickHouse cannot update a MATERIALIZED column.
func (s *Store) emptyTable(ctx context.Context, t table, theirs string) error {
	columns, values, err := s.copiedColumns(ctx, t)
	if err != nil {
		return err
	}
	copyRows := func(condition string) error {
		return s.db.Exec(ctx, fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %[1]s WHERE %[4]s AND %[5]s SETTINGS insert_deduplicate = 0",
			t.name, columns, values, theirs, condition))
	}
	if err := copyRows(t.hasContent()); err != nil {
		return err
	}
	// A row that has arrived since has no copy, and is left for the next pass.
	copied := fmt.Sprintf("(%s) IN (SELECT %[1]s FROM %s WHERE %s AND NOT %s)", t.row, s.db.Qualified(t.name), theirs, t.hasContent())
	if err := s.db.DeleteWhere(ctx, t.name, strings.Join([]string{theirs, t.hasContent(), copied}, " AND ")); err != nil || t.name != "facts" {
		return err
	}
	// A call's state is versioned by its number of facts, so that must not stay below what it just was.
	return copyRows("kind = 'origin' AND NOT " + t.hasContent())
}

func (t table) hasContent() string {
	if t.name == "records" {
		return "(url != '" + model.Erased + "')"
	}
	return "(notEmpty(`" + strings.Join(t.content, "`) OR notEmpty(`") + "`))"
}

// copiedColumns leaves out the content, which an insert then leaves empty.
func (s *Store) copiedColumns(ctx context.Context, t table) (columns, values string, _ error) {
	rows, err := s.db.Query(ctx, `SELECT name FROM system.columns
		WHERE database = currentDatabase() AND table = {table:String} AND default_kind NOT IN ('ALIAS', 'EPHEMERAL')`, clickhouse.Named("table", t.name))
	names, err := store.Collect(rows, err, func(row driver.Rows, name *string) error { return row.Scan(name) })
	names = slices.DeleteFunc(names, func(name string) bool { return name == "has_sealed" || slices.Contains(t.content, name) })
	columns = "`" + strings.Join(names, "`, `") + "`"
	if t.name == "records" {
		return columns + ", url", columns + ", '" + model.Erased + "'", err
	}
	return columns, columns, err
}
