package ops

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/health"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/breaker"
)

const (
	day       = 24 * time.Hour
	week      = 7 * day
	maxPoints = 180
)

var steps = []time.Duration{
	time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 30 * time.Minute,
	time.Hour, 3 * time.Hour, 6 * time.Hour, day, week, 30 * day, 365 * day,
}

// period lies between 1970 and now.
type period struct{ from, to time.Time }

// during gives a query its period, which by default has the given length and ends now.
func during[T any](since, until time.Time, length time.Duration, query func(context.Context, period) (T, error)) func(context.Context) (T, error) {
	return func(ctx context.Context) (T, error) {
		clamp := func(t, latest time.Time) time.Time {
			return time.UnixMilli(max(0, min(t.UnixMilli(), latest.UnixMilli()))).UTC()
		}
		if err := wire.CheckPeriod(since, until); err != nil {
			return *new(T), err
		}
		now := time.Now()
		if until.IsZero() {
			until = now
		}
		if until = clamp(until, now); since.IsZero() {
			since = until.Add(-length)
		}
		return query(ctx, period{clamp(since, until), until})
	}
}

// Series gives an API's traffic over time, by default for the last day.
func (s *Service) Series(ctx context.Context, name string, since, until time.Time) (wire.Series, error) {
	return readFigures(ctx, s, since, until, day, func(ctx context.Context, p period) (wire.Series, error) {
		if err := s.checkKnown(ctx, name); err != nil {
			return wire.Series{}, err
		}
		points, err := s.o.Archive.TrafficSteps(ctx, name, p.from, p.to, p.step())
		return p.series(name, points), err
	})
}

func (p period) step() time.Duration {
	return steps[slices.IndexFunc(steps, func(step time.Duration) bool {
		return p.to.Sub(p.from) <= maxPoints*step || step == steps[len(steps)-1]
	})]
}

// series lays an API's points out on every step of the period.
func (p period) series(api string, points []model.APIPoint) wire.Series {
	step := int64(p.step().Seconds())
	first := p.from.Unix() / step
	series := wire.Series{StepSeconds: int(step), Points: []wire.Point{}}
	for i := first; time.Unix(i*step, 0).Before(p.to); i++ {
		series.Points = append(series.Points, wire.Point{Time: time.Unix(i*step, 0).UTC()})
	}
	for _, point := range points {
		if i := point.Time.Unix()/step - first; point.API == api && i >= 0 && i < int64(len(series.Points)) {
			series.Points[i].Traffic = wire.Traffic(point.Traffic)
		}
	}
	return series
}

// Timeline gives an API's breaker and health states over time, by default for the last day.
func (s *Service) Timeline(ctx context.Context, name string, since, until time.Time) (wire.Timeline, error) {
	return readFigures(ctx, s, since, until, day, func(ctx context.Context, p period) (wire.Timeline, error) {
		if err := s.checkKnown(ctx, name); err != nil {
			return wire.Timeline{}, err
		}
		transitions, breakerErr := s.o.Archive.BreakerEvents(ctx, name, p.from, p.to)
		checks, healthErr := s.o.Archive.HealthEvents(ctx, name, p.from, p.to)
		timeline := wire.Timeline{Since: p.from, Until: p.to, Breaker: p.breakerSpans(transitions), Health: p.healthSpans(checks)}
		pauses, pauseErr := s.o.Archive.PauseEvents(ctx, name, p.from, p.to)
		timeline.Pauses = p.pauseSpans(pauses)
		var partitionErr error
		timeline.PartitionPauses, partitionErr = s.partitionPauseSpans(ctx, name, p)
		return timeline, errors.Join(breakerErr, healthErr, pauseErr, partitionErr)
	})
}

func (p period) breakerSpans(events []model.BreakerEvent) []wire.Span {
	starts := []wire.Span{{State: string(breaker.Closed)}}
	for i, e := range events {
		span := wire.Span{From: e.Time, State: string(e.To), Forced: e.Forced, Detail: string(e.Reason)}
		if e.Actor != "" {
			span.Detail += " by " + e.Actor
		}
		starts = append(starts, span)
		// An override ends on time, even if no collector was running to say so.
		if e.Forced && (i == len(events)-1 || e.Until.Before(events[i+1].Time)) {
			starts = append(starts, wire.Span{From: e.Until, State: string(breaker.Closed), Detail: string(breaker.ReasonOverrideExpired)})
		}
	}
	return p.cut(starts)
}

