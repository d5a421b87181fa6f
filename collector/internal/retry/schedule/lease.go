package schedule

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

// Handful is how many retries a partition is given before it has answered any, and Opening is the same for a whole API.
// lua/pace.lua has both.
const Handful, Opening = 4, 32

// Draw is a bid for a queue's due calls.
type Draw struct {
	Queue model.Queue
	Room  int     // in the agents that would send them
	Kept  int     // how much of that is only for partitions with less than a handful in flight
	Rate  float64 // a second, for the whole API; 0 is unlimited

	// These are for Lease.
	Parts []Part
	Spare int // how many calls may be read beyond the windows
}

// Part is a number of one partition's calls.
type Part struct {
	Partition call.Partition
	Calls     int
}

// Offer is what a queue could send now.
type Offer struct {
	Parts []Part // in turn
	Most  int    // of them all
	More  bool   // further partitions await their turn
}

// Lot is the leased calls of one partition.
type Lot struct {
	Partition call.Partition
	IDs       []uuid.UUID
	// Places is how many may be sent. The rest are there because its calls have lately been ending unsent.
	Places int
}

// Terms are what a collector's draws have in common.
type Terms struct {
	Now   time.Time
	Burst time.Duration // how much of its rate an API may save up
	Life  time.Duration // of a lease, and of a flight that is not renewed
	Looks int           // how many of a queue's partitions to look at
}

func (d Draw) invocation(terms Terms, last int) invocation {
	return invocation{d.Queue.API, []any{
		d.Queue.Workload, d.Room, d.Kept, d.Rate, terms.Burst.Milliseconds(), terms.Now.UnixMilli(), terms.Life.Milliseconds(), last,
	}}
}

// Offers returns what each draw could lease now, and takes nothing. One that failed offers nothing.
func (s *Schedule) Offers(ctx context.Context, draws []Draw, terms Terms) ([]Offer, error) {
	runs := make([]invocation, len(draws))
	for i, d := range draws {
		runs[i] = d.invocation(terms, terms.Looks)
	}
	replies, err := s.runAll(ctx, offerScript, runs)
	offers := make([]Offer, len(draws))
	for i, reply := range replies {
		items, _ := reply.Slice()
		if len(items) == 0 {
			continue
		}
		offers[i] = Offer{Most: int(items[0].(int64)), More: items[1].(int64) == 1}
		for items = items[2:]; len(items) > 0; items = items[2:] {
			offers[i].Parts = append(offers[i].Parts, Part{call.Partition(items[0].(string)), int(items[1].(int64))})
		}
	}
	return offers, err
}

// Lease takes each draw's parts, within the pace of their partitions and their API, and counts them as in flight.
// Follow it with Depart. After an error it still returns those that it took.
func (s *Schedule) Lease(ctx context.Context, draws []Draw, terms Terms) ([][]Lot, error) {
	runs := make([]invocation, len(draws))
	for i, d := range draws {
		runs[i] = d.invocation(terms, d.Spare)
		for _, part := range d.Parts {
			runs[i].args = append(runs[i].args, string(part.Partition), part.Calls)
		}
	}
	replies, err := s.runAll(ctx, leaseScript, runs)
	lots := make([][]Lot, len(draws))
	for i, reply := range replies {
		parts, _ := reply.Slice() // none, if it failed
		for j, part := range parts {
			if lot := lotOf(draws[i].Parts[j].Partition, part.([]any)); len(lot.IDs) > 0 {
				lots[i] = append(lots[i], lot)
			}
		}
	}
	return lots, err
}

func lotOf(partition call.Partition, reply []any) Lot {
	lot := Lot{Partition: partition, Places: int(reply[0].(int64))}
	for _, member := range reply[1:] {
		id, _ := uuid.FromBytes([]byte(member.(string))) // a malformed one is no call's
		lot.IDs = append(lot.IDs, id)
	}
	return lot
}
