package maintenance

import (
	"context"
	"slices"

	"github.com/outrigger-io/outrigger/collector/internal/model"
)

// unparker goes round the parked lines, a page at a time, and gives a turn to those that no gate holds any longer.
func (m *Maintenance) unparker() func(context.Context) error {
	var cursors map[model.Queue]uint64
	return func(ctx context.Context) error {
		queues, err := m.Schedule.Queues(ctx)
		if err != nil {
			return err
		}
		earlier := cursors
		cursors = make(map[model.Queue]uint64, len(queues))
		for _, queue := range queues {
			cursors[queue] = earlier[queue]
		}
		parked, err := m.Schedule.Parked(ctx, cursors)
		if err != nil {
			return err
		}
		p := m.Policy.Current()
		return m.Schedule.Unpark(ctx, slices.DeleteFunc(parked, func(line model.Line) bool {
			return m.Dispatcher.PartitionHold(p.API(line.API), line.Partition).Blocks()
		}))
	}
}
