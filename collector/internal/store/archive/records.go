package archive

import (
	"context"
	"encoding/hex"
	"fmt"
	"strings"
	"time"
	"unsafe"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
)

// InsertRows stores attempts durably, and marks their minutes for counting.
func (a *Archive) InsertRows(ctx context.Context, rows []model.Row) error {
	if len(rows) == 0 {
		return nil
	}
	if err := a.insertColumns(ctx, rows); err != nil {
		return fmt.Errorf("insert records: %w", err)
	}
	return a.markMinutes(ctx, rows)
}

// blockRows keeps the driver's buffers small, and in use again. The server joins an insert's blocks into one part.
const blockRows = 256

// insertColumns appends whole columns, which spares boxing each value.
func (a *Archive) insertColumns(ctx context.Context, rows []model.Row) error {
	names := make([]string, len(recordColumns))
	for i, c := range recordColumns {
		names[i] = c.name
	}
	return a.db.InsertBatch(ctx, "INSERT INTO records ("+strings.Join(names, ", ")+")", func(batch driver.Batch) error {
		for first := 0; first < len(rows); first += blockRows {
			if first > 0 {
				if err := batch.Flush(); err != nil {
					return err
				}
			}
			for i, c := range recordColumns {
				if err := c.fill(batch.Column(i), rows[first:min(first+blockRows, len(rows))]); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

type recordColumn struct {
	name string
	fill func(driver.BatchColumn, []model.Row) error
}

func column[T any](name string, value func(*model.Row) T) recordColumn {
	return recordColumn{name, func(to driver.BatchColumn, rows []model.Row) error {
		values := make([]T, len(rows))
		for i := range rows {
			values[i] = value(&rows[i])
		}
		return to.Append(values)
	}}
}

// Of two rows for one attempt, the one with the higher value replaces the other.
var storedEvidence = [...]uint8{model.Presumed: 0, model.Voided: 1, model.Witnessed: 2}

var recordColumns = []recordColumn{
	column("created_at", func(r *model.Row) time.Time { return call.CreatedAt(r.ID) }),
	column("id", func(r *model.Row) uuid.UUID { return r.ID }),
	column("workload", func(r *model.Row) string { return r.Workload }),
	column("order_id", func(r *model.Row) uuid.UUID { return r.ErrandID }),
	column("attempt", func(r *model.Row) uint32 { return r.Attempt }),
	column("request_id", func(r *model.Row) uuid.UUID { return r.RequestID }),
	column("evidence", func(r *model.Row) uint8 { return storedEvidence[r.Evidence] }),
	column("api", func(r *model.Row) string { return r.API }),
	column("owner", func(r *model.Row) string { return r.Owner }),
	column("unlisted", func(r *model.Row) bool { return r.Unlisted }),
	column("agent", func(r *model.Row) string { return r.Agent }),
	column("started_at", func(r *model.Row) time.Time { return r.Start }),
	column("duration_us", func(r *model.Row) uint64 { return uint64(max(r.Duration.Microseconds(), 0)) }),
	column("method", func(r *model.Row) string { return r.Method }),
	column("url", func(r *model.Row) string { return r.URL }),
	column("status", func(r *model.Row) uint16 { return uint16(r.Status) }),
	column("outcome", func(r *model.Row) string { return string(r.Outcome) }),
	column("cause", func(r *model.Row) string { return string(r.Cause) }),
	column("error", func(r *model.Row) string { return r.Error }),
	column("api_failure", func(r *model.Row) bool { return r.APIFailure }),
	column("would_refuse", func(r *model.Row) bool { return r.WouldRefuse }),
	column("state", func(r *model.Row) string { state, _ := r.State(); return string(state) }),
	column("reason", func(r *model.Row) string { _, reason := r.State(); return string(reason) }),
	column("keyed", func(r *model.Row) bool { return r.Keyed }),
	column("trace_id", func(r *model.Row) string { return hexUnlessZero(r.TraceID[:]) }),
	column("span_id", func(r *model.Row) string { return hexUnlessZero(r.SpanID[:]) }),
	column("request_headers", func(r *model.Row) string { return borrow(r.Request.Headers) }),
	column("request_type", func(r *model.Row) string { return r.Request.ContentType }),
	column("request_body", func(r *model.Row) string { return borrow(r.Request.Body) }),
	column("request_size", func(r *model.Row) uint64 { return uint64(max(r.Request.Size, 0)) }),
	column("request_truncated", func(r *model.Row) bool { return r.Request.Truncated }),
	column("response_headers", func(r *model.Row) string { return borrow(r.Response.Headers) }),
	column("response_type", func(r *model.Row) string { return r.Response.ContentType }),
	column("response_body", func(r *model.Row) string { return borrow(r.Response.Body) }),
	column("response_size", func(r *model.Row) uint64 { return uint64(max(r.Response.Size, 0)) }),
	column("response_truncated", func(r *model.Row) bool { return r.Response.Truncated }),
	column("has_sealed", func(r *model.Row) bool { return len(r.Sealed) > 0 }),
	column("sealed", func(r *model.Row) string { return borrow(r.Sealed) }),
	column("resource", func(r *model.Row) uuid.UUID { return uuid.UUID(r.Identity.Resource) }),
	column("patched", func(r *model.Row) []uint64 { return r.Identity.Fields }),
	column("operation", func(r *model.Row) uuid.UUID { return uuid.UUID(r.Identity.Operation) }),
	column("content", func(r *model.Row) uuid.UUID { return uuid.UUID(r.Identity.Content) }),
	column("place", func(r *model.Row) int64 { return int64(r.Place) }),
	column("sdk_retry", func(r *model.Row) bool { return r.Identity.Repeat }),
	column("partition", func(r *model.Row) string { return string(r.Partition) }),
	column("named_endpoint", func(r *model.Row) string { return r.Endpoint }),
	column("label_lines", func(r *model.Row) string { return string(r.Labels) }),
	column("field_lines", func(r *model.Row) string { return string(r.Fields) }),
	column("first_byte_us", func(r *model.Row) uint64 { return uint64(max((r.FirstByte + time.Microsecond - 1).Microseconds(), 0)) }),
	column("order_key", func(r *model.Row) uuid.UUID { return uuid.UUID(r.OrderKey) }),
	column("parent_id", func(r *model.Row) *uuid.UUID { return store.Nullable(&r.ParentID) }),
	column("duplicate_of", func(r *model.Row) *uuid.UUID { return store.Nullable(&r.DuplicateOf) }),
}

// borrow views bytes as a string. The driver copies a String column as it is appended.
func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func hexUnlessZero(id []byte) string {
	for _, b := range id {
		if b != 0 {
			return hex.EncodeToString(id)
		}
	}
	return ""
}
