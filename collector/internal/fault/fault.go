// Package fault knows what is wrong with Outrigger itself, as opposed to an API: a plugin that
// is down, a certificate that is refused, a policy that is not in force, a store that does not answer.
//
// Each collector works this out for itself, in memory, so that it still knows with both stores down.
package fault

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/outrigger-io/outrigger/collector/internal/fleet"
	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// namedWorkloads is how many a message names before it counts the rest.
const namedWorkloads = 3

// Subject tells one fault from another.
type Subject struct {
	Event policy.Event
	API   string // empty unless it is one API's
	Store Store  // empty unless a store is down
	// File and Owner are empty unless a team's policy file is refused.
	File, Owner string
}

// Fault is one thing that is wrong, however many agents have it.
type Fault struct {
	Subject
	Workloads []string // sorted; none for a collector's own
	// CallsFail means that the API's calls get the agent's error, however well the API is.
	CallsFail bool
	Message   string // says how to mend it
}

var events = map[control.ProblemKind]policy.Event{
	control.ProblemKind_PROBLEM_KIND_PLUGIN:      policy.PluginFault,
	control.ProblemKind_PROBLEM_KIND_CERTIFICATE: policy.CertificateRefused,
	control.ProblemKind_PROBLEM_KIND_POLICY:      policy.PolicyRejected,
}

// ofAgents groups the agents' problems by event and API.
func ofAgents(p *policy.Policy, agents []fleet.AgentInfo) []Fault {
	groups := map[Subject]Fault{}
	for _, agent := range agents {
		for _, problem := range agent.Problems {
			api := p.API(problem.API)
			// An agent speaks only for its own workload's APIs.
			foreign := problem.API != "" && (api == nil || !api.KnownTo(agent.Workload))
			if foreign || agent.Draining || problem.Kind == control.ProblemKind_PROBLEM_KIND_NOTICE {
				continue
			}
			subject := Subject{Event: cmp.Or(events[problem.Kind], policy.AgentFault), API: problem.API}
			f, fails := groups[subject], api != nil && !problem.CallsPass
			if f.Message == "" || fails && !f.CallsFail {
				f.Subject, f.Message, f.CallsFail = subject, problem.Message, fails
			}
			if at, found := slices.BinarySearch(f.Workloads, agent.Workload); !found {
				f.Workloads = slices.Insert(f.Workloads, at, agent.Workload)
			}
			groups[subject] = f
		}
	}
	faults := slices.SortedFunc(maps.Values(groups), func(a, b Fault) int {
		return cmp.Or(cmp.Compare(a.API, b.API), cmp.Compare(a.Event, b.Event))
	})
	for i := range faults {
		f := &faults[i]
		f.Message = fmt.Sprintf("%s – %.600s.", f.heading(p.API(f.API)), strings.TrimSuffix(f.Message, "."))
	}
	return faults
}

func ofTeam(t policy.TeamTrouble) Fault {
	result := "none of its APIs is listed"
	if t.Kept {
		result = "its last good version is in force"
	}
	return Fault{
		Subject: Subject{Event: policy.PolicyRejected, File: t.File, Owner: t.Owner},
		Message: fmt.Sprintf("Policy file of %.80s refused, so %s – %.600s", cmp.Or(t.Owner, "a team"), result, t.Problems[0]),
	}
}

func (f Fault) heading(api *policy.API) string {
	switch where := listOf(f.Workloads); {
	case api == nil:
		return "Fault in the agents of " + where
	case f.CallsFail:
		return fmt.Sprintf("Outrigger fails calls from %s to %s", where, api.Title)
	default:
		return fmt.Sprintf("Calls from %s to %s go without some of their policy", where, api.Title)
	}
}

func listOf(workloads []string) string {
	if rest := len(workloads) - namedWorkloads; rest > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(workloads[:namedWorkloads], ", "), rest)
	}
	return strings.Join(workloads, ", ")
}
