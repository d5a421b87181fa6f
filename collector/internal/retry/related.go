package retry

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Calls returns the recorded calls with these ids, oldest first.
func (e *Engine) Calls(ctx context.Context, ids []uuid.UUID) ([]*lifecycle.Call, error) {
	originals, err := e.Ledger.Originals(ctx, ids)
	if err != nil {
		return nil, err
	}
	return e.fold(ctx, originals)
}

func (e *Engine) fold(ctx context.Context, originals []model.Original) ([]*lifecycle.Call, error) {
	var ids []uuid.UUID
	for i := range originals {
		if originals[i].Outcome != call.Delivered {
			ids = append(ids, originals[i].ID)
		}
	}
	known, err := e.Ledger.Facts(ctx, ids)
	if err != nil {
		return nil, err
	}
	calls, now := make([]*lifecycle.Call, len(originals)), e.Now()
	for i, o := range originals {
		calls[i] = lifecycle.NewCall(o, known[o.Key], now)
	}
	lifecycle.SortByAge(calls)
	return calls, nil
}

// Relate finds the calls' twins, and the other writes to their resources.
func (e *Engine) Relate(ctx context.Context, calls []*lifecycle.Call) error {
	p := e.Policy.Current()
	for _, its := range byWorkload(calls, p, collapses) {
		if err := e.findTwins(ctx, p, its, collapseWindow); err != nil {
			return err
		}
	}
	for _, its := range byWorkload(calls, p, func(api *policy.API) bool { return api.Retry.Supersede }) {
		if err := e.findRivals(ctx, its); err != nil {
			return err
		}
	}
	return nil
}

// TwinsOf returns the other calls of a call's operation, oldest first.
func (e *Engine) TwinsOf(ctx context.Context, key model.Key) (twins []uuid.UUID, _ error) {
	calls, err := e.Calls(ctx, []uuid.UUID{key.ID})
	p := e.Policy.Current()
	if calls = byWorkload(calls, p, collapses)[key.Workload]; err != nil || len(calls) == 0 {
		return nil, err
	}
	err = e.findTwins(ctx, p, calls, collapseWindow)
	for _, twin := range calls[0].Twins {
		if twin.ID != key.ID {
			twins = append(twins, twin.ID)
		}
	}
	return twins, err
}

// EndTwinsOf ends the earlier calls that these live deliveries have settled.
func (e *Engine) EndTwinsOf(ctx context.Context, delivered []uuid.UUID) error {
	calls, err := e.Calls(ctx, delivered)
	if err != nil {
		return err
	}
	p := e.Policy.Current()
	for _, its := range byWorkload(calls, p, collapses) {
		if err := e.findTwins(ctx, p, its, func(*policy.API) time.Duration { return 0 }); err != nil {
			return err
		}
	}
	var ends []model.Fact
	var again []uuid.UUID // in case whoever ended them died before settling them
	for _, c := range calls {
		if c.Delivered() {
			ends, again = append(ends, c.Absorb(e.Now())...), append(again, c.Original.DuplicateOf)
		}
	}
	return e.Record(ctx, ends, again...)
}

func collapseWindow(api *policy.API) time.Duration { return api.Retry.CollapseWindow }

func collapses(api *policy.API) bool { return api.Retry.Collapsing() != policy.CollapseNone }

// byWorkload groups the calls to the listed APIs that are wanted. Each group costs the same few queries, however many APIs are in it.
func byWorkload(calls []*lifecycle.Call, p *policy.Policy, wanted func(*policy.API) bool) map[string][]*lifecycle.Call {
	groups := map[string][]*lifecycle.Call{}
	for _, c := range calls {
		if api := c.Settings(p.API(c.Origin.API)); api != nil && wanted(api) {
			groups[c.Workload] = append(groups[c.Workload], c)
		}
	}
	return groups
}

func groupTwins(calls []*lifecycle.Call, p *policy.Policy) {
	byAPI := map[*policy.API][]*lifecycle.Call{}
	for _, c := range calls {
		if api := c.Settings(p.API(c.Origin.API)); api != nil {
			byAPI[api] = append(byAPI[api], c)
		}
	}
	for api, its := range byAPI {
		lifecycle.GroupTwins(its, &api.Retry)
	}
}

