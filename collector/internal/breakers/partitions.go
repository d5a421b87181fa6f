package breakers

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// PartitionStatus is Status for one partition's own breaker, whatever the API's says.
func (b *Breakers) PartitionStatus(api string, partition call.Partition) Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.statusOf(b.Policy.Current().API(api), breaker.PartitionName(api, partition))
}

// Partitions returns an API's partitions whose breakers are not closed, or are forced. It answers from memory.
func (b *Breakers) Partitions(api string) map[call.Partition]Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	statuses, listed := map[call.Partition]Status{}, b.Policy.Current().API(api)
	for _, partition := range b.notable(api) {
		if s := b.statusOf(listed, breaker.PartitionName(api, partition)); s.State != breaker.Closed || s.Forced {
			statuses[partition] = s
		}
	}
	return statuses
}

// PartitionHold says why one partition's retries must wait. The API's Hold applies as well.
type PartitionHold struct {
	Reason call.Reason // "" if they may go
	Trial  bool        // a few should go, so that retries alone can close the breaker
	Until  time.Time   // without Trial: when that, or the end of the hold, is due if nothing else changes
}

// HoldPartition answers from memory, in constant time.
func (b *Breakers) HoldPartition(api *policy.API, partition call.Partition) PartitionHold {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.holdPartition(api, partition)
}

// HeldPartitions returns every partition of an API that HoldPartition has a reason for.
func (b *Breakers) HeldPartitions(api *policy.API) map[call.Partition]PartitionHold {
	b.mu.Lock()
	defer b.mu.Unlock()
	held := map[call.Partition]PartitionHold{}
	for _, partition := range b.notable(api.Name) {
		if hold := b.holdPartition(api, partition); hold.Reason != "" {
			held[partition] = hold
		}
	}
	return held
}

// OnPartitions has notice called when a partition's breaker or override may have changed, though not
// when time alone ends a cooldown or an override. notice must not block. Call this before Run.
func (b *Breakers) OnPartitions(notice func()) { b.notices = append(b.notices, notice) }

// OverridePartition is Override for one partition of an API that has partition_by.
func (b *Breakers) OverridePartition(ctx context.Context, api string, partition call.Partition, state string, d time.Duration, actor string) error {
	return b.override(ctx, breaker.PartitionName(api, partition), state, d, actor)
}

func (b *Breakers) notify() {
	for _, notice := range b.notices {
		notice()
	}
}

// notable may name a partition twice. It expects mu held.
func (b *Breakers) notable(api string) []call.Partition {
	partitions := slices.Collect(maps.Keys(b.board.Partitions.Of(api)))
	for name := range b.overrides {
		if of, partition, ok := name.Split(); ok && of == api {
			partitions = append(partitions, partition)
		}
	}
	return partitions
}

// holdPartition expects mu held.
func (b *Breakers) holdPartition(api *policy.API, partition call.Partition) PartitionHold {
	if len(api.PartitionBy) == 0 {
		return PartitionHold{}
	}
	name, clock := breaker.PartitionName(api.Name, partition), b.board.Clock
	reason, trial := b.hold(api, name)
	switch parent := b.overrides[breaker.Name(api.Name)]; {
	case reason == call.ReasonForcedOpen:
		return PartitionHold{Reason: reason, Until: clock.Time(b.overrides[name].Until)}
	case reason == "" || parent.Active(clock.Now()) && parent.State == breaker.Closed:
		return PartitionHold{}
	case trial:
		return PartitionHold{Reason: reason, Trial: true}
	default:
		return PartitionHold{Reason: reason, Until: clock.Time(b.board.View(name).Since + breaker.RulesOf(api.Breaker).Cooldown)}
	}
}
