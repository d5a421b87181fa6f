package ops

import (
	"context"
	"net"
	"slices"
	"strings"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/suggest"
)

// sinceListed finds the hosts whose calls were recorded as unlisted and would all be matched now. It
// gives each the API that has the most of them, or "bypassed". It reads nothing unless the policy names such a host.
func (s *Service) sinceListed(ctx context.Context, p period, traffic []model.APITraffic) (map[string]string, error) {
	current := model.SharesOf(s.o.Policy.Current())
	var names []string
	for _, t := range traffic {
		host, _, err := net.SplitHostPort(t.API)
		if err != nil {
			host = t.API
		}
		if t.Unlisted && current.API(t.API) == nil && current.Names(host) {
			names = append(names, t.API)
		}
	}
	if names == nil {
		return nil, nil
	}
	survey, err := s.o.Archive.Survey(ctx, model.SurveyRequest{From: p.from, To: p.to, APIs: names, Depth: current.Depth(), Quick: true})
	listed := map[string]string{}
	// Of a host that the survey had no room for, or whose records have expired, the name is all that is known.
	for _, name := range names {
		if api := current.MatchHost(name, "443"); api != nil {
			listed[name] = api.Name
		}
	}
	still := map[string]bool{}
	for _, route := range slices.Backward(survey.Routes) {
		if u := model.Address(route.URL); u != nil {
			switch t := current.Treat(route.Queue, u); {
			case t.Unlisted():
				still[route.API] = true
			case t.Bypassed:
				listed[route.API] = "bypassed"
			default:
				listed[route.API] = t.API.Name
			}
		}
	}
	for name := range still {
		delete(listed, name)
	}
	return listed, err
}

func (s *Service) addSnippets(ctx context.Context, p period, hosts []wire.Host) error {
	if len(hosts) == 0 {
		return nil
	}
	current := s.o.Policy.Current()
	request := model.SurveyRequest{From: p.from, To: p.to, Depth: current.Depth(), Detailed: true, Quick: true}
	for _, host := range hosts {
		request.APIs = append(request.APIs, host.Name)
	}
	survey, err := s.o.Archive.Survey(ctx, request)
	entries := suggest.New(current, survey).Write(nil).Entries
	for i := range hosts {
		var text strings.Builder
		for _, e := range entries {
			if e.New && slices.Contains(e.Sources, hosts[i].Name) {
				text.WriteString(e.YAML)
			}
		}
		hosts[i].Snippet = text.String()
	}
	return err
}
