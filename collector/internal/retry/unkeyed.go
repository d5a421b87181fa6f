package retry

import (
	"slices"

	"github.com/outrigger-io/outrigger/shared/call"
)

// causeKeyMissing marks the end of a call whose key is not in the header that the policy now names.
const causeKeyMissing call.Cause = "key_missing"

// dropUnkeyed ends the calls that are safe only by a key that they do not carry,
// as after a correction of idempotency.header, and returns the rest.
func (b *batch) dropUnkeyed(due []*candidate) []*candidate {
	now := b.now()
	return slices.DeleteFunc(due, func(c *candidate) bool {
		keyless := c.history
		keyless.keyMissing = true
		if keyless.safe(b.api, now) || c.pending && c.request.AllowDuplicate {
			return false
		}
		request, err := b.Fleet.Open(c.origin.ID, c.envelope.Sealed, b.queue.Workload)
		if err != nil {
			c.envelope.Sealed = nil // an agent with other keys must not send it unchecked
			return false
		}
		if request.Header.Get(b.api.Retry.Idempotency.Header) != "" {
			return false
		}
		end := c.end(call.Failed, call.ReasonUnsafe, now)
		end.Cause, end.Ref = causeKeyMissing, c.presumed
		b.added = append(b.added, *end)
		return true
	})
}
