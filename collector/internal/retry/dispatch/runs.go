package dispatch

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/collector/internal/retry/schedule"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/order"
)

// runBytes bounds the bodies that wait in an agent behind one call.
const runBytes = 256 << 10

// run is a due call whose followers are being found.
type run struct {
	*batch
	front *candidate
	most  int
}

// cut keeps the followers that come before the first to fail the test.
func (r run) cut(keep func(*candidate) bool) {
	if i := slices.IndexFunc(r.front.followers, func(c *candidate) bool { return !keep(c) }); i >= 0 {
		r.front.followers = r.front.followers[:i]
	}
}

// gatherRuns gives followers to the due calls whose chains are moving. After an error they go alone.
func (r *round) gatherRuns(ctx context.Context) {
	runs, err := r.movingChains(ctx)
	for _, step := range []func(context.Context, []run) error{r.findFollowers, r.screenFollowers, r.stopAtStrangers} {
		if err == nil && len(runs) > 0 {
			err = step(ctx, runs)
			runs = slices.DeleteFunc(runs, func(run run) bool { return len(run.front.followers) == 0 })
		}
	}
	for _, run := range runs {
		run.cut(func(*candidate) bool { return err == nil })
	}
}

// movingChains lets a run be as long as its chain's streak, so it doubles for as long as all of it is delivered.
func (r *round) movingChains(ctx context.Context) (runs []run, _ error) {
	var keys []call.Hash
	for _, b := range r.batches {
		for _, c := range b.due {
			// Followers are not leased, so they would pass retry.rate.
			if c.Ordered() && b.api.Retry.Rate == 0 && b.slots.Honours(c.place, "retry.order_by") {
				runs, keys = append(runs, run{batch: b, front: c}), append(keys, c.Origin.OrderKey)
			}
		}
	}
	streaks, err := r.Marks.Streaks(ctx, keys)
	for i, streak := range streaks {
		runs[i].most = min(streak, lifecycle.LongestRun, roundCalls/len(runs))
	}
	return slices.DeleteFunc(runs, func(run run) bool { return run.most < 1 }), err
}

func (r *round) findFollowers(ctx context.Context, runs []run) error {
	var keys []call.Hash
	longest, now := 0, r.Now()
	for _, run := range runs {
		keys, longest = append(keys, run.front.Origin.OrderKey), max(longest, run.most)
	}
	chains, err := r.Ledger.Fronts(ctx, keys, 1+longest, now)
	if err != nil {
		return err
	}
	next := make([][]model.Standing, len(runs))
	var ids []uuid.UUID
	for i, run := range runs {
		if chain := chains[keys[i]]; len(chain) > 0 && chain[0].Call() == run.front.Key {
			next[i] = chain[1:min(len(chain), 1+run.most)]
		}
		for _, s := range next[i] {
			ids = append(ids, s.ID)
		}
	}
	known, err := r.Ledger.Facts(ctx, ids)
	for i, run := range runs {
		var bytes uint64
		for n, s := range next[i] {
			h, ok := lifecycle.Fold(known[s.Call()])
			if bytes += h.Origin.Size; !ok || h.Queue() != run.queue || bytes > runBytes || !h.MayFollow(n+1, run.policy, run.api, now) {
				break
			}
			if h.Settings(run.api).Retry.Timeout > run.front.Settings(run.api).Retry.Timeout {
				break // its claim would be only as long as the front's
			}
			run.front.followers = append(run.front.followers, &candidate{Call: lifecycle.NewCall(model.Original{Key: s.Call()}, known[s.Call()], now)})
		}
	}
	return err
}

// screenFollowers reads their envelopes, and ends each run at the first call that has to be looked at by itself.
func (r *round) screenFollowers(ctx context.Context, runs []run) error {
	var followers []*candidate
	var ids []uuid.UUID
	for _, run := range runs {
		for _, c := range run.front.followers {
			followers, ids = append(followers, c), append(ids, c.ID)
		}
	}
	envelopes, err := r.Ledger.Envelopes(ctx, ids)
	if err != nil {
		return err
	}
	for _, c := range followers {
		c.envelope = envelopes[c.Key]
		c.Original = c.envelope.Original
	}
	err = r.Relate(ctx, callsOf(followers))
	for _, run := range runs {
		run.cut(func(c *candidate) bool { return len(c.envelope.Sealed) > 0 && c.Unrivalled() })
	}
	return err
}

// stopAtStrangers ends each run where a mark stands for a call that is not in it.
func (r *round) stopAtStrangers(ctx context.Context, runs []run) error {
	last := make([]order.Mark, len(runs))
	for i, run := range runs {
		last[i] = run.front.followers[len(run.front.followers)-1].Mark()
	}
	ahead, whole, err := r.Marks.Ahead(ctx, last, lifecycle.LongestRun+1)
	for i, marks := range ahead {
		inRun := map[order.Mark]bool{runs[i].front.Mark(): true}
		for _, c := range runs[i].front.followers {
			inRun[c.Mark()] = true
		}
		stranger := slices.IndexFunc(marks, func(seen order.Sighting) bool { return !inRun[seen.Mark] })
		runs[i].cut(func(c *candidate) bool { return whole && (stranger < 0 || c.Mark().Compare(marks[stranger].Mark) < 0) })
	}
	return err
}

// claimFollowers adds, for each follower of a claimed call, a claim that lasts as long as its front's.
func (r *round) claimFollowers(claims []model.Fact, entries []schedule.Entry) ([]model.Fact, []schedule.Entry) {
	for _, b := range r.batches {
		for _, front := range b.due {
			for _, c := range front.followers {
				c.claim = c.Claim(b.sender, front.claim.At, front.claim.Expires)
				claims, entries = append(claims, c.claim), append(entries, c.entry(lifecycle.Step{Due: c.claim.Expires}))
			}
		}
	}
	return claims, entries
}

// confirmFollowers makes the errands of those whose claims stand among the facts read back, as far as the first whose does not.
func (b *batch) confirmFollowers(front *candidate, known map[model.Key][]model.Fact) {
	before := front
	for i, c := range front.followers {
		errand, cause := b.errandOf(c)
		if cause != "" || !lifecycle.MaySendInRun(c.claim, known[c.Key], b.policy, b.Now()) {
			b.added = append(b.added, releases(claimsOf(front.followers[i:]), b.Now())...)
			front.followers = front.followers[:i]
			return
		}
		errand.AfterStored = before.AppliedAgain(b.api)
		front.then, before = append(front.then, errand), c
	}
}

func claimsOf(followers []*candidate) (claims []model.Claim) {
	for _, c := range followers {
		claims = append(claims, c.claim)
	}
	return claims
}

// releases puts followers back to wait for their turns.
func releases(claims []model.Claim, now time.Time) (facts []model.Fact) {
	for _, claim := range claims {
		facts = append(facts, lifecycle.Release(claim, call.CauseInOrder, now, 0))
	}
	return facts
}
