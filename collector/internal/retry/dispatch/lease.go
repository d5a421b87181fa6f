package dispatch

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/schedule"
)

// With more than manyQueues, one that offers nothing is left alone for quietPerQueue times their number.
const manyQueues, quietPerQueue = 200, 500 * time.Microsecond

const (
	// A round looks at so many of a queue's partitions, by how many queues are busy.
	mostLooks, fewestLooks = 256, 8
	// keptRoom is the part of the agents' room that partitions with more than a handful in flight leave to the others.
	keptRoom = 32
)

// bid is a draw on one queue, with the batch that it would fill.
type bid struct {
	schedule.Draw
	most  int // calls, of all its parts
	batch *batch
}

// lease takes a round's worth of due calls, shared fairly among the queues that have any and among their partitions.
// After an error the round holds those that were taken all the same.
func (d *Dispatcher) lease(ctx context.Context) (*round, error) {
	r := &round{Dispatcher: d, began: time.Now()}
	if standby := d.Schedule.Standby(); standby != nil {
		return r, d.leaseFromLedger(ctx, r, standby)
	}
	d.reader = nil
	queues, err := d.Schedule.Queues(ctx)
	if err != nil {
		return r, err
	}
	terms := schedule.Terms{
		Now: d.Now(), Burst: max(500*time.Millisecond, 2*d.betweenRounds()), Life: d.flightLife(),
		Looks: min(max(roundCalls/max(d.busyQueues, 1), fewestLooks), mostLooks),
	}
	bids := d.bids(queues, r.began)
	offers, offerErr := d.Schedule.Offers(ctx, drawsOf(bids), terms)
	var held []model.Line
	more := false
	for i, offer := range offers {
		held, more = append(held, bids[i].accept(offer)...), more || offer.More
		if len(offer.Parts) == 0 && len(queues) > manyQueues {
			d.quietUntil[bids[i].Queue] = r.began.Add(time.Duration(len(queues)) * quietPerQueue)
		}
	}
	parkErr := d.Schedule.Park(ctx, held)
	bids, leftSome := share(bids, roundCalls)
	if d.busyQueues = len(bids); leftSome || parkErr == nil && (len(held) > 0 || more) {
		d.Schedule.Wake()
	}
	leased, err := d.Schedule.Lease(ctx, drawsOf(bids), terms)
	for i, bid := range bids {
		if bid.batch.lots = leased[i]; len(leased[i]) > 0 {
			r.batches = append(r.batches, bid.batch)
		}
	}
	return r, cmp.Or(offerErr, parkErr, err)
}

// bids returns one for each queue that may flow through an agent here, in a random order.
func (d *Dispatcher) bids(queues []model.Queue, now time.Time) (bids []bid) {
	maps.DeleteFunc(d.quietUntil, func(_ model.Queue, until time.Time) bool { return now.After(until) })
	rand.Shuffle(len(queues), func(i, j int) { queues[i], queues[j] = queues[j], queues[i] })
	p := d.Policy.Current()
	for _, queue := range queues {
		if _, quiet := d.quietUntil[queue]; quiet {
			continue
		}
		api := p.API(queue.API)
		hold, sender := d.Route(queue, api)
		if hold.Blocks() {
			continue
		}
		draw := schedule.Draw{Queue: queue, Room: d.Fleet.Room(sender, api.Name), Rate: api.Retry.Rate}
		if len(api.PartitionBy) > 0 {
			draw.Kept = keptRoom
		}
		if hold.Trial { // which is outside the rate
			draw.Room, draw.Rate = min(draw.Room, api.Breaker.HalfOpenTrialCalls), 0
		}
		if draw.Room > 0 {
			bids = append(bids, bid{Draw: draw, batch: &batch{Dispatcher: d, policy: p, api: api, queue: queue, sender: sender}})
		}
	}
	return bids
}

func drawsOf(bids []bid) []schedule.Draw {
	draws := make([]schedule.Draw, len(bids))
	for i := range bids {
		draws[i] = bids[i].Draw
	}
	return draws
}
