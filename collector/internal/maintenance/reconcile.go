package maintenance

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/schedule"
)

const (
	reconcileEvery = 200 * time.Millisecond
	compareEvery   = 5 * time.Second
	// restALine spaces the comparisons of very many lines, so that they cost the same each second.
	restALine = 300 * time.Microsecond
	// routineEvery is how often a flowing line is copied although it looks whole, and routineLines how many are at once.
	routineEvery, routineLines = 30 * time.Second, 5000
)

// reconciler copies what ClickHouse says is owed into the schedule. A line that fits
// there is copied whole: at once after Redis was emptied or missed a write, when it
// stays shorter than its backlog, and now and then in any case. A longer one is fed.
type reconciler struct {
	*Maintenance
	feeder    feeder
	epoch     string
	compareAt time.Time
	lines     map[model.Line]reconciled
}

type reconciled struct {
	at    time.Time
	short bool // at the last comparison; once may be calls in passage between the two stores
}

func newReconciler(m *Maintenance) *reconciler {
	return &reconciler{Maintenance: m, feeder: feeder{Maintenance: m, feeds: map[feedKey]*feed{}}}
}

func (r *reconciler) pass(ctx context.Context) error {
	if r.Schedule.Standby() != nil {
		r.epoch = ""
		return nil
	}
	epoch, err := r.Schedule.Epoch(ctx)
	if err != nil {
		return err
	}
	if epoch != r.epoch {
		r.epoch, r.lines, r.compareAt = epoch, nil, time.Time{}
		clear(r.feeder.feeds)
	}
	if !r.Now().Before(r.compareAt) {
		backlog, err := r.Ledger.Lines(ctx)
		if err != nil {
			return err
		}
		if err := r.compare(ctx, backlog); err != nil {
			return err
		}
		r.compareAt = r.Now().Add(max(compareEvery, time.Duration(len(backlog))*restALine))
	}
	return r.feeder.pass(ctx)
}

func (r *reconciler) compare(ctx context.Context, backlog []model.LineBacklog) error {
	all, linesIn := make([]model.Line, len(backlog)), map[model.Queue]int{}
	for i, owed := range backlog {
		all[i] = owed.Line
		linesIn[owed.Queue]++
	}
	stocks, err := r.Schedule.Survey(ctx, all, r.Now())
	if err != nil {
		return err
	}
	lines, now, flows := make(map[model.Line]reconciled, len(backlog)), r.Now(), r.flowing()
	var toCopy []model.Line
	for _, owed := range backlog {
		last, short := r.lines[owed.Line], uint64(stocks[owed.Line].Entries) < owed.Count
		switch {
		case owed.Count > uint64(r.Schedule.LaneSizeAmong(linesIn[owed.Queue])):
			lines[owed.Line] = reconciled{short: true}
			if r.feeder.follow(owed.Line, schedule.OrdinaryLane); owed.Unauthorized > 0 {
				r.feeder.follow(owed.Line, schedule.LoginLane)
			}
		case last.at.IsZero(), short && last.short, now.Sub(last.at) > routineEvery && len(toCopy) < routineLines && flows(owed.Line):
			toCopy, lines[owed.Line] = append(toCopy, owed.Line), reconciled{at: now}
		default:
			lines[owed.Line] = reconciled{at: last.at, short: short}
		}
	}
	if err := r.relist(ctx, linesIn); err != nil {
		return err
	}
	for part := range slices.Chunk(toCopy, owedAPage) {
		if err := r.eachOwed(ctx, model.OwedFilter{Lines: part}, func(page []model.Owed) error { return r.Schedule.Restore(ctx, page) }); err != nil {
			return err
		}
	}
	r.lines = lines
	return nil
}

// relist lists the queues that are owed calls, since for the dispatchers any other has none.
func (r *reconciler) relist(ctx context.Context, linesIn map[model.Queue]int) error {
	listed, err := r.Schedule.Queues(ctx)
	if err != nil {
		return err
	}
	listed = slices.DeleteFunc(listed, func(queue model.Queue) bool { return linesIn[queue] > 0 })
	return errors.Join(r.Schedule.List(ctx, slices.Collect(maps.Keys(linesIn))), r.Schedule.UnlistEmpty(ctx, listed))
}

// flowing returns a test, good for the moment, of whether the gates let a line's calls be sent.
func (m *Maintenance) flowing() func(model.Line) bool {
	p, blocked := m.Policy.Current(), map[model.Queue]bool{}
	return func(line model.Line) bool {
		api := p.API(line.API)
		if _, known := blocked[line.Queue]; !known {
			hold, _ := m.Dispatcher.Route(line.Queue, api)
			blocked[line.Queue] = hold.Blocks()
		}
		return !blocked[line.Queue] && !m.Dispatcher.PartitionHold(api, line.Partition).Blocks()
	}
}