func (p period) healthSpans(events []model.HealthEvent) []wire.Span {
	starts := []wire.Span{{State: string(health.Unknown)}}
	for _, e := range events {
		starts = append(starts, wire.Span{From: e.Time, State: e.State, Detail: e.Detail})
	}
	return p.cut(starts)
}

func (p period) pauseSpans(events []model.Pause) []wire.Span {
	starts := []wire.Span{{State: "resumed"}}
	for _, e := range events {
		span := wire.Span{From: e.Time, State: "resumed", Detail: "by " + e.Actor}
		if e.Paused {
			span.State = "paused"
		}
		if e.Note != "" {
			span.Detail += ": " + e.Note
		}
		starts = append(starts, span)
	}
	return p.cut(starts)
}

// cut ends each span where the next begins, and keeps what lies within the period.
func (p period) cut(starts []wire.Span) []wire.Span {
	spans := []wire.Span{}
	for i, span := range starts {
		if span.To = p.to; i+1 < len(starts) && starts[i+1].From.Before(p.to) {
			span.To = starts[i+1].From
		}
		if span.From.Before(p.from) {
			span.From = p.from
		}
		if span.From.Before(span.To) {
			spans = append(spans, span)
		}
	}
	return spans
}

// Report gives the vendor SLA table, by default for the last 7 days: the
// policy's APIs, then any that had traffic and have since left it.
func (s *Service) Report(ctx context.Context, since, until time.Time) (wire.Report, error) {
	return readFigures(ctx, s, since, until, week, func(ctx context.Context, p period) (wire.Report, error) {
		// Calls are counted by the minute, so every figure is of whole minutes.
		if p.from = p.from.Truncate(time.Minute); p.to.Before(time.Now().Truncate(time.Minute)) {
			p.to = p.to.Add(time.Minute - 1).Truncate(time.Minute)
		}
		var (
			traffic             []model.APITraffic
			uptime              map[string]model.Uptime
			open, share, forced map[string]float64
			queries             errgroup.Group
		)
		queries.Go(func() (err error) { traffic, err = s.o.Archive.Traffic(ctx, p.from, p.to); return })
		queries.Go(func() (err error) { uptime, err = s.o.Archive.Uptime(ctx, p.from, p.to); return })
		queries.Go(func() (err error) { open, err = s.o.Archive.OpenPercent(ctx, p.from, p.to); return })
		queries.Go(func() (err error) { share, err = s.o.Archive.OpenShare(ctx, p.from, p.to); return })
		queries.Go(func() (err error) { forced, err = s.o.Archive.ForcedPercent(ctx, p.from, p.to); return })
		err := queries.Wait()
		current, rows := s.o.Policy.Current(), []wire.ReportRow{}
		for _, api := range current.APIs {
			limit := api.Breaker.MaxOpenPercent
			rows = append(rows, wire.ReportRow{API: api.Name, Title: api.Title, Owner: api.Owner, MaxOpenPercent: limit, Breach: share[api.Name] > limit})
		}
		for _, t := range traffic {
			if i := slices.IndexFunc(rows, func(row wire.ReportRow) bool { return row.API == t.API }); i >= 0 {
				rows[i].Traffic = wire.Traffic(t.Traffic)
			} else if !t.Unlisted {
				rows = append(rows, wire.ReportRow{API: t.API, Title: t.API, Owner: t.Owner, Traffic: wire.Traffic(t.Traffic)})
			}
		}
		for i := range rows {
			row := &rows[i]
			row.OpenPercent, row.ForcedPercent = open[row.API], forced[row.API]
			u := uptime[row.API]
			row.Availability, row.Success = availability(u, row.Traffic), row.Succeeded()
			row.DownSeconds, row.ObservedSeconds = u.DownSeconds, u.ObservedSeconds
			if api := current.API(row.API); api != nil && api.SLO.Availability > 0 {
				row.Target, row.BudgetLeft = new(api.SLO.Availability), new(u.BudgetLeft(api.SLO, p.to.Sub(p.from)))
			}
		}
		return wire.Report{Since: p.from, Until: p.to, Items: rows}, err
	})
}
