package ops

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

// CorrectResults mends the audit log for deliveries whose agents had been given up for lost.
func (s *Service) CorrectResults(ctx context.Context, deliveries []store.Row) error {
	byRequest := map[uuid.UUID][]store.Row{}
	for _, row := range deliveries {
		byRequest[row.RequestID] = append(byRequest[row.RequestID], row)
	}
	for id, rows := range byRequest {
		entry, found, err := s.o.Store.AuditEntry(ctx, id)
		switch {
		case err != nil || !found:
		case entry.Action == wire.ActionBulkRetry:
			err = s.correctBulk(ctx, id, rows)
		default:
			entry.Result, entry.Detail = wire.ResultDelivered, fmt.Sprintf("status %d", rows[0].Status)
			err = s.o.Store.PutAudit(ctx, entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) correctBulk(ctx context.Context, id uuid.UUID, rows []store.Row) error {
	calls := make([]store.BulkCall, len(rows))
	for i, row := range rows {
		calls[i] = store.BulkCall{ID: row.ID, Queue: store.Queue{API: row.API, Workload: row.Workload}, Result: store.BulkDelivered}
	}
	if err := s.o.Store.PutBulkCalls(ctx, id, calls); err != nil {
		return err
	}
	b, _, err := s.o.Store.Bulk(ctx, id)
	if err != nil || b.Phase < store.BulkStopped {
		return err
	}
	return s.finish(ctx, b)
}
