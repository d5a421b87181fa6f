package policy

import (
	"fmt"
	"slices"
	"strings"
)

// stake is one pattern of one file's API.
type stake struct {
	pattern
	api *API
	key string
}

func (r *reader) stakes() []stake {
	if r.staked == nil {
		for i := range r.file.APIs {
			for j, text := range r.file.APIs[i].Match {
				p, _ := parsePattern(text)
				r.staked = append(r.staked, stake{p, &r.file.APIs[i], fmt.Sprintf("apis[%d].match[%d]", i, j)})
			}
		}
	}
	return r.staked
}

func (r *reader) place(key string) string {
	return fmt.Sprintf("%s:%d", r.name, r.problem(key, "").Line)
}

// clashes lists what this file claims that another has. Within a file the most specific pattern
// wins, and between files that would be a way to take traffic. No pattern is quoted: a path may be a secret.
func (r *reader) clashes(other *reader) (problems Problems) {
	for i := range r.file.APIs {
		name := r.file.APIs[i].Name
		if j := slices.IndexFunc(other.file.APIs, func(api API) bool { return api.Name == name }); j >= 0 {
			problems = append(problems, r.problem(fmt.Sprintf("apis[%d].name", i), "%q is already the name of the API at %s; rename one", name, other.place(fmt.Sprintf("apis[%d]", j))))
		}
	}
	for _, own := range r.stakes() {
		for _, theirs := range other.stakes() {
			if why := own.clash(&theirs); why != "" {
				problems = append(problems, r.problem(own.key, why, theirs.api.Name, other.place(theirs.key)))
				break
			}
		}
	}
	return problems
}

// clash returns a format for the other's name and place, or "".
func (s *stake) clash(other *stake) string {
	if !sharesHost(s.host, other.host) {
		return ""
	}
	secure := s.sharesPort(&other.pattern, "https")
	switch {
	case !secure && !s.sharesPort(&other.pattern, "http") || !overlapping(s.api.Workloads, other.api.Workloads):
		return ""
	case sharesPath(s.segments, other.segments):
		return "matches URLs that %q at %s also matches; narrow one, or give them separate workloads"
	case secure && s.api.Inspect != other.api.Inspect:
		return "%q at %s shares this host, whose HTTPS is opened or not as a whole; give both the same inspect"
	}
	return ""
}

func sharesHost(a, b string) bool {
	below := func(host, wildcard string) bool { return wildcard[0] == '*' && strings.HasSuffix(host, wildcard[1:]) }
	return a == b || below(a, b) || below(b, a)
}

func (p *pattern) sharesPort(other *pattern, scheme string) bool {
	port := p.portFor(scheme)
	if port == "*" {
		port = other.portFor(scheme)
	}
	return p.serves(scheme, port) && other.serves(scheme, port)
}

func sharesPath(a, b []string) bool {
	n := min(len(a), len(b))
	return slices.EqualFunc(a[:n], b[:n], globsMeet)
}

func overlapping(a, b []string) bool {
	return slices.ContainsFunc(a, func(x string) bool { return slices.ContainsFunc(b, func(y string) bool { return globsMeet(x, y) }) })
}

// globsMeet reports whether some text matches both. If each has a *, only their two ends can disagree.
func globsMeet(a, b string) bool {
	if !strings.Contains(a, "*") || !strings.Contains(b, "*") {
		return glob(a, b) || glob(b, a)
	}
	headA, tailA := a[:strings.Index(a, "*")], a[strings.LastIndex(a, "*")+1:]
	headB, tailB := b[:strings.Index(b, "*")], b[strings.LastIndex(b, "*")+1:]
	return (strings.HasPrefix(headA, headB) || strings.HasPrefix(headB, headA)) && (strings.HasSuffix(tailA, tailB) || strings.HasSuffix(tailB, tailA))
}
