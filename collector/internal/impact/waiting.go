package impact

import (
	"fmt"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Waiting says what would become of the calls that are owed a retry, by the rules that the dispatcher goes by.
func (c Comparison) Waiting(calls []model.Waiting, now time.Time) []Change {
	all, current, next := tally{}, lifecycle.NewPlacer(c.current.Policy), lifecycle.NewPlacer(c.next.Policy)
	for _, w := range calls {
		u := model.Address(w.URL)
		if u == nil {
			continue
		}
		before, after := current.Place(w.Queue, u), next.Place(w.Queue, u)
		if model.PathHidden(u) {
			before = c.current.Treat(w.Queue, u).API
		}
		add := func(e effect) { all.add(e, before, after, w.Weight, w.Workload, u) }
		if heir, depends := c.heirOfHidden(before, w.Workload, u); depends {
			if after = heir; heir == nil {
				add(pathUnknown)
				continue
			}
		}
		maxAge := func(p *policy.Policy, api *policy.API) time.Duration {
			if api == nil {
				return lifecycle.MaxAge(p, w.API)
			}
			return atEndpoint(api, w.Method, u).Retry.MaxAge
		}
		age, limit := now.Sub(w.OwedSince), maxAge(c.next.Policy, after)
		switch {
		case age >= limit && age < maxAge(c.current.Policy, before):
			add(effect{Expired, true, "would end at once as maxed_out, being older than retry.max_age, " + policy.FormatDuration(limit)})
		case after == nil && before != nil:
			add(effect{Stranded, true, "would be stranded: no entry matches them, so nothing sends them, and they end after " + policy.FormatDuration(limit)})
		case after == nil:
		case before == nil:
			add(effect{Moved, false, "are stranded, and would be sent under " + after.Name})
		case before.Name != after.Name:
			add(effect{Moved, false, fmt.Sprintf("would move to %s, and be sent under its settings", after.Name)})
		}
	}
	return all.changes()
}
