package retry

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// longestDecline caps the wait after an agent's own gate refused an order, since another agent may accept it.
const longestDecline = 3 * time.Second

// Receive durably stores live attempts and answers to orders, with the facts
// that follow from them. It may be given the same rows again. It returns how
// many answers it dropped because their sender was given no such order.
func (e *Engine) Receive(ctx context.Context, rows []store.Row) (strays int, err error) {
	var answered []uuid.UUID
	for i := range rows {
		if rows[i].Kind == call.KindRetry {
			answered = append(answered, rows[i].ID)
		}
	}
	known, err := e.Store.Facts(ctx, answered)
	if err != nil {
		return 0, err
	}
	byID := make(map[uuid.UUID][][]store.Fact, len(known))
	for key, facts := range known {
		byID[key.ID] = append(byID[key.ID], facts)
	}

	p, now := e.Policy.Current(), e.now()
	var facts []store.Fact
	var events []Event
	var late []store.Row
	attempts := rows[:0]
	for _, row := range rows {
		if row.Kind != call.KindRetry {
			attempts = append(attempts, row)
			if row.Promised {
				facts = append(facts, promise(&row, now))
			}
			continue
		}
		h, claim, ok := findClaim(byID[row.ID], &row)
		if !ok {
			strays++
			continue
		}
		facts = append(facts, answer(&row, claim, now))
		if row.Declined {
			continue
		}
		h.attribute(&row, claim, p)
		attempts = append(attempts, row)
		if row.Outcome == call.Delivered && row.RequestID != uuid.Nil && now.After(claim.Until) {
			late = append(late, row)
		}
		if row.Outcome == call.Unauthorized && h.unauthorized == 0 {
			events = append(events, Event{Kind: policy.Unauthorized, API: row.API, CallID: row.ID})
		}
	}
	// The envelope is stored before the promise that points to it.
	if err := e.Store.InsertRows(ctx, attempts); err != nil {
		return 0, err
	}
	if err := e.record(ctx, facts); err != nil {
		return 0, err
	}
	if len(late) > 0 && e.onLate != nil {
		if err := e.onLate(ctx, late); err != nil {
			return 0, err
		}
	}
	for _, event := range events {
		e.emit(event)
	}
	return strays, nil
}

// findClaim finds the order that a row answers, among those given to the row's workload.
func findClaim(calls [][]store.Fact, row *store.Row) (history, store.Fact, bool) {
	for _, facts := range calls {
		i := slices.IndexFunc(facts, func(f store.Fact) bool {
			return f.Kind == store.FactClaim && f.Ref == row.OrderID && f.Sender == row.Workload
		})
		if i >= 0 {
			h, ok := fold(facts)
			return h, facts[i], ok
		}
	}
	return history{}, store.Fact{}, false
}

func promise(row *store.Row, now time.Time) store.Fact {
	return store.Fact{
		Key: store.Key{ID: row.ID, Workload: row.Workload}, Kind: store.FactOrigin, At: now, Automatic: true,
		API: row.API, Method: row.Method, Size: uint64(max(row.Request.Size, 0)), Keyed: row.Keyed, Until: notBefore(row, now),
		Outcome: row.Outcome, Cause: row.Cause, Status: uint16(row.Status),
	}
}

func answer(row *store.Row, claim store.Fact, now time.Time) store.Fact {
	if row.Declined {
		return release(claim, row.Cause, now, min(row.RetryAfter, longestDecline))
	}
	return store.Fact{
		Key: claim.Key, Kind: store.FactResult, At: now, Ref: claim.Ref, Until: notBefore(row, now),
		Outcome: row.Outcome, Cause: row.Cause, Status: uint16(row.Status), Credentials: row.Credentials,
	}
}

// release says that a claim sent nothing. The random part of the wait parts two collectors that stood down together.
func release(claim store.Fact, cause call.Cause, now time.Time, wait time.Duration) store.Fact {
	wait = max(wait, 0) + 100*time.Millisecond + rand.N(400*time.Millisecond)
	return store.Fact{Key: claim.Key, Kind: store.FactRelease, At: now, Ref: claim.Ref, Cause: cause, Until: now.Add(wait)}
}

// longestRetryAfter keeps a hostile header within the range of a stored time.
const longestRetryAfter = 10 * 365 * 24 * time.Hour

// notBefore honours the API's Retry-After. The breaker's own is left to the queue's gate, which may open sooner.
func notBefore(row *store.Row, now time.Time) time.Time {
	if row.Status == 0 || row.RetryAfter <= 0 {
		return time.Time{}
	}
	return now.Add(min(row.RetryAfter, longestRetryAfter))
}
