package lifecycle

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// recheckEvery bounds a wait that only a change of policy, credentials or keys can end.
const recheckEvery = 5 * time.Minute

// Step is what an open call does next: gain a fact, or wait, or be sent.
type Step struct {
	Fact   model.Fact // a lapse or an end, to record before deciding again
	Send   bool
	Due    time.Time
	Reason call.Reason
}

// Decide returns the next step of an open call.
func Decide(h *History, p *policy.Policy, now time.Time) Step {
	for _, claim := range h.Live {
		if !now.Before(claim.Expires) {
			return Step{Fact: model.Lapse{Stamp: h.stamp(now), ClaimID: claim.ClaimID}}
		}
	}
	if len(h.Live) > 0 {
		return Step{Due: h.Live[0].Expires, Reason: call.ReasonSending}
	}

	api := h.Settings(p.API(h.Origin.API))
	deadline := h.deadline(p)
	if api != nil {
		if end := h.endByRules(api, now); end != nil {
			return Step{Fact: end}
		}
	}
	if !now.Before(deadline) {
		return Step{Fact: h.End(call.MaxedOut, call.ReasonMaxAge, now)}
	}
	// Nothing is sent for an API that has left the policy, and its calls wait in case that was a slip.
	if api == nil {
		return Step{Due: earlier(now.Add(recheckEvery), deadline), Reason: call.ReasonUnlisted}
	}
	if h.AwaitsTurn() {
		return Step{Due: deadline, Reason: call.ReasonInOrder}
	}
	due, reason := h.nextSend(api)
	return Step{Send: !now.Before(due), Due: earlier(due, deadline), Reason: reason}
}

// Settings is the API as it applies to the call's endpoint. The API may be nil.
func (h *History) Settings(api *policy.API) *policy.API { return api.At(h.Origin.Endpoint) }

func (h *History) deadline(p *policy.Policy) time.Time {
	if api := h.Settings(p.API(h.Origin.API)); api != nil {
		return h.owedSince().Add(api.Retry.MaxAge)
	}
	return h.owedSince().Add(MaxAge(p, h.Origin.API))
}

// ShorterMaxAges lists the terms that some of an API's calls have in place of its longest, shortest first.
func ShorterMaxAges(p *policy.Policy, name string) []time.Duration {
	api := p.API(name)
	if api == nil {
		return nil
	}
	ages := []time.Duration{api.Retry.MaxAge}
	for _, e := range api.Endpoints {
		ages = append(ages, api.At(e.Name).Retry.MaxAge)
	}
	slices.Sort(ages)
	ages = slices.Compact(ages)
	return ages[:len(ages)-1]
}

// MaxAge is the longest that any call of an API may be owed, whether or not it is still listed.
// Those of one that is not may yet prove to be any other's, so they get the longest.
func MaxAge(p *policy.Policy, name string) time.Duration {
	if api := p.API(name); api != nil {
		return longestMaxAge(api)
	}
	longest := p.Unlisted.Retry.MaxAge
	for _, api := range p.APIs {
		longest = max(longest, longestMaxAge(api))
	}
	return longest
}

func longestMaxAge(api *policy.API) time.Duration {
	_, longest := api.RetryRange(func(r *policy.Retry) time.Duration { return r.MaxAge })
	return longest
}

func (h *History) endByRules(api *policy.API, now time.Time) model.Fact {
	// An end that rests on a lapsed claim names it, so that its result reopens the question.
	presuming := func(state call.State, reason call.Reason) model.Fact {
		end := h.End(state, reason, now)
		end.Presumes = h.presumed
		return end
	}
	switch {
	case h.Pending && (h.Request.AllowDuplicate || h.safe(api, now)):
		return nil
	case !h.Pending && h.Last.Cause == call.CauseRedirected:
		return h.End(call.Failed, call.ReasonRedirected, now)
	case !h.Pending && h.Last.Outcome == call.Permanent:
		return h.End(call.Failed, call.ReasonRejected, now)
	case !h.safe(api, now):
		return presuming(call.Failed, call.ReasonUnsafe)
	case !h.automatic:
		return presuming(call.Failed, call.ReasonRetryFailed)
	case len(h.Retries)-h.Unauthorized() >= api.Retry.MaxRetries:
		return presuming(call.MaxedOut, call.ReasonMaxRetries)
	}
	return nil
}

// End is the fact that ends the call's round.
func (h *History) End(state call.State, reason call.Reason, now time.Time) model.End {
	return model.End{Stamp: h.stamp(now), Round: h.Round, State: state, Reason: reason, API: h.Origin.API, Promised: h.automatic}
}

func (h *History) nextSend(api *policy.API) (time.Time, call.Reason) {
	due, reason := h.backoffEnd(api), call.ReasonBackoff
	switch {
	case h.Pending:
		due, reason = h.Request.At, call.ReasonRequested
	case h.onlyWaited():
		due, reason = h.Origin.At, call.ReasonInOrder
	case h.Last.Outcome == call.Unauthorized:
		reason = call.ReasonUnauthorized
		if !CanRenewCredentials(api) {
			return h.owedSince().Add(api.Retry.MaxAge), reason
		}
	case h.Last.NotBefore.After(due):
		due, reason = h.Last.NotBefore, call.ReasonRetryAfter
	case h.Last.Cause == call.CauseRateLimited:
		reason = call.ReasonRateLimited
	}
	if len(h.declines) == 0 {
		return due, reason
	}
	decline := h.declines[len(h.declines)-1]
	if h.Pending && decline.At.Before(h.Request.At) {
		return due, reason
	}
	again := decline.NotBefore
	patiently := decline.At.Add(min(backoff(api.Retry.Backoff, h.Origin.ID, uint32(len(h.declines)-1)), recheckEvery))
	switch decline.Cause {
	case call.CauseUnsealable:
		again, reason = patiently, call.ReasonUnsealable
	case call.CauseUnmatched:
		again, reason = patiently, call.ReasonUnlisted
	case call.CauseSameLogin:
		again = patiently
	case call.CauseThrottled:
		reason = call.ReasonRetryAfter
	case call.CauseRateLimited:
		reason = call.ReasonRateLimited
	case call.CauseBreakerOpen:
		reason = call.ReasonBreakerOpen
	default: // each decline adds facts, so an agent that always declines is asked ever less often
		again = later(again, decline.At.Add(50*time.Millisecond<<min(len(h.declines), 9)))
	}
	return later(due, again), reason
}

// CanRenewCredentials reports whether a retry can carry other credentials than its call did.
// While it cannot, a call that drew a 401 waits for a person or a new policy.
func CanRenewCredentials(api *policy.API) bool {
	return len(api.Retry.RefreshHeaders) > 0 || api.TransformsRequests()
}

// backoff is the wait after the given number of retries. Its jitter comes from
// the call's id, so every collector finds the same time.
func backoff(b policy.Backoff, id uuid.UUID, retries uint32) time.Duration {
	wait := math.Min(float64(b.Initial)*math.Pow(b.Factor, float64(retries)), float64(b.Max))
	spread := rand.New(rand.NewPCG(binary.BigEndian.Uint64(id[8:]), uint64(retries))).Float64()*2 - 1
	return time.Duration(wait * (1 + b.Jitter*spread)).Truncate(time.Millisecond)
}
