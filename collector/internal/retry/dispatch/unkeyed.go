package dispatch

import "slices"

// dropUnkeyed ends the calls that are safe only by a key that they do not carry,
// as after a correction of idempotency.header, and returns the rest.
func (b *batch) dropUnkeyed(due []*candidate) []*candidate {
	now := b.Now()
	return slices.DeleteFunc(due, func(c *candidate) bool {
		if !c.ReliesOnKey(b.api, now) {
			return false
		}
		request, err := b.Keyring.Open(c.Origin.ID, c.envelope.Sealed, b.queue.Workload)
		if err != nil {
			c.envelope.Sealed = nil // an agent with other keys must not send it unchecked
			return false
		}
		if request.Header.Get(c.Settings(b.api).Retry.Idempotency.Header) != "" {
			return false
		}
		b.added = append(b.added, c.EndUnkeyed(now))
		return true
	})
}
