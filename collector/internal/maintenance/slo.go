package maintenance

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"golang.org/x/sync/singleflight"

	"github.com/outrigger-io/outrigger/collector/internal/model"
)

// service is what the gauges of availability show.
type service struct {
	week        map[string]model.Uptime
	attainments map[string]model.Attainment
	ongoing     map[string]bool
}

func (m *Maintenance) readService(ctx context.Context) (*service, error) {
	s, now, apis := service{ongoing: map[string]bool{}}, time.Now(), m.Policy.Current().APIs
	var errs [3]error
	var incidents []model.Incident
	s.week, errs[0] = m.Archive.Uptime(ctx, now.Add(-model.OpenWindow), now)
	s.attainments, errs[1] = m.Archive.Attainments(ctx, apis)
	incidents, errs[2] = m.Archive.Incidents(ctx, "", now, now, uuid.Nil, 2*len(apis))
	for _, incident := range incidents {
		s.ongoing[incident.API] = s.ongoing[incident.API] || incident.Ongoing
	}
	return &s, errors.Join(errs[:]...)
}

func (m *Maintenance) registerService() error {
	var errs []error
	gauge := func(name, help string) metric.Float64ObservableGauge {
		g, err := m.Meter.Float64ObservableGauge(name, metric.WithDescription(help))
		errs = append(errs, err)
		return g
	}
	available := gauge("outrigger_availability_percent_7d", "Share of the last 7 days, or of the time since it was listed, that the API was in no outage.")
	incident := gauge("outrigger_incident_ongoing", "1 while the API is in an incident.")
	left := gauge("outrigger_slo_budget_left_percent", "What is unspent of the time that slo lets the API be down; negative once it is overspent.")
	burning := gauge("outrigger_slo_burning", "1 while that budget is being spent too fast.")
	level := map[bool]float64{true: 1}

	var reading singleflight.Group
	var latest atomic.Pointer[service]
	_, err := m.Meter.RegisterCallback(func(ctx context.Context, observer metric.Observer) error {
		select {
		case <-reading.DoChan("", func() (any, error) {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), backlogLimit)
			defer cancel()
			s, err := m.readService(ctx)
			if err == nil {
				latest.Store(s)
			}
			return nil, err
		}):
		case <-time.After(scrapeWait):
		}
		s := latest.Load()
		if s == nil {
			return nil
		}
		for _, api := range m.Policy.Current().APIs {
			labels := metric.WithAttributes(attribute.String("api", api.Name), attribute.String("owner", api.Owner))
			observer.ObserveFloat64(incident, level[s.ongoing[api.Name]], labels)
			if percent := s.week[api.Name].Percent(); percent != nil {
				observer.ObserveFloat64(available, *percent, labels)
			}
			if attainment, ok := s.attainments[api.Name]; ok {
				observer.ObserveFloat64(left, attainment.BudgetLeft(), labels)
				observer.ObserveFloat64(burning, level[attainment.Burning() > 0], labels)
			}
		}
		return nil
	}, available, incident, left, burning)
	return errors.Join(append(errs, err)...)
}
