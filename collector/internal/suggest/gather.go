package suggest

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/publicsuffix"

	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	// leastFamily is how many hosts below one domain look like accounts rather than services.
	leastFamily = 3
	// maxNewPatterns leaves most of a policy's 5,000 for what it has.
	maxNewPatterns = 1000
)

// gather makes new entries of unlisted flows: one for each preset, each family of hosts, and each other host and port.
func (p *Plan) gather(flows []flow) map[string]*draft {
	drafts, families := map[string]*draft{}, familyHosts(flows)
	room, omitted := maxNewPatterns, 0
	for _, s := range p.sites(flows) {
		workloads := p.workloadsFor(s)
		if len(s.flows) == 0 {
			continue
		}
		patterns := p.patternsFor(s)
		if len(patterns) > room {
			omitted++
			continue
		}
		d := &draft{isNew: true, name: s.host, base: p.current.Inherited(), workloads: workloads, preset: s.preset()}
		if len(s.rivals) > 0 && s.scheme == "https" {
			d.inspect = s.rivals[0].API.Inspect
		}
		switch {
		case d.preset != "":
			d.name = d.preset.API().Name
		case families[origin{host: s.host, port: s.port}] && len(d.base.PartitionBy) == 0: // or they would share a breaker
			d.name, d.family = parentOf(s.host), parentOf(s.host)
		}
		if s.port != "80" && s.port != "443" {
			d.name += "-" + s.port
		}
		key := fmt.Sprintf("%s %q %q %q %s", d.name, d.preset, d.family, d.workloads, d.inspect)
		for _, pattern := range patterns {
			if drafts[key] == nil {
				drafts[key] = d
			}
			drafts[key].add(pattern)
			room--
		}
	}
	if omitted > 0 {
		p.note("Left out: %s, past the limit of %d patterns. Cover such hosts with a wildcard.", count(int64(omitted), "quieter origin"), maxNewPatterns)
	}
	return drafts
}

func (d *draft) add(p pattern) {
	d.flows = append(d.flows, p.flows...)
	if i := slices.IndexFunc(d.patterns, func(other pattern) bool { return other.text == p.text }); i >= 0 {
		d.patterns[i].flows = slices.Concat(d.patterns[i].flows, p.flows)
	} else {
		d.patterns = append(d.patterns, p)
	}
}

// vendors is a policy of every preset.
var vendors = sync.OnceValue(func() *policy.Policy {
	text := "apis:\n"
	for _, preset := range policy.Presets() {
		text += "- preset: " + string(preset) + "\n"
	}
	all, err := policy.Parse("presets", []byte(text), nil)
	if err != nil {
		panic(err) // they are built in, and tested together
	}
	return all
})

func (o origin) preset() policy.Preset {
	if api := vendors().MatchHost(o.host, o.port); api != nil && o.scheme == "https" {
		return api.Preset
	}
	return ""
}

// presetOf is the one preset that knows all of a listed API's traffic.
func presetOf(flows []flow) policy.Preset {
	var found []string
	for _, f := range flows {
		found = append(found, string(origin{strings.Replace(f.url.Scheme, "tcp", "https", 1), f.host(), f.port()}.preset()))
	}
	if found = distinct(found); len(found) != 1 {
		return ""
	}
	return policy.Preset(found[0])
}

// familyHosts finds the hosts that look like accounts, and are several below one domain and on one port. Their origins have no scheme.
func familyHosts(flows []flow) map[origin]bool {
	hosts, members := map[origin]bool{}, map[origin]int{}
	family := func(o origin) origin { return origin{host: parentOf(o.host), port: o.port} }
	for _, f := range flows {
		if o := (origin{host: f.host(), port: f.port()}); !hosts[o] && isAccountHost(o.host) {
			hosts[o] = true
			members[family(o)]++
		}
	}
	maps.DeleteFunc(hosts, func(o origin, _ bool) bool { return members[family(o)] < leastFamily })
	return hosts
}

var serviceWords = set(`api apis www app auth login oauth sso id accounts cdn static assets files upload uploads download storage hooks webhooks events logs
	metrics mail maps search admin billing payments checkout graph graphql rest gateway sandbox staging test dev prod status us eu`)

// isAccountHost is false for an address, a private name, a registered domain, and a host that is named as services are.
func isAccountHost(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil {
		return false
	}
	label, parent, _ := strings.Cut(host, ".")
	_, public := publicsuffix.PublicSuffix(host[strings.LastIndexByte(host, '.')+1:])
	suffix, registry := publicsuffix.PublicSuffix(parent)
	// Below a suffix that a company runs, such as herokuapp.com, the hosts are strangers' services.
	return public && suffix != parent && registry && !slices.ContainsFunc(wordsOf(label), func(word string) bool { return serviceWords[word] })
}

func parentOf(host string) string {
	_, parent, _ := strings.Cut(host, ".")
	return parent
}

var notInName = regexp.MustCompile(`[^a-z0-9.]+`)

// name gives each new entry a valid name that nothing else has.
func (p *Plan) name() {
	taken := map[string]bool{}
	for _, d := range p.drafts {
		stem := strings.Trim(notInName.ReplaceAllString(d.name, "-"), "-.")
		if strings.Contains(d.name, ":") || stem == "" {
			stem = strings.TrimSuffix("host-"+stem, "-")
		}
		stem = stem[:min(len(stem), 120)]
		d.name = stem
		for n := 2; taken[d.name] || p.current.API(d.name) != nil; n++ {
			d.name = fmt.Sprintf("%s-%d", stem, n)
		}
		taken[d.name] = true
	}
}