// findTwins reads only the time within reach of each call. It reads on for as long as a run of twins does.
func (e *Engine) findTwins(ctx context.Context, p *policy.Policy, calls []*lifecycle.Call, reachOf func(*policy.API) time.Duration) error {
	all, keys := slices.Clone(calls), map[uuid.UUID]bool{}
	var periods []model.Period
	for {
		grown := false
		for _, c := range calls {
			first, last, reach := &c.Original, &c.Original, reachOf(c.Settings(p.API(c.Origin.API)))
			if n := len(c.Twins); n > 0 {
				first, last = &c.Twins[0].Original, &c.Twins[n-1].Original
			}
			if id := &c.Original.Identity; !id.Operation.IsZero() || !id.Content.IsZero() {
				keys[c.ID], keys[c.Original.DuplicateOf], keys[first.DuplicateOf] = true, true, true
				keys[uuid.UUID(id.Operation)], keys[uuid.UUID(id.Content)] = true, true
				from := call.CreatedAt(c.ID).Add(-reach)
				if linked := call.CreatedAt(first.DuplicateOf); first.DuplicateOf != uuid.Nil && linked.Before(from) {
					from = linked
				}
				periods, grown = cover(periods, model.Period{From: from, To: call.CreatedAt(last.ID).Add(reach)}, grown)
			}
		}
		if !grown {
			return e.lookBetweenTwins(ctx, p, all)
		}
		delete(keys, uuid.Nil)
		found, err := e.Ledger.PossibleTwins(ctx, calls[0].Workload, slices.Collect(maps.Keys(keys)), periods)
		if err != nil {
			return err
		}
		others, err := e.fold(ctx, unseen(found, all))
		if err != nil || len(others) == 0 && len(all) == 1 {
			return err
		}
		all = append(all, others...)
		groupTwins(all, p)
	}
}

// clockSlack is how far the clock of an agent that wrote between two twins may be from theirs.
const clockSlack = time.Minute

// lookBetweenTwins groups the calls again, if a write of an order key could stand between two that only look alike.
func (e *Engine) lookBetweenTwins(ctx context.Context, p *policy.Policy, all []*lifecycle.Call) error {
	guessed := slices.DeleteFunc(slices.Clone(all), func(c *lifecycle.Call) bool { return !c.Guessed() })
	if len(guessed) == 0 {
		return nil
	}
	var keys []call.Hash
	var times []time.Time
	for _, c := range guessed {
		keys, times = append(keys, c.Original.OrderKey), append(times, call.CreatedAt(c.Twins[0].ID), call.CreatedAt(c.ID))
	}
	writes, err := e.Ledger.OrderedWrites(ctx, keys, model.Period{
		From: slices.MinFunc(times, time.Time.Compare).Add(-clockSlack), To: slices.MaxFunc(times, time.Time.Compare).Add(clockSlack),
	})
	for _, c := range guessed {
		c.NoteWrites(writes)
	}
	groupTwins(all, p)
	return err
}

func unseen(found []model.Original, seen []*lifecycle.Call) []model.Original {
	known := make(map[uuid.UUID]bool, len(seen))
	for _, c := range seen {
		known[c.ID] = true
	}
	return slices.DeleteFunc(found, func(o model.Original) bool {
		was := known[o.ID]
		known[o.ID] = true
		return was
	})
}

// cover adds a period to disjoint ones, and reports whether they have grown, now or before.
func cover(periods []model.Period, p model.Period, grown bool) ([]model.Period, bool) {
	if slices.ContainsFunc(periods, func(q model.Period) bool { return !q.From.After(p.From) && !q.To.Before(p.To) }) {
		return periods, grown
	}
	periods = slices.DeleteFunc(periods, func(q model.Period) bool {
		if q.From.After(p.To) || q.To.Before(p.From) {
			return false
		}
		p.From = slices.MinFunc([]time.Time{p.From, q.From}, time.Time.Compare)
		p.To = slices.MaxFunc([]time.Time{p.To, q.To}, time.Time.Compare)
		return true
	})
	return append(periods, p), true
}
