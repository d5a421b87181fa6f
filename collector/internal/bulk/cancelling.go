package bulk

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
)

// cancelling gives up each call that is owed, and dismisses each that has ended.
type cancelling struct{ action }

func (k cancelling) judge(ctx context.Context, ids []uuid.UUID, _ bool) (map[uuid.UUID]error, error) {
	return k.PreviewCancel(ctx, ids, k.ID, k.ShownAt)
}

func (k cancelling) begin(ctx context.Context, calls []model.BulkCall) (map[uuid.UUID]error, error) {
	return k.CancelEach(ctx, idsOf(calls), k.ID, k.ShownAt)
}

// takeBack undoes nothing, since only a retry reopens a call.
func (k cancelling) takeBack(ctx context.Context, matched, queued []model.BulkCall) ([]model.BulkCall, error) {
	calls, err := k.Calls(ctx, idsOf(matched))
	for _, c := range calls {
		if c.CancelledBy(k.ID) {
			queued = append(queued, model.BulkCall{ID: c.ID, Queue: c.Queue(), Result: model.BulkQueued})
		}
	}
	return queued, err
}

func (cancelling) conclude(c *model.BulkCall, h *lifecycle.History) {
	if c.Result = model.BulkCancelled; h.Delivered() {
		c.Result, c.Status = model.BulkDelivered, h.Last.Status
	}
}

func (cancelling) sum(n model.BulkCounts) (model.AuditResult, string) {
	detail := fmt.Sprintf("%d matched: %d cancelled, %d skipped", n.Total(), n[model.BulkCancelled], n.Skipped())
	if late := n[model.BulkDelivered]; late > 0 {
		detail += fmt.Sprintf(", %d delivered all the same", late)
	}
	return model.ResultOK, detail
}

func (cancelling) undone() string { return "not cancelled" }
func (cancelling) sends() bool    { return false }
