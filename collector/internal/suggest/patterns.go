package suggest

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/outrigger-io/outrigger/shared/policy"
)

// maxPrefixes bounds the patterns that divide one origin.
const maxPrefixes = 20

// pattern is one line of a new entry's match.
type pattern struct {
	text   string
	flows  []flow
	beside string // an entry that has some paths below it
}

// origin is where flows went. Its scheme is empty for tunnels whose port does not tell what they carry.
type origin struct{ scheme, host, port string }

// site is the unlisted flows to an origin from the workloads for which the same entries have parts of it.
type site struct {
	origin
	flows      []flow
	rivals     []policy.Claim
	restricted bool // some entry has a part of it for certain workloads only
}

func (p *Plan) sites(flows []flow) (sites []*site) {
	type key struct {
		origin
		rivals string
	}
	found := map[key]*site{}
	for _, f := range flows {
		s := p.siteOf(f)
		k := key{origin: s.origin}
		for _, rival := range s.rivals {
			k.rivals += rival.API.Name + " "
		}
		if found[k] == nil {
			found[k], sites = s, append(sites, s)
		}
		found[k].flows = append(found[k].flows, f)
	}
	return sites
}

func (p *Plan) siteOf(f flow) *site {
	s := &site{origin: origin{f.url.Scheme, f.host(), f.port()}}
	schemes, share := []string{s.scheme}, p.current.Of(f.Workload)
	if s.scheme == "tcp" {
		s.scheme, schemes = "", []string{"https", "http"}
		if s.port == "443" || len(share.Claims("http", s.host, s.port)) > 0 {
			s.scheme, schemes = "https", schemes[:1]
		}
	}
	for _, scheme := range schemes {
		s.rivals = append(s.rivals, share.Claims(scheme, s.host, s.port)...)
		for _, claim := range p.current.Claims(scheme, s.host, s.port) {
			s.restricted = s.restricted || !slices.Contains(claim.API.Workloads, "*")
		}
	}
	return s
}

// patternsFor covers a site's flows, but for those that it notes.
func (p *Plan) patternsFor(s *site) []pattern {
	whole, ok := policy.PatternFor(s.scheme, s.host, s.port)
	if !ok {
		p.note("Left out: %s to %.80q, since no pattern can name that host and port.", count(callsOf(s.flows), "call"), s.host)
		return nil
	}
	if len(s.rivals) == 0 {
		return []pattern{{text: whole, flows: s.flows}}
	}
	byPrefix := map[string][]flow{}
	var left []flow
	for _, f := range s.flows {
		if text, ok := s.prefixOf(f); ok && (byPrefix[text] != nil || len(byPrefix) < maxPrefixes) {
			byPrefix[text] = append(byPrefix[text], f)
		} else {
			left = append(left, f)
		}
	}
	if len(left) > 0 {
		// On one host the longer path wins, so the whole origin takes nothing from those that name it exactly.
		wild := slices.IndexFunc(s.rivals, func(c policy.Claim) bool { return c.Wildcard })
		if wild < 0 {
			return []pattern{{whole, s.flows, s.rivals[0].API.Name}}
		}
		p.note("Left out: %s to %s, since a pattern for them would take calls from %s. Widen that entry's match instead.",
			count(callsOf(left), "call"), strings.TrimSuffix(whole, "/*"), s.rivals[wild].API.Name)
	}
	var patterns []pattern
	for _, text := range slices.Sorted(maps.Keys(byPrefix)) {
		patterns = append(patterns, pattern{text: text, flows: byPrefix[text]})
	}
	return patterns
}

// prefixOf finds the shortest start of a flow's path that holds no id and shares no URL with a rival, as entries in different files must not.
func (s *site) prefixOf(f flow) (string, bool) {
	segments, shape := segmentsOf(path.Clean("/"+f.url.Path)), segmentsOf(f.Endpoint)
	for n := 1; n <= min(len(segments), len(shape)) && segments[n-1] == shape[n-1] && isWord(shape[n-1]); n++ {
		if !slices.ContainsFunc(s.rivals, func(c policy.Claim) bool { return c.Overlaps(segments[:n]) }) {
			return policy.PatternFor(s.scheme, s.host, s.port, segments[:n]...)
		}
	}
	return "", false
}

func segmentsOf(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}

var literalWorkload = regexp.MustCompile(`^[^\pZ\pC,*"“”‘’]+$`)

// workloadsFor returns whom the site's entry must name, or nil if it can inherit. It drops the flows of any that a policy cannot name.
func (p *Plan) workloadsFor(s *site) []string {
	inherited := p.current.Inherited()
	if !s.restricted && !slices.ContainsFunc(s.flows, func(f flow) bool { return !inherited.AppliesTo(f.Workload) }) {
		return nil
	}
	s.flows = slices.DeleteFunc(s.flows, func(f flow) bool {
		unfit := !utf8.ValidString(f.Workload) || !literalWorkload.MatchString(f.Workload)
		if unfit {
			p.note("Left out: the calls of %.80q to %.80q, since workloads cannot name it alone.", f.Workload, s.host)
		}
		return unfit
	})
	return workloadsOf(s.flows)
}
