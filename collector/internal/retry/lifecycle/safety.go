package lifecycle

import (
	"net/http"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// causeKeyMissing marks the end of a call whose key is not in the header that the policy now names.
const causeKeyMissing call.Cause = "key_missing"

// inDoubt reports whether an attempt may have been applied. An API that stores its own
// 500 under the call's key makes that failure permanent, but does not say what it left behind.
func inDoubt(v model.Verdict, keyed bool) bool {
	return v.Outcome == call.Unknown || keyed && v.Outcome == call.Permanent && v.Status >= http.StatusInternalServerError
}

// safe reports whether one more send, claimed now, cannot apply the call twice.
func (h *History) safe(api *policy.API, now time.Time) bool {
	api = h.Settings(api)
	firstSent := earlier(call.CreatedAt(h.Origin.ID), h.Origin.At)
	return !h.maybeApplied || call.Repeat{
		Method:          h.Origin.Method,
		Keyed:           h.Origin.Keyed && !h.keyMissing && api.Retry.Idempotency.Header != "",
		Age:             now.Sub(firstSent) + control.StartWithin + api.Retry.Timeout,
		KeyTTL:          api.Retry.Idempotency.TTL,
		AllowDuplicates: api.Retry.AllowDuplicates,
	}.Safe()
}

// StartWithin is how long an errand given now may wait to begin: as long as wanted, unless the call's key would expire meanwhile.
func (h *History) StartWithin(wanted time.Duration, api *policy.API, now time.Time) time.Duration {
	if h.Overruled() || h.safe(api, now.Add(wanted-control.StartWithin)) {
		return wanted
	}
	return control.StartWithin
}

// MaybeApplied reports whether the API may have the call, though no attempt is known to have delivered it.
func (h *History) MaybeApplied() bool { return h.maybeApplied || len(h.Live) > 0 }

// Overruled reports whether a person has allowed the next send although it may repeat a write.
func (h *History) Overruled() bool { return h.Pending && h.Request.AllowDuplicate }

// ReliesOnKey reports whether only its idempotency key makes the next send safe.
func (h *History) ReliesOnKey(api *policy.API, now time.Time) bool {
	keyless := *h
	keyless.keyMissing = true
	return !keyless.safe(api, now) && !h.Overruled()
}

// EndUnkeyed is the fact that ends a call which relies on a key that it turns out not to carry.
func (h *History) EndUnkeyed(now time.Time) model.End {
	end := h.End(call.Failed, call.ReasonUnsafe, now)
	end.Cause, end.Presumes = causeKeyMissing, h.presumed
	return end
}

// Repeatable reports whether the call could be sent again after an attempt whose outcome is unknown.
func (h *History) Repeatable(api *policy.API, now time.Time) bool {
	doubted := *h
	doubted.maybeApplied = true
	return doubted.safe(api, now)
}
