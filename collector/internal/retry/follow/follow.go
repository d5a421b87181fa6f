// Package follow moves backlogs to the entries that match them when the policy changes.
//
// The dispatcher checks each call as it sends it, which is what keeps credentials to their
// own addresses. This is for the queues that it never visits: those held, or no longer listed.
package follow

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"

	"github.com/outrigger-io/outrigger/collector/internal/holds"
	"github.com/outrigger-io/outrigger/collector/internal/lease"
	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	leaseKey    = "outrigger:v1:follow:leader"
	followEvery = 2 * time.Second
	// strandedEvery is how often a queue that cannot flow is read although it has not grown.
	strandedEvery = 5 * time.Minute
	callsAPage    = 2000
)

// Follower is the duty. It runs on one collector at a time.
type Follower struct {
	*retry.Engine
	Log    *slog.Logger
	Redis  redis.UniversalClient
	Pauses *holds.Pauses
	// HeldOpen reports whether a person is holding the API's breaker open, though it may have left the policy.
	HeldOpen func(api string) bool

	visits      map[model.Queue]visit
	routes      string
	routesSince time.Time
}

// visit is how things stood when a queue's calls were last placed.
type visit struct {
	routes string
	count  uint64
	at     time.Time
}

// Run works whenever this collector holds the lease, until the context ends.
func (f *Follower) Run(ctx context.Context) error {
	lease.WhileOrAlone(ctx, f.Redis, leaseKey, func(ctx context.Context) {
		_ = loop.Every(ctx, f.Log, "move backlogs to the APIs that match them", followEvery, f.pass)
	})
	return nil
}

func (f *Follower) pass(ctx context.Context) error {
	backlog, err := f.Ledger.Backlog(ctx)
	if err != nil || !f.Pauses.Loaded() {
		return err
	}
	p, earlier := f.Policy.Current(), f.visits
	routes := routesOf(p)
	if routes != f.routes {
		f.routes, f.routesSince = routes, f.Now()
	}
	f.visits = make(map[model.Queue]visit, len(backlog))
	for _, owed := range backlog {
		api, last := p.API(owed.API), earlier[owed.Queue]
		// Agents that have yet to ship their records go on adding to such a queue.
		stranded := api == nil || !api.AppliesTo(owed.Workload) && api.Retry.Via == ""
		if last.routes == routes && (!stranded || owed.Count <= last.count && f.Now().Sub(last.at) < strandedEvery) {
			f.visits[owed.Queue] = visit{routes, owed.Count, last.at}
			continue
		}
		moved, err := f.move(ctx, p, owed.Queue)
		if err != nil {
			return err
		}
		if moved == 0 { // otherwise what is left is looked at, and counted, once more
			f.visits[owed.Queue] = visit{routes, owed.Count, f.Now()}
		}
	}
	return nil
}

// routesOf is all of a policy that decides where a call belongs.
func routesOf(p *policy.Policy) string {
	var text strings.Builder
	fmt.Fprintln(&text, len(p.APIs))
	for _, api := range p.APIs {
		fmt.Fprintf(&text, "%s %q %q %s\n", api.Name, api.Match, api.Workloads, api.Retry.Via)
	}
	return text.String()
}

// move places each of the queue's calls, and returns how many have left it.
func (f *Follower) move(ctx context.Context, p *policy.Policy, queue model.Queue) (moved int, _ error) {
	for after := uuid.Nil; ; {
		page, err := f.Ledger.OwedCalls(ctx, model.OwedFilter{Queues: []model.Queue{queue}}, after, callsAPage)
		if err != nil {
			return moved, err
		}
		if len(page) == 0 {
			break
		}
		ids := make([]uuid.UUID, len(page))
		for i := range page {
			ids[i] = page[i].ID
		}
		n, err := f.movePage(ctx, p, queue, ids)
		if moved, after = moved+n, ids[len(ids)-1]; err != nil {
			return moved, err
		}
	}
	if moved > 0 {
		f.Log.Info("calls have followed the policy to another API", "from", queue.API, "workload", queue.Workload, "calls", moved)
	}
	return moved, nil
}

func (f *Follower) movePage(ctx context.Context, p *policy.Policy, queue model.Queue, ids []uuid.UUID) (moved int, _ error) {
	calls, err := f.Calls(ctx, ids)
	if err != nil {
		return 0, err
	}
	places, err := f.Place(ctx, p, calls)
	if err != nil {
		return 0, err
	}
	var facts []model.Fact
	var left []uuid.UUID // settled even with no new fact, in case whoever moved them died before that
	var heirs []string
	for c, api := range places {
		if c.Workload != queue.Workload {
			continue
		}
		if facts = append(facts, c.Follow(api, f.Now())...); c.API != queue.API {
			left, heirs = append(left, c.ID), append(heirs, c.API)
		}
	}
	slices.Sort(heirs)
	succession := holds.Succession{API: queue.API, Heirs: slices.Compact(heirs), Since: f.routesSince, HeldOpen: f.HeldOpen(queue.API)}
	if err := f.Pauses.Bequeath(ctx, succession); err != nil {
		return 0, err
	}
	return len(left), f.Record(ctx, facts, left...)
}
