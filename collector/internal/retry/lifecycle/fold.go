package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

// Fold reports false for facts with no origin, which are no call.
func Fold(facts []model.Fact) (History, bool) {
	origins := ofKind[model.Origin](facts)
	if len(origins) == 0 {
		return History{}, false
	}
	origin := origins[0]
	h := History{
		Origin: origin, Last: Attempt{Verdict: origin.Verdict, At: origin.At},
		UpdatedAt: origin.At, maybeApplied: inDoubt(origin.Verdict, origin.Keyed),
	}
	for _, reminder := range ofKind[model.Reminder](facts) {
		h.remindedAt = reminder.At
	}
	claims := groupClaims(facts)
	h.foldMoves(facts)
	h.foldTurns(facts)
	h.foldRequests(facts, claims)
	h.foldAttempts(claims)
	h.foldRenewals(facts)
	h.foldEnd(facts, claims)
	h.foldEdits(facts, claims)
	h.foldErasure(facts)
	return h, true
}

// ofKind returns the facts of one type, oldest first. The order is total, so
// that of two versions of one fact every fold takes the same: the earlier.
func ofKind[F model.Fact](facts []model.Fact) (found []F) {
	for _, fact := range facts {
		if f, ok := fact.(F); ok {
			found = append(found, f)
		}
	}
	slices.SortFunc(found, func(a, b F) int {
		if order := a.Stamped().At.Compare(b.Stamped().At); order != 0 {
			return order
		}
		return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b))
	})
	return found
}

// claimed is a claim, and the first fact of each kind about it.
type claimed struct {
	model.Claim
	result  *model.Result
	release *model.Release
	lapse   *model.Lapse
}

// released reports that the claim is known to have sent nothing.
func (c *claimed) released() bool { return c.result == nil && c.release != nil }

// groupClaims returns the claims in the order in which they were made.
func groupClaims(facts []model.Fact) []*claimed {
	var claims []*claimed
	byID := map[uuid.UUID]*claimed{}
	for _, claim := range ofKind[model.Claim](facts) {
		if byID[claim.ClaimID] == nil {
			byID[claim.ClaimID] = &claimed{Claim: claim}
			claims = append(claims, byID[claim.ClaimID])
		}
	}
	for _, result := range ofKind[model.Result](facts) {
		if c := byID[result.ClaimID]; c != nil {
			c.result = cmp.Or(c.result, &result)
		}
	}
	for _, release := range ofKind[model.Release](facts) {
		if c := byID[release.ClaimID]; c != nil {
			c.release = cmp.Or(c.release, &release)
		}
	}
	for _, lapse := range ofKind[model.Lapse](facts) {
		if c := byID[lapse.ClaimID]; c != nil {
			c.lapse = cmp.Or(c.lapse, &lapse)
		}
	}
	// Attempt numbers come first, since collectors' clocks may differ.
	slices.SortStableFunc(claims, func(a, b *claimed) int { return cmp.Compare(a.Attempt, b.Attempt) })
	return claims
}

func (h *History) foldRequests(facts []model.Fact, claims []*claimed) {
	h.automatic, h.nextRound = h.Origin.Promised, 1
	withdrawals := ofKind[model.Withdrawal](facts)
	for _, request := range ofKind[model.Request](facts) {
		h.nextRound, h.decidedAt = max(h.nextRound, request.Round+1), request.At
		if !h.Asked(request.AskID) {
			h.Requests = append(h.Requests, request)
		}
		spent := slices.ContainsFunc(claims, func(c *claimed) bool { return c.Round == request.Round && !c.released() })
		withdrawn := slices.ContainsFunc(withdrawals, func(w model.Withdrawal) bool { return w.AskID == request.AskID })
		if request.Round > h.Round && (!withdrawn || spent) {
			h.Round, h.Request, h.automatic, h.Pending = request.Round, &request, request.Automatic, !spent
			h.touch(request.At)
		}
	}
}

func (h *History) foldAttempts(claims []*claimed) {
	for _, c := range claims {
		attempt := Attempt{ClaimID: c.ClaimID, AskID: h.askBehind(c.Claim), Sender: c.Sender}
		switch {
		case c.result != nil:
			attempt.Verdict, attempt.At, attempt.Credentials = c.result.Verdict, c.result.At, c.result.Credentials
		case c.release != nil:
			if !h.movedSince(c) && c.release.Cause != call.CauseInOrder {
				h.declines = append(h.declines, *c.release)
			}
			if c.lapse != nil {
				h.Voided = append(h.Voided, c.Claim)
			}
			continue
		case c.lapse != nil:
			attempt.Outcome, attempt.Cause, attempt.At = call.Unknown, call.CauseAgentLost, c.lapse.At
			h.presumed = c.ClaimID
		default:
			h.Live = append(h.Live, c.Claim)
			continue
		}
		h.Retries, h.declines = append(h.Retries, attempt), nil
		h.maybeApplied = h.maybeApplied || inDoubt(attempt.Verdict, h.Origin.Keyed)
		if !h.Delivered() {
			h.Last = attempt
		}
		h.touch(attempt.At)
	}
}

// foldEnd finds what ended the round: a person, or else a twin, the rules, or the live attempt.
func (h *History) foldEnd(facts []model.Fact, claims []*claimed) {
	var cancelled, merged, ruled, unpromised *ending
	for _, cancel := range ofKind[model.Cancel](facts) {
		h.decidedAt = later(h.decidedAt, cancel.At)
		if cancel.Round >= h.Round {
			cancelled = cmp.Or(cancelled, &ending{at: cancel.At, state: call.Cancelled, reason: call.ReasonCancelled})
		}
	}
	for _, end := range ofKind[model.End](facts) {
		h.keyMissing = h.keyMissing || end.Cause == causeKeyMissing
		void := slices.ContainsFunc(claims, func(c *claimed) bool { return c.ClaimID == end.Presumes && (c.result != nil || c.release != nil) })
		switch found := (&ending{end.At, end.State, end.Reason, end.Twin}); {
		case end.Round < h.Round:
		case void && h.Ordered(): // its end has let later calls go, so only a person may bring it back
			found.reason = call.ReasonInOrder
			ruled = cmp.Or(ruled, found)
		case void:
		case end.Twin != uuid.Nil:
			merged = cmp.Or(merged, found)
		default:
			ruled = cmp.Or(ruled, found)
		}
	}
	if h.Request == nil && !h.automatic {
		unpromised = &ending{at: h.Origin.At, state: h.Origin.State, reason: h.Origin.Reason}
	}
	if h.ended = cmp.Or(cancelled, merged, ruled, unpromised); h.ended != nil {
		h.touch(h.ended.at)
	}
}

func (h *History) touch(at time.Time) { h.UpdatedAt = later(h.UpdatedAt, at) }
