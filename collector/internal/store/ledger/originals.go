package ledger

import (
	"context"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
)

const originalColumns = `id, workload, partition, api, method, url, status, outcome, cause, state, reason, keyed, request_size, has_sealed,
	resource, patched, operation, content, sdk_retry, assumeNotNull(duplicate_of), started_at, duration_us, order_key, place,
	named_endpoint, label_lines`

func scanOriginal(row driver.Rows, o *model.Original) error { return scanOriginalAnd(row, o) }

func scanOriginalAnd(row driver.Rows, o *model.Original, further ...*string) error {
	var micros uint64
	i := &o.Identity
	into := []any{
		&o.ID, &o.Workload, (*string)(&o.Partition), &o.API, &o.Method, &o.URL, &o.Status, (*string)(&o.Outcome),
		(*string)(&o.Cause), (*string)(&o.State), (*string)(&o.Reason), &o.Keyed, &o.Size, &o.HasSealed,
		(*uuid.UUID)(&i.Resource), &i.Fields, (*uuid.UUID)(&i.Operation), (*uuid.UUID)(&i.Content), &i.Repeat, &o.DuplicateOf, &o.Start, &micros,
		(*uuid.UUID)(&o.OrderKey), (*int64)(&o.Place), &o.Endpoint, (*string)(&o.Labels),
	}
	for _, text := range further {
		into = append(into, text)
	}
	err := row.Scan(into...)
	o.End = o.Start.Add(time.Duration(micros) * time.Microsecond)
	return err
}

// Originals returns the live attempts of the calls with these ids.
func (l *Ledger) Originals(ctx context.Context, ids []uuid.UUID) ([]model.Original, error) {
	const query = `SELECT ` + originalColumns + ` FROM records WHERE attempt = 0 AND ` + store.AmongIDs +
		` LIMIT 1 BY id, workload SETTINGS select_sequential_consistency = 1`
	originals, err := store.QueryByIDs(ctx, l.db, query, ids, scanOriginal)
	if err != nil {
		return nil, fmt.Errorf("read calls: %w", err)
	}
	return originals, nil
}

// SealedReply returns the reply that an attempt drew, or nil if none was kept.
func (l *Ledger) SealedReply(ctx context.Context, key model.Key, claimID uuid.UUID) ([]byte, error) {
	const query = `SELECT sealed FROM records
		PREWHERE created_at = fromUnixTimestamp64Milli({created:Int64}) AND id = {id:UUID} AND workload = {workload:String}
			AND order_id = {claim:UUID} AND has_sealed
		LIMIT 1 SETTINGS select_sequential_consistency = 1`
	rows, err := l.db.Query(ctx, query, clickhouse.Named("created", call.CreatedAt(key.ID).UnixMilli()),
		clickhouse.Named("id", key.ID.String()), clickhouse.Named("workload", key.Workload), clickhouse.Named("claim", claimID.String()))
	found, err := store.Collect(rows, err, func(row driver.Rows, sealed *string) error { return row.Scan(sealed) })
	if err != nil {
		return nil, fmt.Errorf("read a sealed reply: %w", err)
	}
	if len(found) == 0 {
		return nil, nil
	}
	return []byte(found[0]), nil
}

// Envelopes returns the sealed requests of the calls with these ids.
func (l *Ledger) Envelopes(ctx context.Context, ids []uuid.UUID) (map[model.Key]model.Envelope, error) {
	const query = `SELECT ` + originalColumns + `, sealed, trace_id, span_id FROM records
		PREWHERE has_sealed AND attempt = 0 AND ` + store.AmongIDs + ` SETTINGS select_sequential_consistency = 1`
	found, err := store.QueryByIDs(ctx, l.db, query, ids, func(row driver.Rows, e *model.Envelope) error {
		var sealed, trace, span string
		err := scanOriginalAnd(row, &e.Original, &sealed, &trace, &span)
		e.Sealed = []byte(sealed)
		e.TraceID, _ = hex.DecodeString(trace) // the archive wrote it
		e.SpanID, _ = hex.DecodeString(span)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read sealed calls: %w", err)
	}
	envelopes := make(map[model.Key]model.Envelope, len(found))
	for _, envelope := range found {
		envelopes[envelope.Key] = envelope
	}
	return envelopes, nil
}
