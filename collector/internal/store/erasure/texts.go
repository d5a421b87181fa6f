package erasure

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

// rowsAMutation keeps a statement under the server's default max_query_size.
const rowsAMutation = 5000

// Holds reports whether a text holds the value. sealedFor is the id that it is sealed under, or zero if it is in clear.
type Holds func(text string, sealedFor uuid.UUID) bool

// CountTexts counts the notes, filters, programs and labels outside calls that hold the value, and reports whether any is a label.
func (s *Store) CountTexts(ctx context.Context, scope *model.Scope, holds Holds) (count uint64, labelled bool, _ error) {
	for _, t := range tables {
		found, err := s.findIn(ctx, scope, t, holds)
		if err != nil {
			return 0, false, err
		}
		for column, rows := range found {
			count, labelled = count+uint64(len(rows)), labelled || slices.Contains(t.labels, column)
		}
		hashes, err := s.findInUsage(ctx, scope, t, holds)
		if err != nil {
			return 0, false, err
		}
		count += uint64(len(hashes))
	}
	return count, labelled, nil
}

// RemoveTexts removes those, and reports whether there were any. A text goes as a whole: to keep
// the rest would write it in a mutation's file, beyond the reach of the next person's erasure.
func (s *Store) RemoveTexts(ctx context.Context, scope *model.Scope, holds Holds) (removed bool, _ error) {
	for _, t := range tables {
		found, err := s.findIn(ctx, scope, t, holds)
		if err != nil {
			return removed, err
		}
		for column, rows := range found {
			for some := range slices.Chunk(slices.Collect(maps.Keys(rows)), rowsAMutation) {
				if err := s.removeFrom(ctx, t, column, some); err != nil {
					return removed, fmt.Errorf("erase from %s.%s: %w", t.name, column, err)
				}
				removed = true
			}
		}
		hashes, err := s.findInUsage(ctx, scope, t, holds)
		if err == nil && len(hashes) > 0 {
			removed, err = true, s.removeFromUsage(ctx, scope, t, hashes)
		}
		if err != nil {
			return removed, err
		}
	}
	return removed, nil
}

func (s *Store) removeFrom(ctx context.Context, t table, column string, rows []string) error {
	among := fmt.Sprintf("%s IN (%s)", t.rowHash(), strings.Join(rows, ", "))
	if slices.Contains(t.labels, column) {
		return s.db.DeleteWhere(ctx, t.name, among)
	}
	// As in emptyTable, but the copy has a marker in place of the text.
	marker := "'" + cmp.Or(replacements[column], model.Erased) + "'"
	t.content = []string{column}
	columns, _, err := s.copiedColumns(ctx, t)
	if err != nil {
		return err
	}
	holding := fmt.Sprintf("%s AND %s NOT IN ('', %s)", among, column, marker)
	err = s.db.Exec(ctx, fmt.Sprintf("INSERT INTO %s (%s, %s) SELECT %[2]s, %[4]s FROM %[1]s WHERE %[5]s SETTINGS insert_deduplicate = 0", t.name, columns, column, marker, holding))
	if err != nil {
		return err
	}
	return s.db.DeleteWhere(ctx, t.name, holding)
}

// rowHash takes in the labels, since the rows of two partitions may be otherwise alike.
func (t table) rowHash() string {
	return "sipHash64(" + strings.Join(append([]string{t.row}, t.labels...), ", ") + ")"
}

// findIn returns, by column, the hashes of the rows that hold the value. It reads replaced versions too.
func (s *Store) findIn(ctx context.Context, scope *model.Scope, t table, holds Holds) (map[string]map[string]bool, error) {
	columns := slices.Concat(t.texts, t.sealed, t.labels)
	if len(columns) == 0 {
		return nil, nil
	}
	id := "defaultValueOfTypeName('UUID')"
	if len(t.sealed) > 0 {
		id = "id"
	}
	scoped := store.Scoped{Scope: scope}
	rows, err := s.db.Query(ctx, fmt.Sprintf("SELECT toString(%s), %s, %s FROM %s WHERE %s", t.rowHash(), id, asTexts(columns), t.name, t.within(scoped)), scoped.Args()...)
	if err != nil {
		return nil, fmt.Errorf("search %s: %w", t.name, err)
	}
	defer rows.Close()
	found := map[string]map[string]bool{}
	for rows.Next() {
		var row string
		var texts []string
		var id uuid.UUID
		if err := rows.Scan(&row, &id, &texts); err != nil {
			return nil, err
		}
		for i, column := range columns {
			var sealedFor uuid.UUID
			if slices.Contains(t.sealed, column) {
				sealedFor = id
			}
			if !holds(texts[i], sealedFor) {
				continue
			}
			if found[column] == nil {
				found[column] = map[string]bool{}
			}
			found[column][row] = true
		}
	}
	return found, rows.Err()
}

// within is the condition for the table's rows in a scope. Those that name neither owners nor an API are nobody's.
func (t table) within(scoped store.Scoped) string {
	switch {
	case slices.Contains(t.kept, "owners"):
		return scoped.Covers()
	case slices.Contains(t.kept, "api"):
		return scoped.HasAPI()
	}
	return strconv.FormatBool(scoped.Scope == nil)
}

// asTexts selects columns of any type as one array.
func asTexts(columns []string) string {
	return "CAST([toString(`" + strings.Join(columns, "`), toString(`") + "`)], 'Array(String)')"
}
