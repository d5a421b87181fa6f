package lifecycle

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// causeRenewed marks a release that answers no claim: it starts max_age again, for a call that waits for its sealing key.
const causeRenewed call.Cause = "term_renewed"

// EndsWithTime reports whether the step is an end that mere waiting can bring about.
func (s Step) EndsWithTime() bool {
	end, ok := s.Fact.(model.End)
	return ok && (end.Reason == call.ReasonMaxAge || end.Reason == call.ReasonUnsafe)
}

// WithoutKey is the step that takes the place of such an end while the key ring does not open the call.
func (h *History) WithoutKey(p *policy.Policy, now time.Time) Step {
	deadline := h.deadline(p)
	if !now.Before(deadline) {
		return h.renew(now)
	}
	return Step{Due: earlier(now.Add(recheckEvery), deadline), Reason: call.ReasonUnsealable}
}

// WithKey is the step of a call that does open. If its key came back after its last try, it has not had its chance.
func (h *History) WithKey(end Step, now time.Time) Step {
	if n := len(h.declines); n > 0 && h.declines[n-1].Cause == call.CauseUnsealable && end.Fact.(model.End).Reason == call.ReasonMaxAge {
		return h.renew(now)
	}
	return end
}

func (h *History) renew(now time.Time) Step {
	stamp := h.stamp(now)
	for _, decline := range h.declines {
		stamp.At = later(stamp.At, decline.At) // another collector's clock may be ahead
	}
	return Step{Fact: model.Release{Stamp: stamp, ClaimID: uuid.New(), Cause: causeRenewed, NotBefore: stamp.At}}
}

func (h *History) foldRenewals(facts []model.Fact) {
	for _, release := range ofKind[model.Release](facts) {
		if release.Cause == causeRenewed {
			h.renewedAt = release.At
			h.declines = slices.DeleteFunc(h.declines, func(d model.Release) bool { return !d.At.After(release.At) })
		}
	}
}
