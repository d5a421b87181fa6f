package impact

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// shift is all that decides a call's effects.
type shift struct {
	before, after model.Treatment
	method        string
	refused       bool // its client was tunnelled although its API is opened
}

// Traffic says what would differ for the routes. An API that changes and has no route is there with no calls.
func (c Comparison) Traffic(routes []model.Route) []Change {
	all, known, called := tally{}, map[shift][]effect{}, map[string]bool{}
	for _, route := range routes {
		u := model.Address(route.URL)
		if u == nil {
			continue
		}
		s := shift{before: c.current.Treat(route.Queue, u), after: c.next.Treat(route.Queue, u), method: route.Method}
		called[nameOf(s.before.API)] = true
		if heir, depends := c.heirOfHidden(s.before.API, route.Workload, u); depends && !s.after.Bypassed && !s.after.Tunnelled {
			if s.after.API = heir; heir == nil {
				all.add(pathUnknown, s.before.API, nil, float64(route.Calls), route.Workload, u)
				continue
			}
		}
		if route.Tunnel() { // it may hold writes
			s.method, s.refused = http.MethodPost, route.API == nameOf(s.before.API) && !s.before.Tunnelled
		}
		s.before.API, s.after.API = atEndpoint(s.before.API, s.method, u), atEndpoint(s.after.API, s.method, u)
		if _, seen := known[s]; !seen {
			known[s] = c.effects(s)
		}
		for _, e := range known[s] {
			all.add(e, s.before.API, s.after.API, float64(route.Calls), route.Workload, u)
		}
	}
	for _, api := range c.current.APIs {
		if !called[api.Name] {
			next := c.next.API(api.Name)
			for _, e := range c.effects(shift{before: whole(api), after: whole(next), method: http.MethodPost}) {
				e.Loss = false
				all.add(e, api, next, 0, "", nil)
			}
		}
	}
	return all.changes()
}

func whole(api *policy.API) model.Treatment {
	return model.Treatment{API: api, Tunnelled: api != nil && !api.Inspect.Opens()}
}

func atEndpoint(api *policy.API, method string, u *url.URL) *policy.API {
	if api == nil {
		return nil
	}
	return api.At(api.EndpointOf(method, u, nil, func(*policy.API, policy.Selector, string) bool { return true }))
}

func (c Comparison) effects(s shift) (all []effect) {
	before, after := s.before.API, s.after.API
	switch {
	case s.after.Bypassed && s.before.Bypassed:
		return nil
	case s.after.Bypassed:
		return []effect{{Unprotected, before != nil, "would be bypassed: no record, breaker or retry"}}
	case after == nil && before != nil:
		all = []effect{{Unprotected, true, "would be unlisted: no retry, probe or transform, and HTTPS is not opened"}}
		return append(all, redaction(before, c.next.Unlisted)...)
	case after == nil && s.before.Bypassed:
		return []effect{{Settings, false, "would be recorded again, as unlisted"}}
	case after == nil:
		return append(redaction(c.current.Unlisted, c.next.Unlisted), otherSettings(c.current.Unlisted, c.next.Unlisted)...)
	case before == nil:
		all = append([]effect{{Listed, false, "would be listed"}}, queueing(s)...)
		return append(all, redaction(c.current.Unlisted, after)...)
	case before.Name != after.Name:
		all = []effect{{Moved, false, fmt.Sprintf("would belong to %s, with its breaker and figures; their history stays under %s", after.Name, before.Name)}}
	}
	for _, more := range [][]effect{inspection(s), queueing(s), safeguards(before, after), redaction(before, after), otherSettings(before.Whole(), after.Whole())} {
		all = append(all, more...)
	}
	return all
}
