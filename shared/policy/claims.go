package policy

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strings"
)

// CanonicalHost is the one spelling of all the hosts that a pattern takes for the same.
func CanonicalHost(host string) string { return normalHost(host) }

// PatternFor spells the pattern that covers one origin below a path of literal segments. With no
// scheme it covers both on that port. It reports false if no pattern can say exactly that.
func PatternFor(scheme, host, port string, segments ...string) (string, bool) {
	text := net.JoinHostPort(normalHost(host), normalPort(port))
	if scheme != "" {
		text = scheme + "://" + text
	}
	for _, segment := range segments {
		text += "/" + url.PathEscape(segment)
	}
	p, err := parsePattern(text)
	exact := err == nil && p.host == normalHost(host) && slices.Equal(p.segments, segments)
	return p.String(), exact && !strings.Contains(host+port+strings.Join(segments, ""), "*")
}

// Claim is what one pattern takes of an origin.
type Claim struct {
	API      *API
	Wildcard bool // it names the host by a wildcard, and so loses to any pattern that names it exactly
	segments []string
}

// Claims lists the patterns that cover any of an origin, the strongest first.
func (p *Policy) Claims(scheme, host, port string) (claims []Claim) {
	port = cmp.Or(normalPort(port), defaultPort(scheme))
	for list := range p.routes.forHost(normalHost(host)) {
		for i := range list {
			if r := &list[i]; r.serves(scheme, port) {
				claims = append(claims, Claim{r.api, strings.HasPrefix(r.host, "*"), r.segments})
			}
		}
	}
	return claims
}

// Overlaps reports whether the claim covers any path at or below these literal segments.
func (c Claim) Overlaps(segments []string) bool {
	shared := min(len(segments), len(c.segments))
	return slices.EqualFunc(c.segments[:shared], segments[:shared], glob)
}

// Path is the claim's part of its pattern after the origin. It is empty for the whole origin.
func (c Claim) Path() string { return strings.Join(c.segments, "/") }

// Depth is how many segments of a path can decide which API it belongs to.
func (p *Policy) Depth() (depth int) {
	for _, list := range p.routes {
		depth = max(depth, len(list[0].segments))
	}
	return depth
}

// Names reports whether a pattern or bypass has the host, on any port.
func (p *Policy) Names(host string) bool {
	host = normalHost(host)
	for list := range p.routes.forHost(host) {
		if len(list) > 0 {
			return true
		}
	}
	return slices.ContainsFunc(p.bypass, func(h hostPattern) bool { return h.matches(host, h.port) })
}

// Inherited returns what a new entry would start from. Only a policy that was read from a file knows its defaults.
func (p *Policy) Inherited() API {
	if p.defaults == nil {
		return Defaults()
	}
	return *p.defaults
}

// AnyDefaults reports whether the defaults of the main file, or of any team's, meet a condition.
func (p *Policy) AnyDefaults(meet func(*API) bool) bool {
	return slices.ContainsFunc(p.allDefaults, meet)
}
