package dispatch

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/google/uuid"
	"golang.org/x/time/rate"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/schedule"
	"github.com/outrigger-io/outrigger/collector/internal/store/ledger"
	"github.com/outrigger-io/outrigger/shared/call"
)

// recountEvery is how often the ledger is asked which lines have calls.
const recountEvery = 2 * time.Second

// ledgerReader stands in for the schedule's lanes while Redis can keep none. It goes round each line in the ledger.
// Two collectors may read the same call, and then their claims decide between them.
type ledgerReader struct {
	lines   map[model.Queue][]model.LineBacklog
	countAt time.Time
	after   map[lane]uuid.UUID
	rates   map[string]*rate.Limiter
}

type lane struct {
	model.Line
	login bool
}

// leaseFromLedger is lease without Redis.
func (d *Dispatcher) leaseFromLedger(ctx context.Context, r *round, standby *schedule.Standby) error {
	if d.reader == nil {
		d.reader = &ledgerReader{after: map[lane]uuid.UUID{}, rates: map[string]*rate.Limiter{}}
	}
	queues, err := d.reader.queues(ctx, d.Ledger)
	if err != nil {
		return err
	}
	left := roundCalls
	for _, b := range d.bids(queues, r.began) {
		b.most = min(b.Room, left)
		limiter := d.reader.limiter(b.Queue.API, b.Rate)
		if b.Rate > 0 {
			b.most = min(b.most, int(limiter.Tokens()))
		}
		allowed := b.most
		for _, login := range []bool{false, true} {
			if err == nil && b.most > 0 {
				err = d.reader.fill(ctx, &b, login, standby)
			}
		}
		if limiter.AllowN(time.Now(), allowed-b.most); b.most < allowed {
			r.batches, left = append(r.batches, b.batch), left-(allowed-b.most)
		}
	}
	return err
}

func (l *ledgerReader) queues(ctx context.Context, from *ledger.Ledger) (queues []model.Queue, _ error) {
	if time.Since(l.countAt) > recountEvery {
		lines, err := from.Lines(ctx)
		if err != nil {
			return nil, err
		}
		l.lines, l.countAt = map[model.Queue][]model.LineBacklog{}, time.Now()
		for _, line := range lines {
			l.lines[line.Queue] = append(l.lines[line.Queue], line)
		}
	}
	for queue := range l.lines {
		queues = append(queues, queue)
	}
	return queues, nil
}

func (l *ledgerReader) limiter(api string, perSecond float64) *rate.Limiter {
	if l.rates[api] == nil || l.rates[api].Limit() != rate.Limit(perSecond) {
		l.rates[api] = rate.NewLimiter(rate.Limit(perSecond), 1+int(perSecond/2))
	}
	return l.rates[api]
}

// fill adds the next due calls of one lane of some of the bid's partitions to its batch, and counts them off its most.
func (l *ledgerReader) fill(ctx context.Context, b *bid, login bool, standby *schedule.Standby) error {
	fronts := ledger.Fronts{Queue: b.Queue, After: map[call.Partition]uuid.UUID{}, DueBy: b.batch.Now(), Unauthorized: login}
	lines := l.lines[b.Queue]
	for i, first := 0, rand.N(len(lines)); i < len(lines) && len(fronts.After) < min(mostLooks, b.most); i++ {
		line := lines[(first+i)%len(lines)]
		if login && line.Unauthorized == 0 || b.batch.PartitionHold(b.batch.api, line.Partition).Blocks() {
			continue
		}
		if room := standby.Room(line.Account()); room > 0 {
			fronts.After[line.Partition], fronts.Each = l.after[lane{line.Line, login}], max(fronts.Each, room)
		}
	}
	if len(fronts.After) == 0 {
		return nil
	}
	fronts.Each = min(fronts.Each, b.most/len(fronts.After))
	page, err := b.batch.Ledger.OwedFronts(ctx, fronts)
	found := map[call.Partition][]uuid.UUID{}
	for _, c := range page {
		found[c.Partition] = append(found[c.Partition], c.ID)
	}
	for partition := range fronts.After {
		at, ids := lane{model.Line{Queue: b.Queue, Partition: partition}, login}, found[partition]
		n := min(len(ids), standby.Room(at.Account()))
		taken := slices.ContainsFunc(b.batch.lots, func(lot schedule.Lot) bool { return lot.Partition == partition })
		switch {
		case len(ids) == 0:
			delete(l.after, at)
		case n > 0 && !taken:
			standby.Take(at.Account(), ids[:n], b.batch.flightLife())
			l.after[at], b.most = ids[n-1], b.most-n
			b.batch.lots = append(b.batch.lots, schedule.Lot{Partition: partition, IDs: ids[:n], Places: n})
		}
	}
	return err
}
