package dispatch

import (
	"slices"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/collector/internal/retry/schedule"
	"github.com/outrigger-io/outrigger/shared/call"
)

// keepToPlaces puts back the calls that were read beyond their partition's window, and are to be sent after all.
func (b *batch) keepToPlaces() {
	places := make(map[call.Partition]int, len(b.lots))
	for _, lot := range b.lots {
		places[lot.Partition] = lot.Places
	}
	b.surplus = map[call.Partition]int{}
	now := b.Now()
	slices.SortFunc(b.due, func(x, y *candidate) int { return x.turn - y.turn })
	b.due = slices.DeleteFunc(b.due, func(c *candidate) bool {
		partition := c.Origin.Partition
		if places[partition]--; places[partition] >= 0 {
			return false
		}
		b.surplus[partition]++
		b.moved = append(b.moved, c.entry(lifecycle.Decide(&c.History, b.policy, now)))
		return true
	})
}

// departures says what has become of each lot.
func (b *batch) departures() []schedule.Departure {
	claims := map[call.Partition][]uuid.UUID{}
	for _, c := range b.due {
		if c.claim.ClaimID != uuid.Nil {
			claims[c.Origin.Partition] = append(claims[c.Origin.Partition], c.claim.ClaimID)
		}
	}
	departures := make([]schedule.Departure, len(b.lots))
	for i, lot := range b.lots {
		d := schedule.Departure{Account: model.Account{API: b.queue.API, Partition: lot.Partition}, Leased: lot.IDs, Claims: claims[lot.Partition]}
		if b.surplus != nil { // or the round failed before it knew
			d.Dropped = len(d.Leased) - len(d.Claims) - b.surplus[lot.Partition]
		}
		departures[i] = d
	}
	return departures
}
