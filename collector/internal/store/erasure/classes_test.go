package erasure

import (
	"slices"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/collector/internal/store/chtest"
	"github.com/outrigger-io/outrigger/collector/internal/store/storetest"
)

func TestMain(m *testing.M) { chtest.Main(m) }

func TestEveryTextColumnIsClassed(t *testing.T) {
	db := storetest.New(t)
	columns := func(condition string) []string {
		rows, err := db.Query(t.Context(), `SELECT concat(table, '.', name) FROM system.columns WHERE database = currentDatabase()
			AND table IN (SELECT name FROM system.tables WHERE database = currentDatabase() AND NOT endsWith(engine, 'View')) AND `+condition)
		found, err := store.Collect(rows, err, func(row driver.Rows, name *string) error { return row.Scan(name) })
		require.NoError(t, err)
		return found
	}
	stored, fixed := columns("match(type, 'String|JSON|Dynamic|Object')"), columns("is_in_sorting_key")

	var classed []string
	for _, table := range tables {
		for _, column := range slices.Concat(table.kept, table.content, table.texts, table.sealed, table.labels, table.series) {
			classed = append(classed, table.name+"."+column)
		}
		for _, column := range slices.Concat(table.content, table.texts, table.sealed, table.labels, table.series) {
			assert.Contains(t, stored, table.name+"."+column)
		}
		for _, column := range table.texts {
			assert.NotContains(t, fixed, table.name+"."+column, "a column of the key is a label")
		}
		_, err := New(db).findIn(t.Context(), nil, table, func(string, uuid.UUID) bool { return false })
		assert.NoError(t, err, table.name)
	}
	for _, column := range stored {
		assert.True(t, slices.Contains(classed, column), "%s can hold text: say in classes.go what an erasure does with it", column)
	}
}
