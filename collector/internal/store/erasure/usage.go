package erasure

import (
	"context"
	"fmt"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

// The texts of a row of usage, as SQL. A total stands for its mean, which is the field's value if that is some one's id.
const (
	pairText   = "concat(toString(name), '=', toString(value))"
	totalText  = "concat(toString(name), '=', toString(value / (calls + retries)))"
	usageTexts = `arrayConcat(CAST(endpoints, 'Array(String)'),
		arrayFlatten(arrayMap(pairs -> arrayMap((name, value) -> ` + pairText + `, mapKeys(pairs), mapValues(pairs)), arrayConcat(label_sets, field_sets))),
		arrayFlatten(arrayMap((pairs, calls, retries) -> arrayMap((name, value) -> ` + totalText + `, mapKeys(pairs), mapValues(pairs)), total_sets, call_counts, retry_counts)))`
)

// findInUsage returns the hashes of the texts that hold the value. It reads replaced versions too.
func (s *Store) findInUsage(ctx context.Context, scope *model.Scope, t table, holds Holds) (hashes []uint64, _ error) {
	if len(t.series) == 0 {
		return nil, nil
	}
	scoped := store.Scoped{Scope: scope}
	rows, err := s.db.Query(ctx, "SELECT arrayJoin(arrayDistinct("+usageTexts+")) AS text, sipHash64(text) FROM "+t.name+" WHERE "+scoped.HasRecord()+
		" GROUP BY text SETTINGS max_threads = 2, max_block_size = 256, max_bytes_before_external_group_by = 268435456", scoped.Args()...)
	if err != nil {
		return nil, fmt.Errorf("search %s: %w", t.name, err)
	}
	defer rows.Close()
	for rows.Next() {
		var text string
		var hash uint64
		if err := rows.Scan(&text, &hash); err != nil {
			return nil, err
		}
		if holds(text, uuid.Nil) {
			hashes = append(hashes, hash)
		}
	}
	return hashes, rows.Err()
}

// removeFromUsage replaces each row that has one of the texts with a copy that has its counts without them.
func (s *Store) removeFromUsage(ctx context.Context, scope *model.Scope, t table, hashes []uint64) error {
	const (
		sought  = " IN {hashes:Array(UInt64)}"
		without = "arrayMap(pairs -> mapFilter((name, value) -> NOT sipHash64(" + pairText + ")" + sought + ", pairs), "
		scrub   = "arrayMap(text -> if(sipHash64(toString(text))" + sought + ", '" + model.Erased + "', toString(text)), endpoints), " +
			without + "label_sets), " + without + "field_sets), " +
			"arrayMap((pairs, calls, retries) -> mapFilter((name, value) -> NOT sipHash64(" + totalText + ")" + sought + ", pairs), total_sets, call_counts, retry_counts)"
	)
	scoped := store.Scoped{Scope: scope}
	holding := scoped.HasRecord() + " AND arrayExists(text -> sipHash64(text)" + sought + ", " + usageTexts + ")"
	t.content = t.series
	columns, _, err := s.copiedColumns(ctx, t)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(hashes, rowsAMutation/5) {
		args := append(scoped.Args(), clickhouse.Named("hashes", some))
		rows, err := s.db.Query(ctx, "SELECT DISTINCT _partition_id FROM "+t.name+" WHERE "+holding, args...)
		partitions, err := store.Collect(rows, err, func(row driver.Rows, id *string) error { return row.Scan(id) })
		if err == nil {
			err = s.db.Exec(ctx, fmt.Sprintf(`INSERT INTO %s (%s, endpoints, label_sets, field_sets, total_sets) SELECT %[2]s, %s FROM %[1]s FINAL WHERE %[4]s
				SETTINGS insert_deduplicate = 0, max_block_size = 256`, t.name, columns, scrub, holding), args...)
		}
		// Of two rows with one version a merge keeps the later, and unlike a mutation it writes down no trace of what went.
		for i := 0; i < len(partitions) && err == nil; i++ {
			err = s.db.Exec(ctx, fmt.Sprintf("OPTIMIZE TABLE %s PARTITION ID '%s' FINAL SETTINGS optimize_throw_if_noop = 1, alter_sync = 2", t.name, partitions[i]))
		}
		if err != nil {
			return fmt.Errorf("erase from %s: %w", t.name, err)
		}
	}
	return nil
}
