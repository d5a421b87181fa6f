package maintenance

import (
	"cmp"
	"context"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/schedule"
	"github.com/outrigger-io/outrigger/shared/call"
)

// rereadHoldsEvery bounds how long what another leader wrote goes unnoticed.
const rereadHoldsEvery = 30 * time.Second

// publisher tells the calls view what each queue and each partition waits for, at the cost of one row a change.
type publisher struct {
	*Maintenance
	shown  map[model.Account]call.Reason
	readAt time.Time
}

func (p *publisher) pass(ctx context.Context) error {
	queues, err := p.queues(ctx)
	if err != nil {
		return err
	}
	apis := make([]string, len(queues))
	for i, queue := range queues {
		apis[i] = queue.API
	}
	paced, err := p.Schedule.Holds(ctx, apis)
	if err != nil {
		return err
	}
	if err := p.publishQueues(ctx, queues, paced); err != nil {
		return err
	}
	return p.publishPartitions(ctx, queues, paced)
}

func (p *publisher) queues(ctx context.Context) (queues []model.Queue, _ error) {
	if p.Schedule.Standby() == nil {
		return p.Schedule.Queues(ctx)
	}
	backlog, err := p.Ledger.Backlog(ctx)
	for _, owed := range backlog {
		queues = append(queues, owed.Queue)
	}
	return queues, err
}

func (p *publisher) publishQueues(ctx context.Context, queues []model.Queue, paced map[string]schedule.Holds) error {
	shown, err := p.Ledger.Holds(ctx)
	if err != nil {
		return err
	}
	stale := make(map[model.Queue]call.Reason, len(shown))
	for _, hold := range shown {
		stale[hold.Queue] = hold.Reason
	}
	current := p.Policy.Current()
	var changes []model.QueueHold
	for _, queue := range queues {
		hold, _ := p.Dispatcher.Route(queue, current.API(queue.API))
		if paced[queue.API].Resting {
			hold.Reason = cmp.Or(hold.Reason, call.ReasonUnanswered)
		}
		if hold.Reason != stale[queue] {
			changes = append(changes, model.QueueHold{Queue: queue, Reason: hold.Reason})
		}
		delete(stale, queue)
	}
	for queue := range stale {
		changes = append(changes, model.QueueHold{Queue: queue})
	}
	return p.Ledger.PutHolds(ctx, changes)
}

func (p *publisher) publishPartitions(ctx context.Context, queues []model.Queue, paced map[string]schedule.Holds) (err error) {
	if p.Now().Sub(p.readAt) > rereadHoldsEvery {
		if p.shown, err = p.Ledger.PartitionHolds(ctx); err != nil {
			return err
		}
		p.readAt = p.Now()
	}
	held, changes := make(map[model.Account]call.Reason, len(p.shown)), map[model.Account]call.Reason{}
	for api, holds := range paced {
		for partition, hold := range p.Dispatcher.HeldPartitions(p.Policy.Current().API(api), holds) {
			account := model.Account{API: api, Partition: partition}
			if held[account] = hold.Reason; hold.Reason != p.shown[account] {
				changes[account] = hold.Reason
			}
		}
	}
	for account := range p.shown {
		if held[account] == "" {
			changes[account] = ""
		}
	}
	if err := p.Ledger.PutPartitionHolds(ctx, changes); err != nil {
		p.readAt = time.Time{}
		return err
	}
	p.shown = held
	return p.unparkChanged(ctx, queues, changes)
}

// unparkChanged spares a partition that has been released the wait for the unparker.
func (p *publisher) unparkChanged(ctx context.Context, queues []model.Queue, changes map[model.Account]call.Reason) error {
	if len(changes) == 0 {
		return nil
	}
	byAPI := map[string][]model.Queue{}
	for _, queue := range queues {
		byAPI[queue.API] = append(byAPI[queue.API], queue)
	}
	var lines []model.Line
	for account := range changes {
		if !p.Dispatcher.PartitionHold(p.Policy.Current().API(account.API), account.Partition).Blocks() {
			for _, queue := range byAPI[account.API] {
				lines = append(lines, model.Line{Queue: queue, Partition: account.Partition})
			}
		}
	}
	return p.Schedule.Unpark(ctx, lines)
}
