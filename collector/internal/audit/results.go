package audit

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
)

const asksAPass = 2000

// SettleResults gives each single retry its result once its call has ended, and no attempt is on its way.
func (l *Log) SettleResults(ctx context.Context, engine *retry.Engine) error {
	open, err := engine.Ledger.OpenAsks(ctx, asksAPass)
	if err != nil || len(open) == 0 {
		return err
	}
	var callIDs, askIDs []uuid.UUID
	for _, ask := range open {
		callIDs = append(callIDs, ask.ID)
	}
	histories, err := engine.SettledHistories(ctx, callIDs)
	if err != nil {
		return err
	}
	var closing []model.OpenAsk
	ended := map[uuid.UUID]*lifecycle.History{}
	for _, ask := range open {
		switch h, remembered := histories[ask.Key]; {
		case !remembered:
			closing = append(closing, ask)
		case h != nil && !h.Open() && !h.InFlight(engine.Now()):
			closing, askIDs, ended[ask.AskID] = append(closing, ask), append(askIDs, ask.AskID), h
		}
	}
	entries, err := l.admin.AuditEntries(ctx, askIDs...)
	if err != nil {
		return err
	}
	for i := range entries {
		e := &entries[i]
		e.API = ended[e.ID].Origin.API
		e.Result, e.Detail = resultOf(ended[e.ID], e.ID)
	}
	if err := l.admin.PutAudit(ctx, entries...); err != nil {
		return err
	}
	return engine.Ledger.CloseAsks(ctx, closing)
}

// resultOf words what became of a request whose call has ended.
func resultOf(h *lifecycle.History, askID uuid.UUID) (model.AuditResult, string) {
	_, tried := h.AttemptFor(askID)
	switch state, reason := h.State(); {
	case !h.Delivered() && !tried && len(h.Live) > 0:
		return model.ResultFailed, fmt.Sprintf("%s (%s); its agent never reported, so it may have been applied", state, reason)
	case !h.Delivered() && !tried:
		return model.ResultFailed, fmt.Sprintf("%s (%s) before it was sent", state, reason)
	case !h.Delivered():
		return model.ResultFailed, fmt.Sprintf("%s (%s), status %d", state, reason, h.Last.Status)
	case tried && h.Last.AskID != askID && h.Last.AskID != uuid.Nil:
		return model.ResultFailed, "A later request delivered the call."
	}
	return model.ResultDelivered, fmt.Sprintf("status %d", h.Last.Status)
}

// CorrectRetries mends the results of single retries and cancels whose calls were delivered after all.
func (l *Log) CorrectRetries(ctx context.Context, deliveries []model.Row) error {
	statuses := map[uuid.UUID]int{}
	for _, row := range deliveries {
		statuses[row.RequestID] = row.Status
	}
	entries, err := l.admin.AuditEntries(ctx, slices.Collect(maps.Keys(statuses))...)
	if err != nil {
		return err
	}
	var mended []model.AuditEntry
	for _, e := range entries {
		switch e.Action {
		case model.ActionRetry:
			e.Result, e.Detail = model.ResultDelivered, fmt.Sprintf("status %d", statuses[e.ID])
		case model.ActionCancel:
			e.Result, e.Detail = model.ResultOK, model.CancelTooLate
		default:
			continue
		}
		mended = append(mended, e)
	}
	return l.admin.PutAudit(ctx, mended...)
}
