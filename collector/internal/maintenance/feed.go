package maintenance

import (
	"cmp"
	"context"
	"maps"
	"math/bits"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/schedule"
	"github.com/outrigger-io/outrigger/collector/internal/store/ledger"
	"github.com/outrigger-io/outrigger/shared/call"
)

const (
	// A feed rests for lapRest after each lap of its line, or for longer if the lap was slow.
	// It takes the calls that come due within lookAhead, so that none is late for that.
	lapRest, lookAhead = time.Second, compareEvery
	// looksAPass is about how many feeds that have stopped taking calls are asked, in one pass, whether they have room.
	looksAPass = 1000
)

// feeder tops up the lanes of lines that are longer than Redis holds. Each feed goes
// round its line in the ledger, oldest first, so a whole backlog costs one reading.
type feeder struct {
	*Maintenance
	feeds map[feedKey]*feed
}

type feedKey struct {
	line model.Line
	lane schedule.Lane
}

type feed struct {
	after    uuid.UUID // zero between laps
	restTill time.Time
	fullFor  time.Duration // how long it has had no room
	wanted   bool          // it is to make another lap
}

// helping is what the feeds that share a query have in common.
type helping struct {
	queue model.Queue
	lane  schedule.Lane
	size  int // bits in the room of each
}

// follow has a lane fed for another lap.
func (f *feeder) follow(line model.Line, lane schedule.Lane) {
	key := feedKey{line, lane}
	f.feeds[key] = cmp.Or(f.feeds[key], &feed{})
	f.feeds[key].wanted = true
}

func (f *feeder) pass(ctx context.Context) error {
	spilled, err := f.Schedule.TakeSpilled(ctx)
	if err != nil {
		return err
	}
	for _, line := range spilled {
		f.follow(line, schedule.OrdinaryLane) // the reconciler knows which have calls that wait for credentials
	}
	hungry, err := f.hungry(ctx)
	for h, rooms := range hungry {
		for part := range slices.Chunk(slices.Collect(maps.Keys(rooms)), max(5*owedAPage>>h.size, 1)) {
			err = cmp.Or(err, f.topUp(ctx, h, part, rooms))
		}
	}
	return err
}

// hungry returns the room of each feed that has some.
func (f *feeder) hungry(ctx context.Context) (map[helping]map[call.Partition]int, error) {
	now, flows := f.Now(), f.flowing()
	var awake []feedKey
	var lines []model.Line
	for key, feed := range f.feeds {
		switch {
		case now.Before(feed.restTill):
		case feed.after == uuid.Nil && !feed.wanted:
			delete(f.feeds, key)
		case flows(key.line):
			awake, lines = append(awake, key), append(lines, key.line)
		default:
			feed.restTill = now.Add(lapRest)
		}
	}
	// What is not yet due gives way to what is, and comes back on a later lap.
	stocks, err := f.Schedule.Survey(ctx, lines, now)
	if err != nil {
		return nil, err
	}
	hungry := map[helping]map[call.Partition]int{}
	for _, key := range awake {
		feed, room := f.feeds[key], stocks[key.line].Room(key.lane)
		if room == 0 {
			feed.fullFor = min(2*feed.fullFor+reconcileEvery, time.Duration(len(f.feeds)/looksAPass)*reconcileEvery)
			feed.restTill = now.Add(feed.fullFor)
			continue
		}
		h := helping{key.line.Queue, key.lane, bits.Len(uint(room))}
		if hungry[h] == nil {
			hungry[h] = map[call.Partition]int{}
		}
		hungry[h][key.line.Partition], feed.fullFor = room, 0
	}
	return hungry, nil
}

func (f *feeder) topUp(ctx context.Context, h helping, partitions []call.Partition, rooms map[call.Partition]int) error {
	began := f.Now()
	feedOf := func(p call.Partition) *feed {
		return f.feeds[feedKey{model.Line{Queue: h.queue, Partition: p}, h.lane}]
	}
	fronts := ledger.Fronts{
		Queue: h.queue, After: map[call.Partition]uuid.UUID{}, Each: rooms[partitions[0]], DueBy: began.Add(lookAhead), Unauthorized: h.lane == schedule.LoginLane,
	}
	for _, p := range partitions {
		fronts.After[p], fronts.Each = feedOf(p).after, min(fronts.Each, rooms[p])
	}
	page, err := f.Ledger.OwedFronts(ctx, fronts)
	if err != nil {
		return err
	}
	rest := max(lapRest, 20*f.Now().Sub(began))
	if err := f.Schedule.Restore(ctx, page); err != nil {
		return err
	}
	got := map[call.Partition]int{}
	for _, c := range page {
		got[c.Partition]++
		feedOf(c.Partition).after = c.ID
	}
	for p, after := range fronts.After {
		feed := feedOf(p)
		if after == uuid.Nil {
			feed.wanted = false
		}
		if got[p] < fronts.Each {
			feed.after, feed.restTill = uuid.Nil, f.Now().Add(rest)
		}
	}
	f.Schedule.Wake()
	return nil
}
