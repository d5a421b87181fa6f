package ops

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

// Overview is all that the console's first page shows.
type Overview struct {
	APIs       []wire.API
	Unlisted   []wire.Host
	Sparklines map[string]wire.Series // by API that had traffic while listed, without latencies
	Total      wire.Traffic           // of all traffic, even what the lists leave out; without latencies
}

// Overview is by default that of the last hour.
func (s *Service) Overview(ctx context.Context, since, until time.Time) (Overview, error) {
	return readFigures(ctx, s, since, until, time.Hour, func(ctx context.Context, p period) (o Overview, _ error) {
		g, ctx := errgroup.WithContext(ctx)
		g.Go(func() error {
			f, err := s.figures(ctx, p)
			if err != nil {
				return err
			}
			o.APIs, o.Total = s.describeAll(f), total(f.traffic)
			o.Unlisted, err = s.rankHosts(ctx, p, f.traffic, f.listed)
			return err
		})
		g.Go(func() error {
			points, err := s.o.Archive.CountSteps(ctx, p.from, p.to, p.step())
			o.Sparklines = map[string]wire.Series{}
			for _, point := range points {
				if _, drawn := o.Sparklines[point.API]; !drawn {
					o.Sparklines[point.API] = p.series(point.API, points)
				}
			}
			return err
		})
		err := g.Wait()
		return o, err
	})
}

// Keep leaves only the listed APIs that pass, and totals those.
func (o *Overview) Keep(pass func(wire.API) bool) {
	o.APIs, o.Unlisted = slices.DeleteFunc(o.APIs, func(api wire.API) bool { return !pass(api) }), nil
	var traffic []model.APITraffic
	for _, api := range o.APIs {
		traffic = append(traffic, model.APITraffic{Traffic: model.Traffic(api.Traffic)})
	}
	o.Total = total(traffic)
}

func total(traffic []model.APITraffic) (sum wire.Traffic) {
	for _, t := range traffic {
		sum.Calls += t.Calls
		sum.Errors += t.Errors
		sum.APIFailures += t.APIFailures
		sum.FastFails += t.FastFails
		sum.Retries += t.Retries
	}
	sum.ErrorRate = float64(sum.Errors) / float64(max(sum.Calls, 1))
	return sum
}
