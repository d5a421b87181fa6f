package dispatch

import (
	"maps"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/schedule"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// PartitionGate is a check that single partitions wait on. Both its parts answer from memory.
type PartitionGate struct {
	Hold func(*policy.API, call.Partition) Hold
	// Held lists at least the partitions for which Hold has a reason.
	Held func(api string) []call.Partition
}

// AddPartitionGate adds a gate. Of several that hold a partition, the first added gives the reason.
func (d *Dispatcher) AddPartitionGate(gate PartitionGate) {
	d.partitionGates = append(d.partitionGates, gate)
}

// PartitionHold returns what a partition waits for, apart from what its whole queue does.
func (d *Dispatcher) PartitionHold(api *policy.API, partition call.Partition) (hold Hold) {
	if api == nil {
		return hold
	}
	for _, gate := range d.partitionGates {
		answer := gate.Hold(api, partition)
		if answer.Blocks() {
			return answer
		}
		if answer.Trial {
			hold = answer
		}
	}
	return hold
}

// HeldPartitions adds the holds of the gates, which have no known end, to those that an API's answers make.
func (d *Dispatcher) HeldPartitions(api *policy.API, paced schedule.Holds) map[call.Partition]schedule.Hold {
	held := make(map[call.Partition]schedule.Hold, len(paced.Partitions))
	maps.Copy(held, paced.Partitions)
	if api == nil {
		return held
	}
	for _, gate := range d.partitionGates {
		for _, partition := range gate.Held(api.Name) {
			if hold := d.PartitionHold(api, partition); hold.Reason != "" {
				held[partition] = schedule.Hold{Reason: hold.Reason}
			}
		}
	}
	return held
}

// accept makes a bid of what its queue offers and the gates allow. It returns the lines that they hold.
func (b *bid) accept(offer schedule.Offer) (held []model.Line) {
	for _, part := range offer.Parts {
		hold := b.batch.PartitionHold(b.batch.api, part.Partition)
		if hold.Blocks() {
			held = append(held, model.Line{Queue: b.Queue, Partition: part.Partition})
			continue
		}
		if hold.Trial {
			part.Calls = min(part.Calls, b.batch.api.Breaker.HalfOpenTrialCalls)
		}
		b.Parts, b.most = append(b.Parts, part), b.most+part.Calls
	}
	b.most = min(b.most, offer.Most)
	return held
}
