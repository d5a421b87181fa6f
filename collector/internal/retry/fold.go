package retry

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
)

// history is what a call's facts add up to. It depends on no clock and no policy.
type history struct {
	origin store.Fact

	// A round is the span from the live attempt, or from a person's request, to an end.
	round     uint32
	nextRound uint32
	request   *store.Fact  // what opened the round; nil in round 0
	pending   bool         // the request has not had its send
	automatic bool         // retries follow by themselves in this round
	ended     *store.Fact  // what ended the round
	requests  []store.Fact // every request ever made

	live         []store.Fact // claims with no word yet
	retries      uint32       // attempts made, or presumed made, after the live one
	unauthorized uint32       // of those, the ones refused for their credentials
	last         store.Fact   // the delivery if there is one, or else the latest attempt
	presumed     uuid.UUID    // a lapsed claim whose result may yet arrive
	maybeApplied bool         // some attempt's outcome is unknown
	keyMissing   bool         // its idempotency key is not in the header that the API honours
	voided       []store.Fact // claims that lapsed, and then proved to have sent nothing
	declines     []store.Fact // releases since the last attempt, oldest first
	updatedAt    time.Time
}

// claimed is the first fact of each kind about one claim.
type claimed struct {
	claim, result, release, lapse *store.Fact
}

// fold reports false for facts with no origin, which are no call.
func fold(facts []store.Fact) (history, bool) {
	facts = slices.SortedFunc(slices.Values(facts), compareFacts)
	first := slices.IndexFunc(facts, func(f store.Fact) bool { return f.Kind == store.FactOrigin })
	if first < 0 {
		return history{}, false
	}
	origin := facts[first]
	h := history{origin: origin, last: origin, updatedAt: origin.At, maybeApplied: origin.Outcome == call.Unknown}
	h.keyMissing = slices.ContainsFunc(facts, func(f store.Fact) bool { return f.Cause == causeKeyMissing })
	claims := groupClaims(facts)
	h.foldAttempts(claims)
	h.foldRound(facts, claims)
	return h, true
}

// compareFacts is a total order, so that of two versions of one fact every fold takes the same: the earlier.
func compareFacts(a, b store.Fact) int {
	if order := a.At.Compare(b.At); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), bytes.Compare(a.Ref[:], b.Ref[:]), cmp.Compare(a.Round, b.Round),
		a.Until.Compare(b.Until), cmp.Compare(a.State, b.State), cmp.Compare(a.Reason, b.Reason),
		cmp.Compare(a.Outcome, b.Outcome), cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.Status, b.Status))
}

// groupClaims returns the claims in the order in which they were made.
func groupClaims(sorted []store.Fact) []*claimed {
	var claims []*claimed
	byRef := map[uuid.UUID]*claimed{}
	for i := range sorted {
		if f := &sorted[i]; f.Kind == store.FactClaim && byRef[f.Ref] == nil {
			byRef[f.Ref] = &claimed{claim: f}
			claims = append(claims, byRef[f.Ref])
		}
	}
	for i := range sorted {
		f := &sorted[i]
		switch c := byRef[f.Ref]; {
		case c == nil:
		case f.Kind == store.FactResult:
			c.result = cmp.Or(c.result, f)
		case f.Kind == store.FactRelease:
			c.release = cmp.Or(c.release, f)
		case f.Kind == store.FactLapse:
			c.lapse = cmp.Or(c.lapse, f)
		}
	}
	// Attempt numbers come first, since collectors' clocks may differ.
	slices.SortStableFunc(claims, func(a, b *claimed) int { return cmp.Compare(a.claim.Attempt, b.claim.Attempt) })
	return claims
}

// released reports that the claim is known to have sent nothing.
func (c *claimed) released() bool { return c.result == nil && c.release != nil }

func (h *history) foldAttempts(claims []*claimed) {
	for _, c := range claims {
		var attempt store.Fact
		switch {
		case c.result != nil:
			attempt = *c.result
		case c.release != nil:
			h.declines = append(h.declines, *c.release)
			if c.lapse != nil {
				h.voided = append(h.voided, *c.claim)
			}
			continue
		case c.lapse != nil:
			attempt = *c.lapse
			attempt.Outcome, attempt.Cause = call.Unknown, call.CauseAgentLost
			h.presumed = attempt.Ref
		default:
			h.live = append(h.live, *c.claim)
			continue
		}
		h.retries++
		h.declines = nil
		h.maybeApplied = h.maybeApplied || attempt.Outcome == call.Unknown
		if attempt.Outcome == call.Unauthorized {
			h.unauthorized++
		}
		if !h.delivered() {
			h.last = attempt
		}
		h.touch(attempt.At)
	}
}

func (h *history) foldRound(sorted []store.Fact, claims []*claimed) {
	spent := func(round uint32) bool {
		return slices.ContainsFunc(claims, func(c *claimed) bool { return c.claim.Round == round && !c.released() })
	}
	withdrawn := func(request *store.Fact) bool {
		return slices.ContainsFunc(sorted, func(f store.Fact) bool { return f.Kind == store.FactWithdraw && f.Ref == request.Ref })
	}
	answered := func(ref uuid.UUID) bool {
		return slices.ContainsFunc(claims, func(c *claimed) bool { return c.claim.Ref == ref && (c.result != nil || c.release != nil) })
	}

	h.automatic, h.nextRound = h.origin.Automatic, 1
	for i := range sorted {
		f := &sorted[i]
		if f.Kind != store.FactRequest {
			continue
		}
		h.nextRound = max(h.nextRound, f.Round+1)
		if !h.asked(f.Ref) {
			h.requests = append(h.requests, *f)
		}
		if f.Round > h.round && (!withdrawn(f) || spent(f.Round)) {
			h.round, h.request, h.automatic, h.pending = f.Round, f, f.Automatic, !spent(f.Round)
			h.touch(f.At)
		}
	}

	if h.request == nil && !h.automatic {
		h.ended = &h.origin
	}
	var end, cancel *store.Fact
	for i := range sorted {
		switch f := &sorted[i]; {
		case f.Round < h.round:
		case f.Kind == store.FactCancel:
			cancel = cmp.Or(cancel, f)
		case f.Kind == store.FactEnd && !answered(f.Ref):
			end = cmp.Or(end, f)
		}
	}
	if h.ended = cmp.Or(cancel, end, h.ended); h.ended != nil {
		h.touch(h.ended.At)
	}
}

func (h *history) asked(id uuid.UUID) bool {
	return slices.ContainsFunc(h.requests, func(f store.Fact) bool { return f.Ref == id })
}

func (h *history) touch(at time.Time) { h.updatedAt = later(h.updatedAt, at) }

func (h *history) delivered() bool { return h.last.Outcome == call.Delivered }

// state is the call's state, and the reason if it has ended. A delivery always wins.
func (h *history) state() (call.State, call.Reason) {
	switch {
	case h.delivered():
		return call.Success, ""
	case h.ended == nil:
		return call.Retrying, ""
	case h.ended.Kind == store.FactCancel:
		return call.Cancelled, call.ReasonCancelled
	default:
		return h.ended.State, h.ended.Reason
	}
}

func (h *history) open() bool { return !h.delivered() && h.ended == nil }

// owedSince is when max_age began to run. A person's request gets a full term of its own.
func (h *history) owedSince() time.Time {
	if h.request != nil && (h.pending || !h.automatic) {
		return h.request.At
	}
	return h.origin.At
}

func (h *history) queue() store.Queue {
	return store.Queue{API: h.origin.API, Workload: h.origin.Workload}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
