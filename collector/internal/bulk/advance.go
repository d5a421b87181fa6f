package bulk

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
)

// advance takes one step with a bulk action, which it finishes if nothing is left. It reports whether that changed anything.
func (s *Service) advance(ctx context.Context, b model.Bulk, w window) (bool, error) {
	left, moved, err := s.step(ctx, b, w)
	if err == nil && !left {
		return true, s.finish(ctx, b)
	}
	return moved, err
}

// step collects results and begins more calls. Any number of collectors may take the same one.
func (s *Service) step(ctx context.Context, b model.Bulk, w window) (left, moved bool, _ error) {
	open, err := s.fill(ctx, b, w)
	if err != nil {
		return false, false, err
	}
	matched, queued := having(open, model.BulkMatched), having(open, model.BulkQueued)
	if b.Phase == model.BulkStopping {
		if queued, err = s.kindOf(b).takeBack(ctx, matched, queued); err != nil {
			return false, false, err
		}
		matched = nil
	}
	if len(matched)+len(queued) == 0 {
		return false, false, nil
	}
	changed, err := s.collectResults(ctx, b, queued)
	if err != nil {
		return true, false, err
	}
	if len(matched) > 0 {
		answers, err := s.kindOf(b).begin(ctx, matched)
		if err != nil {
			return true, false, err
		}
		for _, c := range matched {
			c.Result, c.Reason = resultOf(answers[c.ID])
			changed = append(changed, c)
		}
	}
	if err := s.Admin.PutBulkCalls(ctx, b.ID, changed); err != nil {
		return true, false, err
	}
	w.note(changed)
	return true, len(changed) > 0, nil
}

// collectResults returns those of the queued calls that this bulk action is done with.
func (s *Service) collectResults(ctx context.Context, b model.Bulk, queued []model.BulkCall) (done []model.BulkCall, _ error) {
	k := s.kindOf(b)
	if b.Phase == model.BulkRunning && k.sends() { // most are still waiting, which their states show for far less than their facts
		awaiting, err := s.Ledger.AwaitingRequest(ctx, idsOf(queued))
		if err != nil {
			return nil, err
		}
		queued = slices.DeleteFunc(queued, func(c model.BulkCall) bool { return awaiting[c.Key()] })
	}
	histories, err := s.SettledHistories(ctx, idsOf(queued))
	if err == nil && b.Edited {
		histories, err = childrenOf(ctx, s.SettledHistories, histories)
	}
	if err != nil {
		return nil, err
	}
	for _, c := range queued {
		switch h, remembered := histories[c.Key()]; {
		case !remembered:
			c.Result = model.BulkFailed
		case h != nil && !h.InFlight(s.Now()): // otherwise its state is about to change
			k.conclude(&c, h)
		}
		if c.Result != model.BulkQueued {
			done = append(done, c)
		}
	}
	return done, nil
}

func having(calls []model.BulkCall, result model.BulkResult) []model.BulkCall {
	return slices.DeleteFunc(slices.Clone(calls), func(c model.BulkCall) bool { return c.Result != result })
}

func idsOf(calls []model.BulkCall) []uuid.UUID {
	ids := make([]uuid.UUID, len(calls))
	for i, c := range calls {
		ids[i] = c.ID
	}
	return ids
}
