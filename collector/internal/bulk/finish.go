package bulk

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
)

// finish writes the audit result first, so that no crash leaves it pending for good.
func (s *Service) finish(ctx context.Context, b model.Bulk) error {
	n, err := s.Admin.BulkCounts(ctx, b.ID)
	if err != nil {
		return err
	}
	result, detail := s.kindOf(b).sum(n)
	if b.Phase == model.BulkStopping || b.Phase == model.BulkStopped {
		b.Phase, result = model.BulkStopped, model.ResultStopped
		detail += fmt.Sprintf(", %d %s", n[model.BulkMatched]+n[model.BulkQueued]+n[model.BulkWithdrawn], s.kindOf(b).undone())
	} else {
		b.Phase = model.BulkDone
	}
	if err := s.Audit.Conclude(ctx, b.ID, result, detail); err != nil {
		return err
	}
	b.UpdatedAt, b.Program = time.Now(), ""
	return s.Admin.PutBulk(ctx, b)
}

// CorrectResults mends the counts of bulk actions whose calls were delivered after all.
func (s *Service) CorrectResults(ctx context.Context, deliveries []model.Row) error {
	byRequest := map[uuid.UUID][]model.BulkCall{}
	for _, row := range deliveries {
		delivered := model.BulkCall{ID: row.ID, Queue: model.Queue{API: row.API, Workload: row.Workload}, Result: model.BulkDelivered, Status: uint16(row.Status)}
		byRequest[row.RequestID] = append(byRequest[row.RequestID], delivered)
	}
	for id, calls := range byRequest {
		if err := s.correct(ctx, id, calls); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) correct(ctx context.Context, id uuid.UUID, calls []model.BulkCall) error {
	b, isBulk, err := s.Admin.Bulk(ctx, id)
	if b.Edited {
		calls, err = asParents(ctx, s.Engine, calls)
	}
	if !isBulk || err != nil {
		return err
	}
	if err := s.Admin.PutBulkCalls(ctx, id, calls); err != nil {
		return err
	}
	// The phase is read after the write, so either this or the runner sums it up.
	b, _, err = s.Admin.Bulk(ctx, id)
	if err != nil || b.Phase < model.BulkStopped || kinds[b.Kind] == nil {
		return err
	}
	return s.finish(ctx, b)
}
