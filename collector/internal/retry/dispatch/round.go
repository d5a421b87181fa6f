package dispatch

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/collector/internal/retry/schedule"
)

// reportWithin is the time left for a result to come back before its claim lapses.
const reportWithin = 10 * time.Second

// round takes the leased calls of many queues through claim, read-back and send,
// in the same few queries however many queues there are.
type round struct {
	*Dispatcher
	began   time.Time
	batches []*batch
}

func (r *round) send(ctx context.Context) error {
	defer func() {
		for _, b := range r.batches {
			b.slots.Free()
		}
	}()
	err := r.load(ctx)
	if err == nil {
		err = r.screen(ctx)
	}
	if err != nil {
		r.depart(ctx) // the calls come due again when their leases end
		return err
	}
	r.gatherRuns(ctx)
	return errors.Join(r.claimAndSend(ctx), r.finish(ctx))
}

// load finds the calls that are due and that an agent has room for, and reads their envelopes.
func (r *round) load(ctx context.Context) error {
	var ids []uuid.UUID
	for _, b := range r.batches {
		for _, lot := range b.lots {
			ids = append(ids, lot.IDs...)
		}
	}
	known, err := r.Ledger.Facts(ctx, ids)
	if err != nil {
		return err
	}
	ids, bytesLeft := ids[:0], int64(roundBytes)
	for _, b := range r.batches {
		b.findDue(known)
		bytesLeft = b.reserve(bytesLeft)
		for _, c := range b.due {
			ids = append(ids, c.Origin.ID)
		}
	}
	envelopes, err := r.Ledger.Envelopes(ctx, ids)
	for _, b := range r.batches {
		for _, c := range b.due {
			key := c.Origin.Key
			c.envelope = envelopes[key]
			c.envelope.Key = key // of one that is missing too
			c.Call = lifecycle.NewCall(c.envelope.Original, known[key], r.Now())
		}
	}
	return err
}

// screen drops the calls that must not be sent after all. One that cannot be compared with others is an error.
func (r *round) screen(ctx context.Context) error {
	if err := r.dropOutOfTurn(ctx); err != nil {
		return err
	}
	var calls []*lifecycle.Call
	for _, b := range r.batches {
		if err := b.identifyOld(ctx, b.due); err != nil {
			return err
		}
		calls = append(calls, callsOf(b.due)...)
	}
	if err := r.Relate(ctx, calls); err != nil {
		return err
	}
	for _, b := range r.batches {
		b.due = b.dropUnkeyed(b.dropRedundant(b.due))
	}
	return nil
}

func (r *round) claimAndSend(ctx context.Context) error {
	claimedAt, now, startWithin := time.Now(), r.Now(), r.startWithin()
	var claims []model.Fact
	var entries []schedule.Entry
	for _, b := range r.batches {
		b.keepToPlaces()
		for _, c := range b.due {
			c.claim = c.Claim(b.sender, now, now.Add(startWithin+c.Settings(b.api).Retry.Timeout+reportWithin))
			claims, entries = append(claims, c.claim), append(entries, c.entry(lifecycle.Step{Due: c.claim.Expires}))
		}
		entries = append(entries, b.moved...)
	}
	claims, entries = r.claimFollowers(claims, entries)
	var known map[model.Key][]model.Fact
	err := r.Ledger.AppendFacts(ctx, claims)
	if err == nil {
		known, err = r.readBack(ctx, claims)
	}
	r.lastRoundTook.Store(int64(time.Since(r.began)))
	// These come before the sends, or they could overwrite what a quick result brings.
	r.Schedule.Put(ctx, entries)
	r.depart(ctx)

	unsent := map[model.Account]schedule.News{}
	for _, b := range r.batches {
		// After an error the claims may be stored all the same. With no facts known, they are all released.
		for _, c := range b.sendClaimed(ctx, known, claimedAt, startWithin) {
			account, landing := c.Line().Account(), schedule.Landing{ClaimID: c.claim.ClaimID, Sign: schedule.Unsent}
			unsent[account] = schedule.News{Landings: append(unsent[account].Landings, landing)}
		}
	}
	r.Schedule.Report(ctx, unsent)
	return err
}

// depart tells the schedule which of the leased calls have been claimed.
func (r *round) depart(ctx context.Context) {
	var departures []schedule.Departure
	for _, b := range r.batches {
		departures = append(departures, b.departures()...)
	}
	r.flights.add(departures)
	_ = r.Schedule.Depart(ctx, departures, r.flightLife()) // otherwise the leases' own flights run out
	if slices.ContainsFunc(departures, func(d schedule.Departure) bool { return d.Dropped > 0 }) {
		r.Schedule.Wake()
	}
}

// finish records what the round did not send.
func (r *round) finish(ctx context.Context) error {
	var added []model.Fact
	var unsettled []uuid.UUID
	for _, b := range r.batches {
		added, unsettled = append(added, b.added...), append(unsettled, b.unsettled...)
	}
	err := r.Record(ctx, added, unsettled...)
	if err != nil {
		r.unstored.add(added...)
	}
	return err
}
