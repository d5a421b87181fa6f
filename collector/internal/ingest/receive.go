package ingest

import (
	"context"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/order"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Receiver turns agents' attempts into records and facts.
type Receiver struct {
	*retry.Engine
	// OnLateDelivery, if set, hears of deliveries that came after a person's retry had been given up
	// for lost, or in spite of their cancel. RequestID is that act. It may hear of one again; its error fails Receive.
	OnLateDelivery func(context.Context, []model.Row) error
}

// Receive durably stores live attempts and answers to errands, with the facts
// that follow from them. It may be given the same rows again. It returns how
// many answers it dropped because their sender was given no such errand.
func (r *Receiver) Receive(ctx context.Context, rows []model.Row) (strays int, err error) {
	var answered []uuid.UUID
	for i := range rows {
		if rows[i].Kind == call.KindRetry {
			answered = append(answered, rows[i].ID)
		}
	}
	known, err := r.Ledger.Facts(ctx, answered)
	if err != nil {
		return 0, err
	}
	byID := make(map[uuid.UUID][][]model.Fact, len(known))
	for key, facts := range known {
		byID[key.ID] = append(byID[key.ID], facts)
	}

	p, now := r.Policy.Current(), r.Now()
	var facts []model.Fact
	var events []retry.Event
	var ordered []order.Retry
	var late []model.Row
	var deliveredTwins []uuid.UUID
	attempts, learnt := rows[:0], news{}
	for _, row := range rows {
		if row.Kind != call.KindRetry {
			attempts = append(attempts, row)
			learnt.hold(&row, now)
			if row.Promised {
				facts = append(facts, promise(&row, now))
			} else if tookWrite(&row, now) && p.API(row.API) != nil {
				r.Schedule.NoteLiveWrite(accountOf(&row))
			}
			if row.Reason == call.ReasonMaybeDuplicate { // it waits for a person
				events = append(events, retry.Event{Kind: policy.Undelivered, API: row.API, CallID: row.ID})
			}
			if row.Outcome == call.Delivered && row.DuplicateOf != uuid.Nil {
				deliveredTwins = append(deliveredTwins, row.ID)
			}
			continue
		}
		h, claim, ok := findClaim(byID[row.ID], &row)
		if !ok {
			strays++
			continue
		}
		facts = append(facts, answer(&row, claim, now))
		learnt.land(&row, &h, claim, p.API(h.Origin.API), now)
		if h.Ordered() {
			ordered = append(ordered, order.Retry{Key: h.Origin.OrderKey, Outcome: row.Outcome, Cause: row.Cause})
		}
		if row.Declined {
			continue
		}
		h.Attribute(&row, claim, p)
		learnt.hold(&row, now)
		attempts = append(attempts, row)
		late = append(late, lateFor(&row, claim, known[claim.Key], now)...)
		if row.Outcome == call.Unauthorized && h.Unauthorized() == 0 {
			events = append(events, retry.Event{Kind: policy.Unauthorized, API: row.API, CallID: row.ID})
		}
	}
	// A hold is in force before the calls that it holds are scheduled.
	r.Schedule.Report(ctx, learnt)
	r.NoteOrdered(ctx, ordered)
	// The envelope is stored before the promise that points to it.
	if err := r.Archive.InsertRows(ctx, attempts); err != nil {
		return 0, err
	}
	if err := r.Record(ctx, facts); err != nil {
		return 0, err
	}
	if err := r.EndTwinsOf(ctx, deliveredTwins); err != nil {
		return 0, err
	}
	if len(late) > 0 && r.OnLateDelivery != nil {
		if err := r.OnLateDelivery(ctx, late); err != nil {
			return 0, err
		}
	}
	for _, event := range events {
		r.Announce(event)
	}
	return strays, nil
}

// findClaim finds the claim that a row answers, among those for the row's workload to send.
func findClaim(calls [][]model.Fact, row *model.Row) (lifecycle.History, model.Claim, bool) {
	for _, facts := range calls {
		for _, fact := range facts {
			if claim, ok := fact.(model.Claim); ok && claim.ClaimID == row.ErrandID && claim.Sender == row.Workload {
				h, ok := lifecycle.Fold(facts)
				return h, claim, ok
			}
		}
	}
	return lifecycle.History{}, model.Claim{}, false
}
