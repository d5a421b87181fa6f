package ops

import (
	"context"
	"slices"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

const (
	maxUnlisted      = 100
	endpointsPerHost = 3
	endpointsPerAPI  = 10
	sampleRounds     = 4
)

// Unlisted ranks the busiest hosts that the policy does not list. The period is by default the last hour.
func (s *Service) Unlisted(ctx context.Context, since, until time.Time) ([]wire.Host, error) {
	return readFigures(ctx, s, since, until, time.Hour, func(ctx context.Context, p period) ([]wire.Host, error) {
		traffic, err := s.o.Archive.Traffic(ctx, p.from, p.to)
		if err != nil {
			return nil, err
		}
		listed, err := s.sinceListed(ctx, p, traffic)
		if err != nil {
			return nil, err
		}
		hosts, err := s.rankHosts(ctx, p, traffic, listed)
		if err != nil {
			return nil, err
		}
		return hosts, s.addSnippets(ctx, p, hosts)
	})
}

func (s *Service) rankHosts(ctx context.Context, p period, traffic []model.APITraffic, listed map[string]string) ([]wire.Host, error) {
	current, hosts := s.o.Policy.Current(), []wire.Host{}
	var names []string
	for _, t := range traffic {
		if t.Unlisted && current.API(t.API) == nil && listed[t.API] == "" && len(hosts) < maxUnlisted {
			hosts, names = append(hosts, wire.Host{Name: t.API, Traffic: wire.Traffic(t.Traffic)}), append(names, t.API)
		}
	}
	var endpoints []model.APIEndpoint
	// Hosts share a sample, so those that busier ones crowded out of it get another.
	for round := 0; round < sampleRounds && len(names) > 0; round++ {
		found, err := s.o.Archive.TopEndpoints(ctx, s.reach(ctx, model.Viewer), names, p.from, p.to, endpointsPerHost)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			break
		}
		endpoints = append(endpoints, found...)
		names = slices.DeleteFunc(names, func(name string) bool {
			return slices.ContainsFunc(found, func(e model.APIEndpoint) bool { return e.API == name })
		})
	}
	for i := range hosts {
		host := &hosts[i]
		host.Endpoints = []wire.Endpoint{}
		for _, e := range endpoints {
			if e.API == host.Name {
				host.Endpoints = append(host.Endpoints, showEndpoint(e))
			}
		}
	}
	return hosts, nil
}

// Endpoints ranks the endpoints of one API or host. The period is by default the last hour.
// A path can name a person, so another owner's are left out.
func (s *Service) Endpoints(ctx context.Context, name string, since, until time.Time) ([]wire.Endpoint, error) {
	return readFigures(ctx, s, since, until, time.Hour, func(ctx context.Context, p period) ([]wire.Endpoint, error) {
		if err := s.checkKnown(ctx, name); err != nil {
			return nil, err
		}
		found, err := s.o.Archive.TopEndpoints(ctx, s.reach(ctx, model.Viewer), []string{name}, p.from, p.to, endpointsPerAPI)
		endpoints := make([]wire.Endpoint, len(found))
		for i, e := range found {
			endpoints[i] = showEndpoint(e)
		}
		return endpoints, err
	})
}
