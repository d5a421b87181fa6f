package app

import (
	"maps"
	"slices"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/dispatch"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// wirePartitionGates has single partitions wait on their breakers and their pauses.
func (p *parts) wirePartitionGates() {
	p.Dispatcher.AddPartitionGate(dispatch.PartitionGate{
		Held: func(api string) []call.Partition { return slices.Collect(maps.Keys(p.Breakers.Partitions(api))) },
		Hold: func(api *policy.API, partition call.Partition) dispatch.Hold {
			hold := p.Breakers.HoldPartition(api, partition)
			return dispatch.Hold{Reason: hold.Reason, Trial: hold.Trial}
		},
	})
	p.Dispatcher.AddPartitionGate(dispatch.PartitionGate{
		Held: p.Pauses.PausedPartitions,
		Hold: func(api *policy.API, partition call.Partition) (hold dispatch.Hold) {
			if p.Pauses.PartitionStatus(model.Account{API: api.Name, Partition: partition}).Paused {
				hold.Reason = call.ReasonPaused
			}
			return hold
		},
	})
}
