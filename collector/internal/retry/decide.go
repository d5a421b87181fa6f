package retry

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	// recheckEvery bounds a wait that only a change of policy or credentials can end.
	recheckEvery = 5 * time.Minute
	// unsealableLimit is how many orders may fail to open before the call ends.
	// It leaves time for a new key to reach every collector and agent.
	unsealableLimit = 8
)

// step is what an open call does next: gain a fact, or wait, or be sent.
type step struct {
	fact   *store.Fact // a lapse or an end, to record before deciding again
	send   bool
	due    time.Time
	reason call.Reason
}

// decide returns the next step of an open call.
func decide(h *history, p *policy.Policy, now time.Time) step {
	for _, claim := range h.live {
		if !now.Before(claim.Until) {
			return step{fact: &store.Fact{Key: claim.Key, Kind: store.FactLapse, At: now, Ref: claim.Ref}}
		}
	}
	if len(h.live) > 0 {
		return step{due: h.live[0].Until, reason: call.ReasonSending}
	}

	api := p.API(h.origin.API)
	deadline := h.owedSince().Add(maxAge(p, h.origin.API))
	if api != nil {
		if end := h.endByRules(api, now); end != nil {
			return step{fact: end}
		}
	}
	if !now.Before(deadline) {
		return step{fact: h.end(call.MaxedOut, call.ReasonMaxAge, now)}
	}
	// Nothing is sent for an API that has left the policy, and its calls wait in case that was a slip.
	if api == nil {
		return step{due: earlier(now.Add(recheckEvery), deadline), reason: call.ReasonUnlisted}
	}
	due, reason := h.nextSend(api, now)
	return step{send: !now.Before(due), due: earlier(due, deadline), reason: reason}
}

func maxAge(p *policy.Policy, name string) time.Duration {
	if api := p.API(name); api != nil {
		return api.Retry.MaxAge
	}
	return p.Unlisted.Retry.MaxAge
}

func (h *history) endByRules(api *policy.API, now time.Time) *store.Fact {
	unsealable := 0
	for _, decline := range h.declines {
		if decline.Cause == call.CauseUnsealable && !decline.At.Before(h.owedSince()) {
			unsealable++
		}
	}
	// An end that rests on a lapsed claim names it, so that its result reopens the question.
	presuming := func(state call.State, reason call.Reason) *store.Fact {
		end := h.end(state, reason, now)
		end.Ref = h.presumed
		return end
	}
	switch {
	case unsealable >= unsealableLimit:
		return h.end(call.Failed, call.ReasonUnsealable, now)
	case h.pending && (h.request.AllowDuplicate || h.safe(api, now)):
		return nil
	case !h.pending && h.last.Outcome == call.Permanent:
		return h.end(call.Failed, call.ReasonRejected, now)
	case !h.safe(api, now):
		return presuming(call.Failed, call.ReasonUnsafe)
	case !h.automatic:
		return presuming(call.Failed, call.ReasonRetryFailed)
	case int(h.retries-h.unauthorized) >= api.Retry.MaxRetries:
		return presuming(call.MaxedOut, call.ReasonMaxRetries)
	}
	return nil
}

func (h *history) end(state call.State, reason call.Reason, now time.Time) *store.Fact {
	return &store.Fact{Key: h.origin.Key, Kind: store.FactEnd, At: now, Round: h.round, State: state, Reason: reason}
}

// safe reports whether one more send, begun now, cannot apply the call twice.
func (h *history) safe(api *policy.API, now time.Time) bool {
	firstSent := earlier(call.CreatedAt(h.origin.ID), h.origin.At)
	return !h.maybeApplied || call.Repeat{
		Method:          h.origin.Method,
		Keyed:           h.origin.Keyed && !h.keyMissing && api.Retry.Idempotency.Header != "",
		Age:             now.Sub(firstSent) + api.Retry.Timeout,
		KeyTTL:          api.Retry.Idempotency.TTL,
		AllowDuplicates: api.Retry.AllowDuplicates,
	}.Safe()
}

func (h *history) nextSend(api *policy.API, now time.Time) (time.Time, call.Reason) {
	due, reason := h.last.At.Add(backoff(api.Retry.Backoff, h.origin.ID, h.retries)), call.ReasonBackoff
	switch {
	case h.pending:
		due, reason = h.request.At, call.ReasonRequested
	case h.last.Outcome == call.Unauthorized:
		reason = call.ReasonUnauthorized
		if len(api.Retry.RefreshHeaders) == 0 && !api.TransformsRequests() {
			due = now.Add(recheckEvery) // nothing can renew its credentials
		}
	case h.last.Until.After(due):
		due, reason = h.last.Until, call.ReasonRetryAfter
	}
	if len(h.declines) == 0 {
		return due, reason
	}
	decline := h.declines[len(h.declines)-1]
	if h.pending && decline.At.Before(h.request.At) {
		return due, reason
	}
	again := decline.Until
	switch decline.Cause {
	case call.CauseUnsealable:
		reason = call.ReasonUnsealable
		fallthrough
	case call.CauseSameLogin:
		again = decline.At.Add(min(backoff(api.Retry.Backoff, h.origin.ID, uint32(len(h.declines)-1)), recheckEvery))
	case call.CauseBreakerOpen:
		reason = call.ReasonBreakerOpen
	default: // each decline adds facts, so an agent that always declines is asked ever less often
		again = later(again, decline.At.Add(50*time.Millisecond<<min(len(h.declines), 9)))
	}
	return later(due, again), reason
}

// backoff is the wait after the given number of retries. Its jitter comes from
// the call's id, so every collector finds the same time.
func backoff(b policy.Backoff, id uuid.UUID, retries uint32) time.Duration {
	wait := math.Min(float64(b.Initial)*math.Pow(b.Factor, float64(retries)), float64(b.Max))
	spread := rand.New(rand.NewPCG(binary.BigEndian.Uint64(id[8:]), uint64(retries))).Float64()*2 - 1
	return time.Duration(wait * (1 + b.Jitter*spread)).Truncate(time.Millisecond)
}
