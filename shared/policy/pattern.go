package policy

import (
	"cmp"
	"errors"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

// hostPattern is a host and port, or in bypass a range of addresses.
type hostPattern struct {
	host    string // lower case, no brackets; "*.example.com" is every name below example.com
	port    string // "*" is any; "" is the scheme's own in a pattern, and any in bypass
	network netip.Prefix
}

// pattern is [scheme://]host[:port][/path]. It covers its path and all below it.
type pattern struct {
	hostPattern
	scheme   string   // "" is both
	segments []string // decoded but for %2F; a * stands for any text within one segment
}

var (
	hostAndPort = regexp.MustCompile(`^(?:\[([^\]]+)\]|([^:\[\]]+))(?::(\d+|\*))?$`)
	hostName    = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)
	hostNames   = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false))
	placeholder = regexp.MustCompile(`^(\{.*\}|:\w+|<.*>)$`)
)

func parseHost(text string) (hostPattern, error) {
	m := hostAndPort.FindStringSubmatch(text)
	if m == nil {
		return hostPattern{}, errors.New("has no valid host and port; write it like api.example.com:8443, or [::1]:8443")
	}
	h := hostPattern{port: m[3]}
	if h.port != "" && h.port != "*" {
		port, err := strconv.ParseUint(h.port, 10, 16)
		if err != nil || port == 0 {
			return h, errors.New("has a port outside 1 to 65535")
		}
		h.port = strconv.FormatUint(port, 10)
	}
	if address, err := netip.ParseAddr(m[1] + m[2]); err == nil && address.Zone() == "" {
		h.host = address.Unmap().String()
		return h, nil
	}
	name, wildcard := strings.CutPrefix(m[2], "*.")
	if strings.Contains(name, "*") {
		return h, errors.New("has a * that is not the first label of a domain; write it like *.example.com")
	}
	name, err := hostNames.ToASCII(strings.TrimSuffix(name, "."))
	if err == nil {
		_, err = hostNames.ToASCII(name) // some names encode to one that is itself invalid
	}
	if err != nil || !hostName.MatchString(name) {
		return h, errors.New("has no valid host; write it like api.example.com or *.example.com, with straight quotes")
	}
	if h.host = name; wildcard {
		h.host = "*." + name
	}
	return h, nil
}

func parseBypass(text string) (hostPattern, error) {
	if network, err := netip.ParsePrefix(text); err == nil {
		return hostPattern{network: network.Masked()}, nil
	}
	if address, err := netip.ParseAddr(text); err == nil && address.Is6() {
		text = "[" + text + "]"
	}
	if strings.HasPrefix(text, ".") { // as NO_PROXY spells it
		text = "*" + text
	}
	p, err := parsePattern(text)
	if err == nil && len(p.segments) > 0 {
		err = errors.New("has a path, but a host is bypassed as a whole; give the host alone, or a range such as 10.0.0.0/8")
	}
	if p.scheme != "" {
		p.port = p.portFor(p.scheme)
	}
	return p.hostPattern, err
}

func parsePattern(text string) (p pattern, err error) {
	if scheme, rest, ok := strings.Cut(text, "://"); ok {
		p.scheme, text = strings.ToLower(scheme), rest
		if p.scheme != "http" && p.scheme != "https" {
			return p, errors.New("must start with https:// or http:// (in straight quotes), or with the host to match both")
		}
	}
	if strings.ContainsAny(text, "?#") {
		return p, errors.New("has a query or fragment, which is never matched; end the pattern at the path")
	}
	if strings.ContainsAny(text, " \t\r\n") || strings.Contains(text, "://") {
		return p, errors.New("is not one pattern; write several as a list, and a space in a path as %20")
	}
	authority, path, _ := strings.Cut(text, "/")
	if strings.Contains(authority, "@") {
		return p, errors.New("has a user name, which is never matched; remove it")
	}
	if p.hostPattern, err = parseHost(authority); err != nil {
		return p, err
	}
	if p.scheme != "" && p.port == defaultPort(p.scheme) {
		p.port = ""
	}
	p.segments, err = parseSegments(path)
	return p, err
}

func parseSegments(path string) (segments []string, err error) {
	for raw := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		segment, err := decodeSegment(raw)
		switch {
		case err != nil:
			return nil, errors.New("has a % that is not an escape; write it as %25")
		case segment == "." || segment == "..":
			return nil, errors.New("has . or .. in its path; write the path that it leads to")
		case placeholder.MatchString(raw):
			return nil, errors.New("has a placeholder in its path; write * for any one segment")
		}
		segments = append(segments, segment)
	}
	for n := len(segments); n > 0 && strings.Trim(segments[n-1], "*") == ""; n-- {
		segments = segments[:n-1]
	}
	for _, segment := range segments {
		if strings.Contains(segment, "**") {
			return nil, errors.New("has ** inside its path; write one * for each segment")
		}
	}
	return segments, nil
}

// decodeSegment keeps an escaped slash escaped, so that it stays within its segment.
func decodeSegment(raw string) (string, error) {
	segment, err := url.PathUnescape(raw)
	return strings.ReplaceAll(segment, "/", "%2F"), err
}

// Port is the URL's port, or its scheme's.
func Port(u *url.URL) string { return cmp.Or(u.Port(), defaultPort(u.Scheme)) }

func defaultPort(scheme string) string {
	if scheme == "http" {
		return "80"
	}
	return "443"
}

func (p *pattern) portFor(scheme string) string { return cmp.Or(p.port, defaultPort(scheme)) }

func (h hostPattern) String() string {
	if h.network.IsValid() {
		return h.network.String()
	}
	text := h.host
	if strings.Contains(text, ":") {
		text = "[" + text + "]"
	}
	if h.port != "" {
		text += ":" + h.port
	}
	return text
}

// String is the one spelling of all the patterns that mean the same.
func (p pattern) String() string {
	text := p.hostPattern.String()
	if p.scheme != "" {
		text = p.scheme + "://" + text
	}
	for _, segment := range p.segments {
		escaped := strings.NewReplacer("%2A", "*", "%252F", "%2F").Replace(url.PathEscape(segment))
		if strings.HasPrefix(escaped, ":") {
			escaped = "%3A" + escaped[1:]
		}
		text += "/" + escaped
	}
	return text + "/*"
}

// matches takes a host from normalHost.
func (h *hostPattern) matches(host, port string) bool {
	if h.network.IsValid() {
		// Parsing a name as an address would allocate an error.
		if strings.Trim(host, "0123456789.") != "" && !strings.Contains(host, ":") {
			return false
		}
		address, err := netip.ParseAddr(host)
		return err == nil && h.network.Contains(address)
	}
	suffix, wildcard := strings.CutPrefix(h.host, "*")
	return (host == h.host || wildcard && strings.HasSuffix(host, suffix)) && (h.port == "" || h.port == "*" || h.port == port)
}

// covers takes a path from normalPath.
func (p *pattern) covers(path string) bool {
	for _, want := range p.segments {
		var segment string
		segment, path, _ = strings.Cut(strings.TrimLeft(path, "/"), "/")
		if segment == "" || !glob(want, segment) {
			return false
		}
	}
	return true
}

// glob matches text against a pattern in which * is any run of characters.
func glob(pattern, text string) bool {
	literal, pattern, starred := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, literal)
	if !ok || !starred {
		return ok && text == ""
	}
	for {
		if literal, pattern, starred = strings.Cut(pattern, "*"); !starred {
			return strings.HasSuffix(text, literal)
		}
		if _, text, ok = strings.Cut(text, literal); !ok {
			return false
		}
	}
}
