package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Empty returns the policy under which every host is unlisted.
func Empty() *Policy {
	unlisted := unlistedFrom(Defaults())
	p := &Policy{Unlisted: &unlisted, Retention: defaultRetention()}
	_ = p.compile() // nothing in it can be wrong
	return p
}

// Version is a hash of what the policy means, not of how it was written. A
// workload's share has the version of the whole.
func (p *Policy) Version() string { return p.version }

// API returns the listed API of that name, or nil.
func (p *Policy) API(name string) *API { return p.byName[name] }

// Warnings lists settings that are valid but do nothing as they stand.
func (p *Policy) Warnings() []Problem { return p.warnings }

// ProbeURL is what a health probe fetches, or "" if there is no health.url and no
// pattern names one origin.
func (a *API) ProbeURL() string { return a.probeURL }

// ForWorkload returns what one workload's agents may know: no alerts, and only its
// APIs. One that it merely retries for (retry.via) is found by API but never matched.
func (p *Policy) ForWorkload(workload string) *Policy {
	share := &Policy{Unlisted: p.Unlisted, Bypass: p.Bypass, Retention: p.Retention, version: p.version, workload: workload}
	for _, api := range p.APIs {
		if api.KnownTo(workload) {
			share.APIs = append(share.APIs, api)
		}
	}
	_ = share.index() // the same patterns were indexed for p
	return share
}

// KnownTo reports whether the API is in the workload's share of the policy.
func (a *API) KnownTo(workload string) bool { return a.AppliesTo(workload) || a.Retry.Via == workload }

// TransformsRequests reports whether a plugin may change the API's requests, and so their credentials.
func (a *API) TransformsRequests() bool {
	return slices.ContainsFunc(a.Transforms, func(t Transform) bool { return t.Phase != PhaseResponse })
}

// Requires reports whether the API's calls fail without the plugin. The API may be nil.
func (a *API) Requires(plugin string) bool {
	return a != nil && slices.ContainsFunc(a.Transforms, func(t Transform) bool { return t.Plugin == plugin && !t.Optional })
}

// compile prepares a policy whose APIs are not yet shared with any other.
func (p *Policy) compile() error {
	for _, api := range append([]*API{p.Unlisted}, p.APIs...) {
		if api == nil {
			return errors.New("an API is missing")
		}
		probe := cmp.Or(api.Health.URL, api.Health.Path)
		api.probeURL = probe
		if api.probeURL == "" || api.probeURL[0] == '/' {
			api.probeURL = ""
			if origin := originOf(api); origin != "" {
				api.probeURL = origin + "/" + strings.TrimPrefix(probe, "/")
			}
		}
		for i := range api.Outcomes {
			if rule := &api.Outcomes[i]; len(rule.JSON) > 0 {
				rule.fields, _ = decodeJSON(rule.JSON) // valid: encoding/json wrote or checked it
			}
		}
		api.compileEndpoints()
	}
	if p.version == "" {
		sum := sha256.Sum256(p.Encode())
		p.version = hex.EncodeToString(sum[:6])
	}
	return p.index()
}

func (p *Policy) index() error {
	p.byName, p.routes = map[string]*API{}, routes{}
	for _, api := range p.APIs {
		p.byName[api.Name] = api
		if p.workload != "" && !api.AppliesTo(p.workload) {
			continue
		}
		for _, text := range api.Match {
			parsed, err := parsePattern(text)
			if err != nil {
				return fmt.Errorf("pattern %q %w", text, err)
			}
			p.routes.add(parsed, api)
		}
	}
	p.routes.sort()
	for _, text := range p.Bypass {
		host, err := parseBypass(text)
		if err != nil {
			return fmt.Errorf("bypass %q %w", text, err)
		}
		p.bypass = append(p.bypass, host)
	}
	return nil
}

// originOf returns the first origin that the API's patterns name exactly, or "".
func originOf(api *API) string {
	for _, text := range api.Match {
		p, err := parsePattern(text)
		if err != nil || strings.Contains(p.hostPattern.String(), "*") {
			continue
		}
		if p.scheme == "" {
			// Only a well-known port tells which protocol the host speaks.
			if !slices.Contains([]string{"", "443", "80"}, p.port) {
				continue
			}
			if p.scheme = "https"; p.port == "80" {
				p.scheme = "http"
			}
			p.port = ""
		}
		return p.scheme + "://" + p.hostPattern.String()
	}
	return ""
}

// wireFormat changes only when an older agent would misread a policy. Keys that
// it does not know are ignored, so collectors can be upgraded first.
const wireFormat = 2

// format is the lowest that holds the policy. An outcome rule that lost a condition
// would match too much, and could have applied writes sent again. So could an endpoint that lost its retry settings.
func (p *Policy) format() int {
	narrowed := func(r OutcomeRule) bool { return len(r.Methods) > 0 || r.Path != "" || len(r.ErrorCode) > 0 }
	uses := func(api *API) bool { return slices.ContainsFunc(api.Outcomes, narrowed) || api.retriesByEndpoint() }
	if uses(p.Unlisted) || slices.ContainsFunc(p.APIs, uses) {
		return wireFormat
	}
	return 1
}

type wire struct {
	Format   int     `json:"format"`
	Version  string  `json:"version"`
	Workload string  `json:"workload"`
	Policy   *Policy `json:"policy"`
	// Auto names the APIs whose inspect, which travels as true, is auto.
	Auto []string `json:"inspect_auto,omitempty"`
}

// Encode returns the resolved policy as it travels to agents and rests on their disks.
func (p *Policy) Encode() []byte {
	text, err := json.Marshal(wire{p.format(), p.version, p.workload, p, p.onAuto()})
	if err != nil {
		panic(fmt.Sprintf("encode the policy: %v", err)) // the reader admits only finite numbers and valid JSON
	}
	return text
}

// Decode reads what Encode wrote.
func Decode(text []byte) (*Policy, error) {
	var w wire
	if err := json.Unmarshal(text, &w); err != nil {
		return nil, fmt.Errorf("decode the policy: %w", err)
	}
	if w.Format < 1 || w.Format > wireFormat || w.Policy == nil {
		return nil, fmt.Errorf("decode the policy: it has format %d and this program reads %d; upgrade it", w.Format, wireFormat)
	}
	w.Policy.version, w.Policy.workload = w.Version, w.Workload
	if err := w.Policy.compile(); err != nil {
		return nil, fmt.Errorf("decode the policy: %w", err)
	}
	w.Policy.putOnAuto(w.Auto)
	return w.Policy, nil
}
