package ledger

import (
	"context"
	"fmt"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
)

// AppendFacts stores facts durably.
func (l *Ledger) AppendFacts(ctx context.Context, facts []model.Fact) error {
	err := l.db.Insert(ctx, "INSERT INTO facts (created_at, "+factColumns+")", len(facts), func(batch driver.Batch, i int) error {
		r := rowOf(facts[i])
		return batch.Append(call.CreatedAt(r.ID), r.ID, r.Workload, string(r.kind), r.At, r.round, r.ref, r.attempt,
			r.api, r.method, r.sender, r.until, string(r.outcome), string(r.cause), r.status, r.credentials,
			string(r.state), string(r.reason), r.automatic, r.keyed, r.allowDuplicate, r.size, string(r.partition), uuid.UUID(r.orderKey), int64(r.place),
			r.endpoint, string(r.labels))
	})
	if err != nil {
		return fmt.Errorf("insert facts: %w", err)
	}
	return nil
}

const factColumns = `id, workload, kind, at, round, ref, attempt, api, method, sender, until, outcome, cause, status,
	credentials, state, reason, automatic, keyed, allow_duplicate, size, partition, order_key, place, named_endpoint, label_lines`

// Facts returns every fact of the calls with these ids, including all whose
// insert has been acknowledged.
func (l *Ledger) Facts(ctx context.Context, ids []uuid.UUID) (map[model.Key][]model.Fact, error) {
	const query = "SELECT " + factColumns + " FROM facts WHERE " + store.AmongIDs + " SETTINGS select_sequential_consistency = 1"
	var r factRow
	facts, err := store.QueryByIDs(ctx, l.db, query, ids, func(row driver.Rows, fact *model.Fact) error {
		err := row.Scan(&r.ID, &r.Workload, (*string)(&r.kind), &r.At, &r.round, &r.ref, &r.attempt, &r.api, &r.method,
			&r.sender, &r.until, (*string)(&r.outcome), (*string)(&r.cause), &r.status, &r.credentials,
			(*string)(&r.state), (*string)(&r.reason), &r.automatic, &r.keyed, &r.allowDuplicate, &r.size, (*string)(&r.partition),
			(*uuid.UUID)(&r.orderKey), (*int64)(&r.place), &r.endpoint, (*string)(&r.labels))
		*fact = r.fact()
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read facts: %w", err)
	}
	byCall := make(map[model.Key][]model.Fact, len(ids))
	for _, fact := range facts {
		key := fact.Stamped().Key
		byCall[key] = append(byCall[key], fact)
	}
	return byCall, nil
}
