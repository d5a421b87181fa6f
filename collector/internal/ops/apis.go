package ops

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// figures is what ClickHouse knows of every API.
type figures struct {
	traffic     []model.APITraffic
	backlog     []model.QueueBacklog
	undelivered map[string]int64
	openPercent map[string]float64
	listed      map[string]string // from sinceListed
	trouble
	service
}

func (s *Service) figures(ctx context.Context, p period) (f figures, _ error) {
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() (err error) {
		if f.traffic, err = s.o.Archive.Traffic(ctx, p.from, p.to); err == nil {
			f.listed, err = s.sinceListed(ctx, p, f.traffic)
		}
		return err
	})
	g.Go(func() (err error) { f.backlog, err = s.o.Ledger.Backlog(ctx); return })
	g.Go(func() (err error) { f.undelivered, err = s.o.Archive.Undelivered(ctx); return })
	g.Go(func() (err error) { f.openPercent, err = s.o.Archive.RecentOpenPercent(ctx); return })
	s.readTrouble(ctx, g, &f.trouble)
	s.readService(ctx, g, p, &f.service)
	err := g.Wait()
	return f, err
}

// APIs lists the policy's APIs in its order, then any that have left it and
// are still owed calls, then the busiest unlisted hosts. Traffic is by default that of the last hour.
func (s *Service) APIs(ctx context.Context, since, until time.Time) ([]wire.API, error) {
	return readFigures(ctx, s, since, until, time.Hour, func(ctx context.Context, p period) ([]wire.API, error) {
		f, err := s.figures(ctx, p)
		return s.describeAll(f), err
	})
}

func (s *Service) describeAll(f figures) []wire.API {
	apis, seen := []wire.API{}, map[string]bool{}
	add := func(name string) {
		if !seen[name] {
			seen[name], apis = true, append(apis, s.describe(name, f))
		}
	}
	for _, api := range s.o.Policy.Current().APIs {
		add(api.Name)
	}
	for _, queue := range f.backlog {
		add(queue.API)
	}
	for _, name := range slices.Sorted(maps.Keys(f.undelivered)) {
		add(name)
	}
	room := len(apis) + maxUnlisted
	for _, t := range f.traffic {
		if t.Unlisted && f.listed[t.API] == "" && len(apis) < room {
			add(t.API)
		}
	}
	return apis
}

// API describes a listed API, or a host that has had traffic.
func (s *Service) API(ctx context.Context, name string, since, until time.Time) (wire.API, error) {
	return readFigures(ctx, s, since, until, time.Hour, func(ctx context.Context, p period) (wire.API, error) {
		if err := s.checkKnown(ctx, name); err != nil {
			return wire.API{}, err
		}
		f, err := s.figures(ctx, p)
		return s.describe(name, f), err
	})
}

func (s *Service) checkKnown(ctx context.Context, name string) error {
	if s.o.Policy.Current().API(name) != nil {
		return nil
	}
	if len(name) <= wire.MaxText {
		if known, err := s.o.Archive.HasTraffic(ctx, name); known || err != nil {
			return err
		}
	}
	backlog, err := s.o.Ledger.Backlog(ctx)
	if err != nil || slices.ContainsFunc(backlog, func(q model.QueueBacklog) bool { return q.API == name }) {
		return err
	}
	return notFound("There is no API or host named %.80q.", name)
}

func (s *Service) describe(name string, f figures) wire.API {
	breaker, health, pause := s.o.Breakers.Status(name), s.o.Health.Status(name), s.o.Pauses.Status(name)
	api := wire.API{
		Name: name, Title: name, Unlisted: true, Paused: pause.Paused, PausedBy: pause.Actor, PausedAt: timeOrNil(pause.Time), PauseNote: pause.Note,
		Health: s.withFault(name, wire.Health{State: string(health.State), Since: timeOrNil(health.Since), Detail: health.Detail}),
		Breaker: wire.Breaker{
			State: string(breaker.State), Since: timeOrNil(breaker.Since), Forced: breaker.Forced,
			ForcedUntil: timeOrNil(breaker.ForcedUntil), OpenPercent7d: f.openPercent[name],
		},
	}
	if i := slices.IndexFunc(f.traffic, func(t model.APITraffic) bool { return t.API == name }); i >= 0 {
		api.Traffic = wire.Traffic(f.traffic[i].Traffic)
	}
	for _, queue := range f.backlog {
		if queue.API == name {
			api.Backlog += int64(queue.Count)
			if api.OldestAt == nil || queue.Oldest.Before(*api.OldestAt) {
				api.OldestAt = timeOrNil(queue.Oldest)
			}
		}
	}
	api.Undelivered = f.undelivered[name]
	api.PausedPartitions = int64(len(s.o.Pauses.PausedPartitions(name)))
	current := s.o.Policy.Current()
	listed := current.API(name)
	f.addTrouble(&api, listed != nil)
	if listed == nil {
		api.Breaker.Mode, api.ListedAs = string(current.Unlisted.Breaker.Mode), f.listed[name]
		return api
	}
	api.Title, api.Owner, api.Unlisted, api.Settings = listed.Title, listed.Owner, false, settingsOf(listed)
	api.Breaker.Mode, api.Breaker.MaxOpenPercent = string(listed.Breaker.Mode), listed.Breaker.MaxOpenPercent
	api.Breaker.Breach = api.Breaker.OpenPercent7d > listed.Breaker.MaxOpenPercent
	f.addService(&api)
	if api.Backlog > 0 && listed.Retry.Rate > 0 {
		api.DrainSeconds = new(float64(api.Backlog) / listed.Retry.Rate)
	}
	return api
}

func settingsOf(api *policy.API) *wire.Settings {
	b, r := api.Breaker, api.Retry
	match := api.Match
	if api.Record.RedactPath {
		match = originsOf(match)
	}
	var partitionBy []string
	for _, selector := range api.PartitionBy {
		partitionBy = append(partitionBy, string(selector))
	}
	return &wire.Settings{
		Match: match, PartitionBy: partitionBy, FailureThreshold: b.FailureThreshold, FailureRate: b.FailureRate,
		WindowSeconds: b.Window.Seconds(), MinCalls: b.MinCalls, CooldownSeconds: b.Cooldown.Seconds(),
		HalfOpenTrialCalls: b.HalfOpenTrialCalls, Rationale: b.Rationale,
		RetryMode: string(r.Mode), MaxRetries: r.MaxRetries, MaxAgeSeconds: r.MaxAge.Seconds(), RetryRate: r.Rate,
		IdempotencyHeader: r.Idempotency.Header, HealthIntervalSeconds: api.Health.Interval.Seconds(),
	}
}

// originsOf drops the paths from the patterns of an API whose path is its secret.
func originsOf(patterns []string) []string {
	origins := map[string]bool{}
	for _, pattern := range patterns {
		origins[patternOrigin.FindString(pattern)+"/"+call.Redacted] = true
	}
	return slices.Sorted(maps.Keys(origins))
}

var patternOrigin = regexp.MustCompile(`^([a-zA-Z*]+://)?[^/]*`)
