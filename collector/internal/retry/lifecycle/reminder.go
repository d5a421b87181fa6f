package lifecycle

import (
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// remindedWait is the longest backoff of a call whose twins are being held back, unless its first is longer.
// An application that repeats a request until it works must not be refused for an hour by a healthy API.
const remindedWait = time.Minute

func (h *History) backoffEnd(api *policy.API) time.Time {
	api = h.Settings(api)
	end := h.Last.At.Add(backoff(api.Retry.Backoff, h.Origin.ID, uint32(len(h.Retries))))
	if len(h.Retries) > 0 && h.remindedAt.After(h.Last.At) {
		return earlier(end, h.Last.At.Add(max(api.Retry.Backoff.Initial, remindedWait)))
	}
	return end
}

// Remind returns the fact that a twin adds to an open call, if that would bring its retry forward.
func (h *History) Remind(api *policy.API, now time.Time) []model.Fact {
	reminded := *h
	reminded.remindedAt = now
	if api == nil || !reminded.backoffEnd(api).Before(h.backoffEnd(api)) {
		return nil
	}
	return []model.Fact{model.Reminder{Stamp: h.stamp(now)}}
}
