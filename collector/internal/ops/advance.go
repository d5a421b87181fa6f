package ops

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/retry"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
)

// A bulk retry has only a window of its calls with the scheduler at a time,
// oldest first. That bounds the collector's memory, Redis's, and what a stop
// has to take back, however many calls matched.
const (
	windowPerQueue = 4000
	window         = 5 * windowPerQueue
)

// advance takes one step with a bulk retry, and reports whether that changed anything.
func (s *Service) advance(ctx context.Context, b store.BulkRetry) (bool, error) {
	open, err := s.o.Store.OpenBulkCalls(ctx, b.ID, windowPerQueue, window)
	if err != nil {
		return false, err
	}
	matched, queued := having(open, store.BulkMatched), having(open, store.BulkQueued)
	if b.Phase == store.BulkStopping {
		if queued, err = s.withdraw(ctx, b, matched, queued); err != nil {
			return false, err
		}
		matched = nil
	}
	if len(matched)+len(queued) == 0 {
		return true, s.finish(ctx, b)
	}
	changed, err := s.collectResults(ctx, b, queued)
	if err != nil {
		return false, err
	}
	fed, err := s.feed(ctx, b, matched)
	if err != nil {
		return false, err
	}
	changed = append(changed, fed...)
	return len(changed) > 0, s.o.Store.PutBulkCalls(ctx, b.ID, changed)
}

// feed puts calls to the scheduler, and returns them with its answers. After a
// crash it is given the same calls again, and the scheduler knows them by the id.
func (s *Service) feed(ctx context.Context, b store.BulkRetry, calls []store.BulkCall) ([]store.BulkCall, error) {
	facts, err := s.o.Store.Facts(ctx, idsOf(calls))
	if err != nil {
		return nil, err
	}
	var wanted []uuid.UUID
	for _, c := range calls {
		// What someone has decided about one call since the bulk retry began comes first.
		overtaken := slices.ContainsFunc(facts[keyOf(c)], func(f store.Fact) bool {
			return (f.Kind == store.FactRequest || f.Kind == store.FactCancel) && f.At.After(b.CreatedAt)
		})
		if !overtaken || askedBy(b, facts[keyOf(c)]) {
			wanted = append(wanted, c.ID)
		}
	}
	refusals, err := s.o.Retry.Request(ctx, wanted, retry.Ask{ID: b.ID, AllowDuplicate: b.AllowDuplicate})
	for i := range calls {
		calls[i].Result = store.BulkSkipped
		if refusal, asked := refusals[calls[i].ID]; asked {
			calls[i].Result = resultOf(refusal)
		}
	}
	return calls, err
}

// withdraw takes back what is with the scheduler, and returns those calls. They
// include any that a runner handed over just before it died.
func (s *Service) withdraw(ctx context.Context, b store.BulkRetry, matched, queued []store.BulkCall) ([]store.BulkCall, error) {
	facts, err := s.o.Store.Facts(ctx, idsOf(matched))
	if err != nil {
		return nil, err
	}
	for _, c := range matched {
		if askedBy(b, facts[keyOf(c)]) {
			queued = append(queued, c)
		}
	}
	return queued, s.o.Retry.Withdraw(ctx, idsOf(queued), b.ID)
}

// collectResults returns those of the queued calls that this bulk retry is done with.
func (s *Service) collectResults(ctx context.Context, b store.BulkRetry, queued []store.BulkCall) (done []store.BulkCall, _ error) {
	standings, err := s.standings(ctx, idsOf(queued))
	if err != nil {
		return nil, err
	}
	for _, c := range queued {
		now := standings[c.ID]
		delivered, tried := now.answers[b.ID]
		switch {
		case now.State == call.Success:
			c.Result = store.BulkDelivered
		case delivered || now.Reason == call.ReasonSending:
			continue // its state is about to change
		case tried && now.Reason != call.ReasonRequested:
			c.Result = store.BulkFailed
		case b.Phase == store.BulkStopping && !tried:
			c.Result = store.BulkWithdrawn
		case now.State != call.Retrying:
			c.Result = store.BulkFailed
		default:
			continue
		}
		done = append(done, c)
	}
	return done, nil
}

// finish writes the audit result first, so that no crash leaves it pending for good.
func (s *Service) finish(ctx context.Context, b store.BulkRetry) error {
	matched, n, err := s.o.Store.BulkCounts(ctx, b.ID)
	if err != nil {
		return err
	}
	entry, found, err := s.o.Store.AuditEntry(ctx, b.ID)
	if err != nil {
		return err
	}
	entry.Detail = fmt.Sprintf("%d matched: %d delivered, %d failed, %d skipped", matched, n.Delivered, n.Failed, n.Skipped)
	switch {
	case b.Phase == store.BulkStopping || b.Phase == store.BulkStopped:
		b.Phase, entry.Result = store.BulkStopped, wire.ResultStopped
		entry.Detail += fmt.Sprintf(", %d not sent", matched-n.Finished()+n.Withdrawn)
	case n.Failed > 0:
		b.Phase, entry.Result = store.BulkDone, wire.ResultFailed
	case n.Delivered > 0:
		b.Phase, entry.Result = store.BulkDone, wire.ResultDelivered
	default:
		b.Phase, entry.Result = store.BulkDone, wire.ResultOK
	}
	if found {
		if err := s.o.Store.PutAudit(ctx, entry); err != nil {
			return err
		}
	}
	b.UpdatedAt = time.Now()
	return s.o.Store.PutBulk(ctx, b)
}

func askedBy(b store.BulkRetry, facts []store.Fact) bool {
	return slices.ContainsFunc(facts, func(f store.Fact) bool { return f.Ref == b.ID })
}

func having(calls []store.BulkCall, result store.BulkResult) []store.BulkCall {
	return slices.DeleteFunc(slices.Clone(calls), func(c store.BulkCall) bool { return c.Result != result })
}

func keyOf(c store.BulkCall) store.Key { return store.Key{ID: c.ID, Workload: c.Workload} }

func idsOf(calls []store.BulkCall) []uuid.UUID {
	ids := make([]uuid.UUID, len(calls))
	for i, c := range calls {
		ids[i] = c.ID
	}
	return ids
}
