package app

import (
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/dispatch"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// wirePartitionGates has single partitions wait on their pauses.
func (p *parts) wirePartitionGates() {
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
