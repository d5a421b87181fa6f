package policy

import (
	"cmp"
	"net/url"
	"slices"
)

// Covers reports whether one of the API's own patterns matches an absolute URL,
// whichever workloads it applies to.
func (a *API) Covers(u *url.URL) bool {
	host, port := normalHost(u.Hostname()), cmp.Or(normalPort(u.Port()), defaultPort(u.Scheme))
	return slices.ContainsFunc(a.Match, func(text string) bool {
		p, err := parsePattern(text)
		return err == nil && p.serves(u.Scheme, port) && p.matches(host, port) && p.covers(normalPath(u))
	})
}
