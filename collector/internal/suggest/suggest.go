// Package suggest turns recorded traffic into policy. It does no I/O.
//
// New entries take exactly the origins that were called, and no call from an entry that exists. Recorded
// text reaches the result only through scalar and comment, and no value of a header, query or body does.
package suggest

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	maxEntries = 100 // new ones, and as many that are listed
	maxNotes   = 30
	// Payloads are read of this many calls in all, and of at most payloadsEach of an entry.
	maxPayloads, payloadsEach = 2000, 200
)

// Entry is a new entry for the policy, or keys to add to one that it has.
type Entry struct {
	Name    string
	New     bool
	Sources []string // the names under which its traffic was recorded
	Calls   int64
	YAML    string // indented as under apis
}

// Result is all that is suggested. Notes say what was left out, or cannot be known.
type Result struct {
	Entries []Entry
	Notes   []string
}

// flow is a route with its address read.
type flow struct {
	model.Route
	url *url.URL
}

// draft is an entry before it is written.
type draft struct {
	name     string
	flows    []flow
	payloads []model.Payload
	base     policy.API // what it has without any suggestion

	// Of a new entry:
	isNew     bool
	preset    policy.Preset
	patterns  []pattern
	workloads []string          // nil to inherit
	inspect   policy.Inspection // that of the entries with other paths of its HTTPS host, if any
	family    string            // the domain below which its hosts look like accounts
}

// Plan is the entries to be written. It waits for the payloads of their calls.
type Plan struct {
	current model.Shares
	drafts  []*draft
	notes   []string
}

// New sorts a survey's routes into the entries that have them now, and new ones.
func New(current *policy.Policy, survey model.Survey) *Plan {
	p := &Plan{current: model.SharesOf(current)}
	var unlisted []flow
	listed := map[string]*draft{}
	for _, route := range survey.Routes {
		f := flow{route, model.Address(route.URL)}
		if f.url == nil {
			continue
		}
		switch treatment := p.current.Treat(f.Queue, f.url); {
		case treatment.Unlisted():
			unlisted = append(unlisted, f)
		case treatment.API != nil:
			name := treatment.API.Name
			listed[name] = cmp.Or(listed[name], &draft{name: name, base: *treatment.API})
			listed[name].flows = append(listed[name].flows, f)
		}
	}
	if len(survey.Unread) > 0 {
		p.note("No call was read of %s. Ask for each by name.", some(survey.Unread))
	}
	p.drafts = p.busiest(p.gather(unlisted), "new entries")
	p.name()
	p.drafts = append(p.drafts, p.busiest(listed, "listed APIs")...)
	return p
}

// KeepListed drops the listed APIs that are not wanted.
func (p *Plan) KeepListed(wanted func(name string) bool) {
	p.drafts = slices.DeleteFunc(p.drafts, func(d *draft) bool { return !d.isNew && !wanted(d.name) })
}

func (p *Plan) busiest(drafts map[string]*draft, what string) (sorted []*draft) {
	calls, keys := map[string]int64{}, make([]string, 0, len(drafts))
	for key, d := range drafts {
		calls[key], keys = callsOf(d.flows), append(keys, key)
	}
	slices.SortFunc(keys, func(a, b string) int { return cmp.Or(cmp.Compare(calls[b], calls[a]), cmp.Compare(a, b)) })
	if len(keys) > maxEntries {
		p.note("Only the busiest %d of %d %s are here. Ask for another by name.", maxEntries, len(keys), what)
	}
	for _, key := range keys[:min(len(keys), maxEntries)] {
		sorted = append(sorted, drafts[key])
	}
	return sorted
}

// Sample names the calls whose payloads are worth reading: of each entry, some of every endpoint in turn.
func (p *Plan) Sample() (ids []uuid.UUID) {
	for _, d := range p.drafts {
		end := len(ids) + min(payloadsEach, maxPayloads/len(p.drafts))
		for turn, before := 0, -1; before < len(ids); turn++ {
			before = len(ids)
			for _, f := range d.flows {
				if !f.Tunnel() && turn < len(f.Some) && len(ids) < end {
					ids = append(ids, f.Some[turn])
				}
			}
		}
	}
	return ids
}

// Write finishes the plan. Without payloads it says nothing of headers and bodies.
func (p *Plan) Write(payloads []model.Payload) (result Result) {
	byID := make(map[uuid.UUID]model.Payload, len(payloads))
	for _, payload := range payloads {
		byID[payload.ID] = payload
	}
	for _, d := range p.drafts {
		var sources []string
		for _, f := range d.flows {
			sources = append(sources, f.API)
			for _, id := range f.Some {
				if payload, read := byID[id]; read {
					d.payloads = append(d.payloads, payload)
					delete(byID, id)
				}
			}
		}
		if text := p.write(d); text != "" {
			result.Entries = append(result.Entries, Entry{d.name, d.isNew, distinct(sources), callsOf(d.flows), text})
		}
	}
	if result.Notes = p.notes; len(p.notes) > maxNotes {
		result.Notes = append(p.notes[:maxNotes:maxNotes], fmt.Sprintf("And %d more notes.", len(p.notes)-maxNotes))
	}
	return result
}

func (p *Plan) note(format string, args ...any) {
	if text := comment(fmt.Sprintf(format, args...)); len(p.notes) > maxNotes || !slices.Contains(p.notes, text) {
		p.notes = append(p.notes, text)
	}
}

func callsOf(flows []flow) (calls int64) {
	for _, f := range flows {
		calls += f.Calls
	}
	return calls
}

func workloadsOf(flows []flow) (names []string) {
	for _, f := range flows {
		names = append(names, f.Workload)
	}
	return distinct(names)
}

func (f flow) host() string { return policy.CanonicalHost(f.url.Hostname()) }
func (f flow) port() string { return strings.TrimLeft(policy.Port(f.url), "0") }

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
