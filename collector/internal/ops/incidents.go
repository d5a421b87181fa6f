package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

const (
	// IncidentsPeriod is how far back incidents are listed by default.
	IncidentsPeriod = 30 * day
	// aftermath is how long a timeline goes on after its incident.
	aftermath = time.Hour
	// maxMoments bounds a timeline's outages, and the rest of it.
	maxMoments = 200
)

// Incidents lists those that touch a period, newest first. An empty api is every API.
func (s *Service) Incidents(ctx context.Context, api string, since, until time.Time, page wire.Page) (wire.List[wire.Incident], error) {
	return readFigures(ctx, s, since, until, IncidentsPeriod, func(ctx context.Context, p period) (wire.List[wire.Incident], error) {
		if api != "" {
			if err := s.checkKnown(ctx, api); err != nil {
				return wire.List[wire.Incident]{}, err
			}
		}
		return paginate(page, func(i wire.Incident) uuid.UUID { return i.ID }, func(after uuid.UUID, limit int) (shown []wire.Incident, _ error) {
			found, err := s.o.Archive.Incidents(ctx, api, p.from, p.to, after, limit)
			for _, incident := range found {
				shown = append(shown, showIncident(incident))
			}
			return shown, err
		})
	})
}

func showIncident(i model.Incident) wire.Incident {
	shown := wire.Incident{
		ID: i.ID, API: i.API, Owner: i.Owner, StartedAt: i.Start.UTC(), DownSeconds: i.DownSeconds,
		Cause: i.Cause, Status: int(i.Status), Why: wire.DescribeOutage(i.Cause, int(i.Status)), Affected: i.Affected, Saved: i.Saved,
	}
	if !i.Ongoing {
		shown.EndedAt = timeOrNil(i.DownUntil)
	}
	return shown
}

// Incident tells one incident's story. People's acts and the alerts are left out for another owner's API.
func (s *Service) Incident(ctx context.Context, id uuid.UUID) (wire.IncidentDetail, error) {
	return readOwn(ctx, s, model.Viewer, func(ctx context.Context, scope *model.Scope) (wire.IncidentDetail, error) {
		incident, err := s.o.Archive.Incident(ctx, id)
		if err != nil {
			return wire.IncidentDetail{}, err
		}
		if incident == nil {
			return wire.IncidentDetail{}, notFound("There is no incident %s.", id)
		}
		var (
			outages  []model.Outage
			moments  []model.Moment
			recovery model.Recovery
			queries  errgroup.Group
		)
		api, from, to := incident.API, incident.Start, incident.DownUntil
		queries.Go(func() (err error) { outages, err = s.o.Archive.Outages(ctx, api, from, to, maxMoments); return })
		queries.Go(func() (err error) {
			moments, err = s.o.Archive.Moments(ctx, api, from, to.Add(aftermath), maxMoments)
			return err
		})
		queries.Go(func() (err error) {
			recovery, err = s.o.Archive.Recovery(ctx, api, from.Truncate(time.Second), to.Truncate(time.Second).Add(time.Second))
			return err
		})
		err = queries.Wait()
		truncated := len(outages) == maxMoments || len(moments) == maxMoments
		if !scope.HasAPI(api) {
			moments = slices.DeleteFunc(moments, func(m model.Moment) bool { return m.Kind != model.MomentBreaker && m.Kind != model.MomentHealth })
		}
		return wire.IncidentDetail{
			Incident: showIncident(*incident), Waiting: recovery.Waiting, Timeline: tell(outages, moments, recovery),
			Truncated: truncated,
		}, err
	})
}

func tell(outages []model.Outage, moments []model.Moment, recovery model.Recovery) []wire.Moment {
	timeline := []wire.Moment{}
	add := func(at time.Time, kind model.MomentKind, text string) {
		timeline = append(timeline, wire.Moment{Time: at.UTC(), Kind: kind, Text: text})
	}
	for _, o := range outages {
		add(o.Start, model.MomentOutage, "The outage began: "+wire.DescribeOutage(o.Cause, int(o.Status))+".")
	}
	for _, m := range moments {
		add(m.At, m.Kind, describeMoment(m))
	}
	for _, o := range outages {
		if !o.Ongoing {
			add(o.DownUntil, model.MomentOutage, fmt.Sprintf("The outage ended, after %s.", o.DownUntil.Sub(o.Start).Round(time.Second)))
		}
	}
	if recovery.First != nil {
		add(*recovery.First, model.MomentDelivery, "A retry delivered the first of its calls.")
	}
	if recovery.Last != nil && recovery.Waiting == 0 {
		add(*recovery.Last, model.MomentDelivery, "The last delivery was made, and none of its calls waits.")
	}
	slices.SortStableFunc(timeline, func(a, b wire.Moment) int { return a.Time.Compare(b.Time) })
	return timeline
}

func describeMoment(m model.Moment) string {
	what := strings.ReplaceAll(m.What, "_", " ")
	switch m.Kind {
	case model.MomentBreaker:
		return fmt.Sprintf("The breaker became %s (%s).", what, m.Detail)
	case model.MomentHealth:
		return strings.TrimSuffix(fmt.Sprintf("Health became %s: %s", what, m.Detail), ": ") + "."
	case model.MomentAlert:
		return "Alert sent: " + m.Detail
	}
	return strings.TrimSuffix(fmt.Sprintf("%s by %s: %s", strings.ToUpper(what[:1])+what[1:], m.Actor, m.Detail), ": ")
}
