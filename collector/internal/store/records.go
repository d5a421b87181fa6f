package store

import (
	"context"
	"encoding/hex"
	"fmt"
	"time"
	"unsafe"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/shared/call"
)

// Row is a record with what the collector knows of it.
type Row struct {
	call.Record
	Workload  string // from the credential; for a retry, that of the call
	Agent     string
	Owner     string
	Attempt   uint32    // 0 for the live attempt
	RequestID uuid.UUID // the audit entry or bulk retry that asked for it
	Evidence  Evidence
}

// Evidence is how an attempt is known.
type Evidence uint8

const (
	Witnessed Evidence = iota // its agent reported it
	Presumed                  // its agent went silent
	Voided                    // it was presumed, and then proved not to have been made
)

// stored is the column's value. The row with the higher replaces the other.
func (e Evidence) stored() uint8 { return [...]uint8{Presumed: 0, Voided: 1, Witnessed: 2}[e] }

// InsertRows stores attempts durably, and marks their minutes for counting.
func (s *Store) InsertRows(ctx context.Context, rows []Row) error {
	if len(rows) == 0 {
		return nil
	}
	batch, err := s.conn.PrepareBatch(ctx, "INSERT INTO records")
	if err != nil {
		return fmt.Errorf("insert records: %w", err)
	}
	defer batch.Close()
	w := columnWriter{batch: batch, rows: rows}
	w.writeAll()
	if w.err == nil {
		w.err = batch.Send()
	}
	if w.err != nil {
		return fmt.Errorf("insert records: %w", w.err)
	}
	return s.markMinutes(ctx, rows)
}

// columnWriter appends whole columns, which spares boxing each value.
type columnWriter struct {
	batch driver.Batch
	rows  []Row
	next  int
	err   error
}

func column[T any](w *columnWriter, value func(*Row) T) {
	values := make([]T, len(w.rows))
	for i := range w.rows {
		values[i] = value(&w.rows[i])
	}
	if w.err == nil {
		w.err = w.batch.Column(w.next).Append(values)
	}
	w.next++
}

// writeAll follows the order of the table's columns.
func (w *columnWriter) writeAll() {
	column(w, func(r *Row) time.Time { return call.CreatedAt(r.ID) })
	column(w, func(r *Row) uuid.UUID { return r.ID })
	column(w, func(r *Row) string { return r.Workload })
	column(w, func(r *Row) uuid.UUID { return r.OrderID })
	column(w, func(r *Row) uint32 { return r.Attempt })
	column(w, func(r *Row) uuid.UUID { return r.RequestID })
	column(w, func(r *Row) uint8 { return r.Evidence.stored() })
	column(w, func(r *Row) string { return r.API })
	column(w, func(r *Row) string { return r.Owner })
	column(w, func(r *Row) bool { return r.Unlisted })
	column(w, func(r *Row) string { return r.Agent })
	column(w, func(r *Row) time.Time { return r.Start })
	column(w, func(r *Row) uint64 { return uint64(max(r.Duration.Microseconds(), 0)) })
	column(w, func(r *Row) string { return r.Method })
	column(w, func(r *Row) string { return r.URL })
	column(w, func(r *Row) uint16 { return uint16(r.Status) })
	column(w, func(r *Row) string { return string(r.Outcome) })
	column(w, func(r *Row) string { return string(r.Cause) })
	column(w, func(r *Row) string { return r.Error })
	column(w, func(r *Row) bool { return r.APIFailure })
	column(w, func(r *Row) bool { return r.WouldRefuse })
	column(w, func(r *Row) string { state, _ := r.State(); return string(state) })
	column(w, func(r *Row) string { _, reason := r.State(); return string(reason) })
	column(w, func(r *Row) bool { return r.Keyed })
	column(w, func(r *Row) string { return hexUnlessZero(r.TraceID[:]) })
	column(w, func(r *Row) string { return hexUnlessZero(r.SpanID[:]) })
	w.writeMessage(func(r *Row) *call.Message { return &r.Request })
	w.writeMessage(func(r *Row) *call.Message { return &r.Response })
	column(w, func(r *Row) bool { return len(r.Sealed) > 0 })
	column(w, func(r *Row) string { return borrow(r.Sealed) })
}

func (w *columnWriter) writeMessage(side func(*Row) *call.Message) {
	column(w, func(r *Row) string { return borrow(side(r).Headers) })
	column(w, func(r *Row) string { return side(r).ContentType })
	column(w, func(r *Row) string { return borrow(side(r).Body) })
	column(w, func(r *Row) uint64 { return uint64(max(side(r).Size, 0)) })
	column(w, func(r *Row) bool { return side(r).Truncated })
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
