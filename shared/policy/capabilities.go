package policy

import (
	"slices"
	"strings"
)

// capability is a setting that agents act on, and that not every release of the agent knows.
type capability struct {
	setting string
	usedBy  func(*API) bool
	effect  string // of its absence
}

const refusesPolicy = "it refuses the whole policy, and keeps its last one"

var capabilities = []capability{
	{"outcomes.methods", inRule(func(r OutcomeRule) bool { return len(r.Methods) > 0 }), refusesPolicy},
	{"outcomes.path", inRule(func(r OutcomeRule) bool { return r.Path != "" }), refusesPolicy},
	{"outcomes.error_code", inRule(func(r OutcomeRule) bool { return len(r.ErrorCode) > 0 }), refusesPolicy},
	{"outcomes.retry_after", inRule(func(r OutcomeRule) bool { return r.RetryAfter > 0 }), "only the backoff spaces those retries"},
	{"breaker.max_retry_after", capsRetryAfter, "its fast-fails ask the application to wait out the whole cooldown"},
	{"retry.collapse", collapses, "each repeat of a failed call is a call of its own, and may be delivered too"},
	{"retry.partial_put", func(a *API) bool { return a.Retry.PartialPut }, "a newer PUT that it carries supersedes an older one, whatever fields each sets"},
	{"partition_by", func(a *API) bool { return len(a.PartitionBy) > 0 }, "it takes all accounts for one, and refreshes no headers"},
	{"limit", func(a *API) bool { return a.Limit.Rate > 0 }, "its calls are not limited"},
	{"retry.order_by", func(a *API) bool { return len(a.Retry.OrderBy) > 0 }, "its calls are not kept in order"},
	{"endpoints", func(a *API) bool { return len(a.Endpoints) > 0 }, "its calls' endpoints are inferred from their paths"},
	{"endpoints.retry", (*API).retriesByEndpoint, refusesPolicy},
	{"record.extract", func(a *API) bool { return len(a.Record.Extract) > 0 }, "its calls have no fields"},
	{"health.path", func(a *API) bool { return a.Health.Path != "" && a.Health.URL == "" }, "it probes / instead"},
	{"record.keep", func(a *API) bool { return len(a.Record.Keep) > 0 }, "it redacts every name on its built-in list"},
	{"transforms.headers_only", skipsBodies, "the step is given each reply's body, within its max_body"},
	{"inspect: auto", mayTunnel, "calls fail for an application that refuses its certificate"},
}

func inRule(uses func(OutcomeRule) bool) func(*API) bool {
	return func(a *API) bool { return slices.ContainsFunc(a.Outcomes, uses) }
}

func capsRetryAfter(a *API) bool {
	return a.Breaker.Mode == Enforce && a.Breaker.MaxRetryAfter < a.Breaker.Cooldown
}

func skipsBodies(a *API) bool {
	return slices.ContainsFunc(a.Transforms, func(t Transform) bool { return t.HeadersOnly })
}

func mayTunnel(a *API) bool {
	return a.Inspect == InspectAuto && slices.ContainsFunc(a.Match, func(m string) bool { return !strings.HasPrefix(m, "http://") })
}

func collapses(a *API) bool { return a.Retry.Mode != Manual && a.Retry.Collapsing() != CollapseNone }

// Capabilities lists the settings that this release's agent honours, beyond those that every agent does.
func Capabilities() []string {
	settings := make([]string, len(capabilities))
	for i, c := range capabilities {
		settings[i] = c.setting
	}
	return settings
}

// ForAgent returns the policy without what would do harm in an agent that has only these capabilities:
// one that cannot tell accounts apart would refresh one account's headers with another's.
func (p *Policy) ForAgent(announced []string) *Policy {
	if slices.Contains(announced, "partition_by") {
		return p
	}
	safe := *p
	safe.APIs = slices.Clone(p.APIs)
	for i, api := range p.APIs {
		if len(api.PartitionBy) > 0 {
			safe.APIs[i] = new(*api)
			safe.APIs[i].Retry.RefreshHeaders = nil
			safe.APIs[i].Record.Redact = slices.Concat(api.Record.Redact, api.Retry.RefreshHeaders) // they stay secret
		}
	}
	_ = safe.index() // the same patterns were indexed for p
	return &safe
}

// Gap is a setting that an agent cannot honour.
type Gap struct {
	Setting string
	APIs    []string
	Effect  string
}

// Unsupported returns the settings, defaults included, that bear on a workload's
// agent and that are not among the capabilities it has announced.
func (p *Policy) Unsupported(workload string, announced []string) (gaps []Gap) {
	for _, c := range capabilities {
		if slices.Contains(announced, c.setting) {
			continue
		}
		var apis []string
		for _, api := range p.APIs {
			if api.KnownTo(workload) && c.usedBy(api) {
				apis = append(apis, api.Name)
			}
		}
		if c.usedBy(p.Unlisted) {
			apis = append(apis, "(unlisted)")
		}
		if apis != nil {
			gaps = append(gaps, Gap{c.setting, apis, c.effect})
		}
	}
	return gaps
}
