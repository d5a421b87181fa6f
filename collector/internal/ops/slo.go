package ops

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

// service is how well each API has served.
type service struct {
	uptime      map[string]model.Uptime // in the period asked for
	attainments map[string]model.Attainment
}

func (s *Service) readService(ctx context.Context, g *errgroup.Group, p period, into *service) {
	g.Go(func() (err error) { into.uptime, err = s.o.Archive.Uptime(ctx, p.from, p.to); return })
	g.Go(func() (err error) {
		into.attainments, err = s.o.Archive.Attainments(ctx, s.o.Policy.Current().APIs)
		return
	})
}

// addService takes a listed API whose traffic is filled in.
func (f service) addService(api *wire.API) {
	api.Availability = availability(f.uptime[api.Name], api.Traffic)
	if s, ok := f.attainments[api.Name]; ok {
		api.SLO = &wire.SLO{
			Target: s.Availability, WindowSeconds: s.Period().Seconds(), Availability: s.Uptime().Percent(),
			BudgetSeconds: s.Budget(s.Period()).Seconds(), DownSeconds: s.Uptime().DownSeconds, BudgetLeft: s.BudgetLeft(), Burning: s.Burning() > 0,
		}
	}
}

// availability is nil where nothing speaks for the API or against it.
func availability(u model.Uptime, t wire.Traffic) *float64 {
	if t.Calls+t.Retries == 0 && u.DownSeconds == 0 {
		return nil
	}
	return u.Percent()
}
