// Package impact says what a change of policy would do to recorded traffic and to waiting calls. It does no I/O,
// and its words hold no value from either policy but names and choices.
package impact

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Kind says what a Change is about.
type Kind string

const (
	Listed      Kind = "listed"
	Moved       Kind = "moved"
	Unprotected Kind = "unprotected"
	Unknown     Kind = "unknown"
	Inspection  Kind = "inspection"
	Breaker     Kind = "breaker"
	Queueing    Kind = "queueing"
	Idempotency Kind = "idempotency"
	Order       Kind = "order"
	Sealing     Kind = "sealing"
	Redaction   Kind = "redaction"
	Transforms  Kind = "transforms"
	Settings    Kind = "settings"
	Stranded    Kind = "stranded"
	Expired     Kind = "expired"
)

// effect is one consequence for a call. A loss is of something that protects it today.
type effect struct {
	Kind    Kind
	Loss    bool
	Message string
}

// Change is an effect on the calls that go from one API to the same or another. An empty name is no API.
type Change struct {
	effect
	From, To           string
	Calls              int64
	Workloads, Origins []string // the first few
}

// tally adds up calls by what happens to them.
type tally map[changeKey]*sum

type changeKey struct {
	effect
	from, to string
}

type sum struct {
	calls              float64
	workloads, origins map[string]bool
}

func (t tally) add(e effect, from, to *policy.API, calls float64, workload string, u *url.URL) {
	key := changeKey{e, nameOf(from), nameOf(to)}
	if t[key] == nil {
		t[key] = &sum{workloads: map[string]bool{}, origins: map[string]bool{}}
	}
	if t[key].calls += calls; u != nil {
		t[key].workloads[workload], t[key].origins[strings.TrimPrefix(u.Scheme+"://"+u.Host, "tcp://")] = true, true
	}
}

// changes lists the losses first, and the most calls first.
func (t tally) changes() (all []Change) {
	const shown = 5
	first := func(names map[string]bool) []string {
		return append([]string{}, slices.Sorted(maps.Keys(names))[:min(len(names), shown)]...)
	}
	for key, s := range t {
		all = append(all, Change{key.effect, key.from, key.to, int64(s.calls + 0.5), first(s.workloads), first(s.origins)})
	}
	rank := map[bool]int{false: 1}
	slices.SortFunc(all, func(a, b Change) int {
		return cmp.Or(rank[a.Loss]-rank[b.Loss], cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To), cmp.Compare(a.Message, b.Message))
	})
	return all
}

func nameOf(api *policy.API) string {
	if api == nil {
		return ""
	}
	return api.Name
}

// Comparison is a policy in force and one that might follow it. It is not safe for concurrent use.
type Comparison struct{ current, next model.Shares }

// Compare returns the Comparison.
func Compare(current, next *policy.Policy) Comparison {
	return Comparison{model.SharesOf(current), model.SharesOf(next)}
}

var pathUnknown = effect{Unknown, true, "have a secret path that is not recorded, and the patterns for their host change; check those by hand"}

// heirOfHidden finds the API of a call whose path is hidden, when that depends on the path:
// the one that keeps the patterns by which it matches today. It is nil if there is none.
func (c Comparison) heirOfHidden(from *policy.API, workload string, u *url.URL) (heir *policy.API, depends bool) {
	next := c.next.Of(workload).Claims(u.Scheme, u.Hostname(), u.Port())
	if !model.PathHidden(u) || !slices.ContainsFunc(next, func(claim policy.Claim) bool { return claim.Path() != "" }) {
		return nil, false
	}
	current := c.current.Of(workload).Claims(u.Scheme, u.Hostname(), u.Port())
	if from == nil { // unlisted, so it has nothing to lose
		return nil, false
	}
	for _, claim := range current {
		if claim.API != from {
			continue
		}
		i := slices.IndexFunc(next, func(other policy.Claim) bool { return other.Path() == claim.Path() })
		if i < 0 || heir != nil && heir != next[i].API {
			return nil, true
		}
		heir = next[i].API
	}
	return heir, true
}
