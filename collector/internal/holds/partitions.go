package holds

import (
	"context"
	"fmt"

	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

// PartitionStatus answers from memory. It is zero for a partition that is not itself paused.
func (p *Pauses) PartitionStatus(account model.Account) model.Pause {
	if latest, _ := p.partitions.Get(); latest[account.API][account.Partition].Paused {
		return latest[account.API][account.Partition]
	}
	return model.Pause{}
}

// PausedPartitions answers from memory.
func (p *Pauses) PausedPartitions(api string) (paused []call.Partition) {
	latest, _ := p.partitions.Get()
	for partition, pause := range latest[api] {
		if pause.Paused {
			paused = append(paused, partition)
		}
	}
	return paused
}

// SetPartition pauses or resumes one partition, apart from any pause of its whole API. Once it returns nil that is on disk.
func (p *Pauses) SetPartition(ctx context.Context, partition call.Partition, next model.Pause) error {
	latest, err := p.partitions.Reload(ctx)
	last := latest[next.API][partition]
	if err != nil || last.Paused == next.Paused {
		return err
	}
	next.Seq = last.Seq + 1
	return p.insertPartitions(ctx, next.API, model.PartitionPauses{partition: next})
}

func (p *Pauses) insertPartitions(ctx context.Context, api string, changes model.PartitionPauses) error {
	if err := p.admin.InsertPartitionPauses(ctx, changes); err != nil {
		return fmt.Errorf("pause or resume a partition of %s: %w", api, err)
	}
	p.partitions.Changed(ctx)
	return nil
}

// bequeathPartitions is Bequeath for the pauses of single partitions.
func (p *Pauses) bequeathPartitions(ctx context.Context, s Succession) error {
	latest, err := p.partitions.Reload(ctx)
	if err != nil {
		return err
	}
	for _, heir := range s.Heirs {
		passed := model.PartitionPauses{}
		for partition, pause := range latest[s.API] {
			if own := latest[heir][partition]; s.overrides(pause, own) {
				pause.API, pause.Seq = heir, own.Seq+1
				passed[partition] = pause
			}
		}
		if len(passed) == 0 {
			continue
		}
		if err := p.insertPartitions(ctx, heir, passed); err != nil {
			return err
		}
		loop.Sleep(ctx, spreadWithin)
	}
	return ctx.Err()
}
