package policy

import (
	"fmt"
	"slices"
	"strings"
)

// maxPatterns bounds match and bypass together, which are checked pair by pair.
// Limit: patterns in a policy.
const maxPatterns = 5000

// orderBackoff lets the bound that was written move the one that was inherited.
func (r *reader) orderBackoff(b *Backoff, key string) {
	switch {
	case b.Initial <= b.Max:
	case r.lines[key+".max"] == 0:
		b.Max = b.Initial
	case r.lines[key+".initial"] == 0:
		b.Initial = b.Max
	default:
		r.fail(key+".max", "is shorter than initial (%v); raise it", b.Initial)
	}
}

// checkFile finds the mistakes that lie between keys, once each key is sound.
func (r *reader) checkFile() {
	r.checkOutcomes(r.file.Defaults.Outcomes, "defaults")
	r.checkOutcomes(r.file.Unlisted.Outcomes, "unlisted")
	names := map[string]int{}
	for i := range r.file.APIs {
		api, key := &r.file.APIs[i], fmt.Sprintf("apis[%d]", i)
		if line, taken := names[api.Name]; taken {
			r.fail(key+".name", "%q is already the name of the API on line %d; rename one", api.Name, line)
		}
		names[api.Name] = r.lines[key]
		r.checkAPI(api, key)
	}
	r.checkPatterns()
	for i, alert := range r.file.Alerts {
		r.checkAlert(alert, fmt.Sprintf("alerts[%d]", i))
	}
}

func (r *reader) checkAPI(api *API, key string) {
	r.checkOutcomes(api.Outcomes, key)
	r.checkSelectors(api, key)
	r.checkEndpoints(api, key)
	if (api.TLS.CertFile == "") != (api.TLS.KeyFile == "") {
		r.fail(key+".tls", "a client certificate needs both cert_file and key_file")
	}
	if api.Retry.Idempotency.Add && api.Retry.Idempotency.Header == "" {
		r.fail(key+".retry.idempotency.add", "needs a header to add; set idempotency.header to the one that the API honours")
	}
	automatic := api.Retry.Mode != Manual
	if automatic && !api.Record.Seal {
		r.warn(key+".record.seal", "false keeps nothing to retry from, so retry.mode %s does nothing", api.Retry.Mode)
	}
	if len(api.Workloads) == 0 {
		r.warn(key+".workloads", "is empty, so this API applies to no one")
	}
	if strings.HasPrefix(api.Health.URL, "/") && api.Health.Interval > 0 && originOf(api) == "" {
		r.warn(key+".health.url", "no probe is sent, because no pattern names one host and port; give a whole URL")
	}
	tunnelled := !api.Inspect.Opens() && slices.ContainsFunc(api.Match, func(m string) bool { return !strings.HasPrefix(m, "http://") })
	if tunnelled && len(api.Transforms) > 0 {
		r.fail(key+".inspect", "false would send HTTPS calls untransformed; remove it, or set transforms: []")
	}
	for i, t := range api.Transforms {
		if t.HeadersOnly && t.Phase != PhaseResponse {
			r.fail(fmt.Sprintf("%s.transforms[%d].headers_only", key, i), "is for response steps; add phase: response, or remove it")
		}
	}
	if tunnelled && automatic {
		r.warn(key+".inspect", "false hides HTTPS calls from the agent, so they are not retried")
	}
}

func (r *reader) checkOutcomes(rules []OutcomeRule, parent string) {
	for i, rule := range rules {
		key := fmt.Sprintf("%s.outcomes[%d]", parent, i)
		inherited := r.lines[key] == 0
		if !inherited && len(rule.Status) == 0 && len(rule.Header) == 0 && !rule.needsBody() {
			r.fail(key, "would match every reply; add status, header, json, error_code or body_contains")
		}
	}
}

// checkPatterns refuses patterns that could never win, or whose winner would be arbitrary.
func (r *reader) checkPatterns() {
	type claim struct {
		pattern
		api *API
		key string
	}
	count := len(r.file.Bypass)
	for _, api := range r.file.APIs {
		count += len(api.Match)
	}
	if count > maxPatterns {
		r.fail("apis", "match and bypass hold %d patterns, and the limit is %d; use wildcards", count, maxPatterns)
		return
	}
	var bypass []hostPattern
	for _, text := range r.file.Bypass {
		h, _ := parseBypass(text)
		bypass = append(bypass, h)
	}
	byHost := map[string][]claim{}
	for i := range r.file.APIs {
		api := &r.file.APIs[i]
		for j, text := range api.Match {
			p, _ := parsePattern(text)
			key := fmt.Sprintf("apis[%d].match[%d]", i, j)
			for _, h := range bypass {
				if h.matches(p.host, p.portFor(p.scheme)) {
					r.warn(key, "never matches, because bypass lists %s", h)
					break
				}
			}
			before := len(r.problems)
			for _, other := range byHost[p.host] {
				switch {
				case len(r.problems) > before:
				case other.api == api || other.port != p.port || !shareWorkloads(api, other.api):
				case other.scheme == p.scheme && slices.Equal(other.segments, p.segments):
					r.fail(key, "%q has the same pattern on line %d; narrow one, or give them separate workloads", other.api.Name, r.lines[other.key])
				case other.api.Inspect.Opens() != api.Inspect.Opens() && p.scheme != "http" && other.scheme != "http":
					r.fail(key, "%q on line %d shares this host, whose HTTPS is opened or not as a whole; give both the same inspect", other.api.Name, r.lines[other.key])
				}
			}
			byHost[p.host] = append(byHost[p.host], claim{p, api, key})
		}
	}
}

func shareWorkloads(a, b *API) bool {
	return slices.ContainsFunc(a.Workloads, b.AppliesTo) || slices.ContainsFunc(b.Workloads, a.AppliesTo)
}

// checkAlert never quotes the URL, which is usually a secret.
func (r *reader) checkAlert(alert Alert, key string) {
	if alert.Type == Email {
		if _, ok := absoluteURL(alert.URL, "smtp", "smtps"); !ok {
			r.fail(key+".url", "is not a mail server; write it like smtp://user:password@mail.example.com:587")
		}
		if alert.From == "" || len(alert.To) == 0 {
			r.fail(key, `email needs "from" and "to"; add them`)
		}
	} else {
		if _, ok := absoluteURL(alert.URL, "http", "https"); !ok {
			r.fail(key+".url", "is not a URL; it must start with https:// or http://")
		}
		if alert.From != "" || len(alert.To) > 0 {
			r.fail(key, `"from" and "to" are for type email; remove them`)
		}
	}
	for i, owner := range alert.Owners {
		if len(r.file.Include) == 0 && !alert.OfTeam && !slices.ContainsFunc(r.file.APIs, func(api API) bool { return api.Owner == owner }) {
			r.warn(fmt.Sprintf("%s.owners[%d]", key, i), "no API has the owner %q", owner)
		}
	}
}
