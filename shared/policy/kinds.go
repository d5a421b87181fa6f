package policy

import (
	"errors"
	"net/http"
	"net/mail"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// kinds check the strings of each "is" tag, and return their one clean spelling.
var kinds = map[string]func(string) (string, error){
	"name":       shaped(`^[a-z0-9][a-z0-9.-]{0,127}$`, "is not a name; use up to 128 lower-case letters, digits, dots and dashes"),
	"variable":   shaped(`^[A-Za-z_]\w*$`, "is not the name of a variable; give the name alone, such as CRM_SECRET"),
	"include":    includePattern,
	"workload":   shaped(`^[^\s,*"“”‘’]+$`, "is not a workload; name one, such as shop/checkout"),
	"workloads":  shaped(`^[^\s,"“”‘’]+$`, `is not a workload; write a list such as [shop/checkout, "billing/*"]`),
	"field":      shaped(`^[^,;“”‘’]+$`, "is not one name; write a list such as [ssn, card_number], with straight quotes or none"),
	"code":       shaped(`^[^\s,:#]+$`, "is not one error code; write a list such as [Throttling, SlowDown], without namespaces"),
	"path":       shaped(`^[/*][^\s?#]*$`, `is not a path; write it like /v1/orders or "*/graphql", with no query`),
	"probe_path": shaped(`^/[^\s#*]*$`, "is not a path; write it like /ping, and give a whole URL as health.url"),
	"header":     headerName,
	"method":     method,
	"selector":   selector,
	"reply":      replySelector,
	"endpoint":   endpointName,
	"proxy":      proxyURL,
	"probe":      probeURL,
	"sha256": func(text string) (string, error) {
		return checksum(strings.TrimPrefix(strings.ToLower(text), "sha256:"))
	},
	"email": func(text string) (string, error) {
		if _, err := mail.ParseAddress(text); err != nil {
			return "", errors.New("is not one email address; write it like ops@example.com, and several as a list")
		}
		return text, nil
	},
	"pattern": func(text string) (string, error) {
		p, err := parsePattern(text)
		return p.String(), err
	},
	"host": func(text string) (string, error) {
		h, err := parseBypass(text)
		return h.String(), err
	},
}

var (
	checksum    = shaped(`^[0-9a-f]{64}$`, "is not a SHA-256 checksum; give the 64 hex digits that sha256sum prints")
	headerToken = shaped("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$", "is not a header name; give the name alone, such as Idempotency-Key")
)

func shaped(expression, complaint string) func(string) (string, error) {
	shape := regexp.MustCompile(expression)
	return func(text string) (string, error) {
		if !shape.MatchString(text) {
			return "", errors.New(complaint)
		}
		return text, nil
	}
}

func headerName(text string) (string, error) {
	return headerToken(http.CanonicalHeaderKey(text))
}

// methods is closed so that a typo cannot silently turn retries off.
var methods = strings.Fields("get head post put patch delete options query merge propfind proppatch mkcol copy move lock unlock report search purge")

func method(text string) (string, error) {
	if !slices.Contains(methods, strings.ToLower(text)) {
		return "", errors.New("is not an HTTP method; write a list such as [POST, PUT, PATCH, DELETE]")
	}
	return strings.ToUpper(text), nil
}

func proxyURL(text string) (string, error) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, ok := absoluteURL(text, "http", "https")
	if !ok || strings.Trim(u.Path, "/") != "" {
		return "", errors.New("is not a proxy's address; write it like http://proxy.example.com:3128")
	}
	u.Path = ""
	return u.String(), nil
}

func probeURL(text string) (string, error) {
	if _, err := url.ParseRequestURI(text); err == nil && strings.HasPrefix(text, "/") {
		return text, nil
	}
	u, ok := absoluteURL(text, "http", "https")
	if !ok || strings.Contains(u.Host, "*") {
		return "", errors.New("is not a URL; write it like https://crm.example.com/health, or /health")
	}
	return u.String(), nil
}

func absoluteURL(text string, schemes ...string) (*url.URL, bool) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || !slices.Contains(schemes, u.Scheme) {
		return nil, false
	}
	u.Host = strings.TrimSuffix(strings.ToLower(u.Host), ":"+defaultPort(u.Scheme))
	return u, true
}
