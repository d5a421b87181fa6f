package model

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// SurveyRequest says which recorded traffic to sum up, and how finely.
type SurveyRequest struct {
	From, To time.Time
	APIs     []string // the names that it was recorded under; nil is all
	Depth    int      // paths that differ within this many segments are kept apart
	// Detailed also keeps endpoints apart, and names some calls of each.
	Detailed bool
	// Quick reads far less, for a page that refreshes itself.
	Quick bool
}

// Survey is where a period's calls went.
type Survey struct {
	Routes  []Route
	Read    int64    // calls that were looked at
	Sampled bool     // there were more, so each route's Calls is an estimate and a rare route may be missing
	Unread  []string // names with traffic of which nothing was read
}

// Route is one workload's calls that go to the same place under any policy of the survey's depth.
type Route struct {
	Queue
	Owner    string // of its API, when the calls were made
	Method   string
	URL      string // of one of them, without its query
	Endpoint string
	Calls    int64
	Answered int64         // of those read, the ones delivered
	Slowest  time.Duration // of those
	Some     []uuid.UUID
}

// Tunnel reports whether the route is of connections that were not opened.
func (r Route) Tunnel() bool { return r.Method == http.MethodConnect }

// Payload is the start of what was recorded of a live attempt.
type Payload struct {
	ID                              uuid.UUID
	Method, URL                     string
	RequestHeaders, ResponseHeaders string
	RequestBody, ResponseBody       string
}

// Waiting is one of the calls that are owed a retry.
type Waiting struct {
	Queue
	Owner, Method, URL string
	OwedSince          time.Time
	Weight             float64 // how many calls of its queue it stands for
}

// Expiring counts the rows of one kind of history that a cutoff would remove.
type Expiring struct {
	Rows      int64
	Estimated bool
}

// Address reads a recorded URL, which may be any bytes. A tunnel's has the scheme tcp. It is nil if there is no origin.
func Address(recorded string) *url.URL {
	u, err := url.Parse(recorded)
	if err != nil {
		scheme, rest, _ := strings.Cut(recorded, "://")
		authority, path, _ := strings.Cut(rest, "/")
		if u, err = url.Parse(scheme + "://" + authority); err != nil {
			return nil
		}
		path, _, _ = strings.Cut(path, "?")
		u.Path = "/" + path
	}
	if u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" && u.Scheme != "tcp" {
		return nil
	}
	return u
}

// PathHidden reports whether redact_path has removed the address's path.
func PathHidden(u *url.URL) bool { return u.Path == "/"+call.Redacted }

// Treatment is what an agent would do with a call.
type Treatment struct {
	API       *policy.API // nil if it is unlisted or bypassed
	Bypassed  bool
	Tunnelled bool // its API's HTTPS is not opened
}

// Unlisted reports whether the policy says nothing of the call.
func (t Treatment) Unlisted() bool { return t.API == nil && !t.Bypassed }

// Shares answers for each workload's agents under one policy. It is not safe for concurrent use.
type Shares struct {
	*policy.Policy
	byWorkload map[string]*policy.Policy
}

// SharesOf returns the Shares of a policy.
func SharesOf(p *policy.Policy) Shares { return Shares{p, map[string]*policy.Policy{}} }

// Of is ForWorkload, remembered.
func (s Shares) Of(workload string) *policy.Policy {
	if s.byWorkload[workload] == nil {
		s.byWorkload[workload] = s.ForWorkload(workload)
	}
	return s.byWorkload[workload]
}

// Treat says what becomes of a queue's call to an Address. One whose path is hidden is taken
// to belong to the API that recorded it, as long as that has any of its origin.
func (s Shares) Treat(from Queue, u *url.URL) Treatment {
	p, host, port := s.Of(from.Workload), u.Hostname(), policy.Port(u)
	if p.Bypassed(host, port) {
		return Treatment{Bypassed: true}
	}
	if u.Scheme != "http" {
		if api := p.MatchHost(host, port); api != nil && (u.Scheme == "tcp" || !api.Inspect.Opens()) {
			return Treatment{API: api, Tunnelled: !api.Inspect.Opens()}
		}
	}
	if u.Scheme == "tcp" { // it may have carried plain HTTP
		if claims := p.Claims("http", host, port); len(claims) > 0 && p.InspectsPlain(host, port) {
			return Treatment{API: claims[0].API}
		}
		return Treatment{}
	}
	if PathHidden(u) {
		for _, claim := range p.Claims(u.Scheme, host, port) {
			if claim.API.Name == from.API {
				return Treatment{API: claim.API}
			}
		}
	}
	return Treatment{API: p.Match(u)}
}
