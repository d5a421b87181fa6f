package bulk

import (
	"context"
	"fmt"
	"maps"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/shared/call"
)

// retrying asks the scheduler for one more send of each call. The scheduler knows a repeated request by the bulk retry's id.
type retrying struct{ action }

func (r retrying) judge(ctx context.Context, ids []uuid.UUID, allowDuplicate bool) (map[uuid.UUID]error, error) {
	return r.Preview(ctx, ids, lifecycle.Ask{ID: r.ID, AllowDuplicate: allowDuplicate})
}

func (r retrying) begin(ctx context.Context, calls []model.BulkCall) (map[uuid.UUID]error, error) {
	histories, err := r.Histories(ctx, idsOf(calls))
	if err != nil {
		return nil, err
	}
	answers, ids := map[uuid.UUID]error{}, []uuid.UUID{}
	for _, c := range calls {
		// What someone has decided about one call since it was shown comes first.
		if h := histories[c.Key()]; h != nil && h.DecidedSince(r.ShownAt) && !h.Asked(r.ID) {
			answers[c.ID] = lifecycle.ErrDecided
		} else {
			ids = append(ids, c.ID)
		}
	}
	answered, err := r.RequestEach(ctx, ids, r.asks(calls))
	maps.Copy(answers, answered)
	return answers, err
}

// asks allows a duplicate only of the calls that were shown as unsafe.
func (r retrying) asks(calls []model.BulkCall) lifecycle.Asks {
	unsafe := map[uuid.UUID]bool{}
	for _, c := range calls {
		unsafe[c.ID] = unsafe[c.ID] || !c.ShownSafe
	}
	return func(id uuid.UUID) lifecycle.Ask {
		return lifecycle.Ask{ID: r.ID, AllowDuplicate: r.AllowDuplicate && unsafe[id], Shown: r.ShownAt}
	}
}

// takeBack also finds the calls that a runner handed over just before it died.
func (r retrying) takeBack(ctx context.Context, matched, queued []model.BulkCall) ([]model.BulkCall, error) {
	histories, err := r.Histories(ctx, idsOf(matched))
	if err != nil {
		return nil, err
	}
	for _, c := range matched {
		if h := histories[c.Key()]; h != nil && h.Asked(r.ID) {
			c.Result = model.BulkQueued
			queued = append(queued, c)
		}
	}
	return queued, r.Withdraw(ctx, idsOf(queued), r.ID)
}

func (r retrying) conclude(c *model.BulkCall, h *lifecycle.History) {
	attempt, tried := h.AttemptFor(r.ID)
	switch state, reason := h.State(); {
	case h.Delivered():
		c.Result, c.Status = model.BulkDelivered, h.Last.Status
	case tried:
		c.Result, c.Status, c.Reason = model.BulkFailed, attempt.Status, reason
	case len(h.Live) > 0: // it was cancelled on its way, and its agent never reported
		c.Result, c.Reason = model.BulkFailed, reason
	case r.Phase == model.BulkStopping && state != call.Cancelled:
		c.Result = model.BulkWithdrawn
	case state == call.Cancelled || h.Redundant() || reason == call.ReasonUnsafe:
		c.Result, c.Reason = model.BulkDropped, reason
	case !h.Open():
		c.Result, c.Reason = model.BulkFailed, reason
	}
}

func (retrying) sum(n model.BulkCounts) (model.AuditResult, string) {
	detail := fmt.Sprintf("%d matched: %d delivered, %d failed, %d skipped", n.Total(), n[model.BulkDelivered], n[model.BulkFailed], n.Skipped())
	switch {
	case n[model.BulkFailed] > 0:
		return model.ResultFailed, detail
	case n[model.BulkDelivered] > 0:
		return model.ResultDelivered, detail
	}
	return model.ResultOK, detail
}

func (retrying) undone() string { return "not sent" }
func (retrying) sends() bool    { return true }
