package identity

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/outrigger-io/outrigger/shared/policy"
)

// role is what a header says about a write.
type role uint8

const (
	roleUnknown    role = iota // it may be any of these
	roleNone                   // says nothing of the write, and may differ from one try to the next
	roleSignature              // made anew for each try, though it is a secret
	roleCredential             // who is calling
	roleSelector               // on whose behalf, or which action
	roleKey                    // names the operation, and so tells it from an identical one
	roleInvocation             // names one run of an SDK's retry loop
)

// The first pattern that matches a lower-case name gives its role.
var roles = []struct {
	pattern *regexp.Regexp
	role    role
}{
	{regexp.MustCompile(`idempoten|^(paypal-request-id|repeatability-request-id|webhook-id|svix-id|ce-id|x-github-delivery)$`), roleKey},
	{regexp.MustCompile(`^amz-sdk-invocation-id$`), roleInvocation},
	{regexp.MustCompile(`signature|sign$|hmac|nonce|[cx]srf|^(dpop|x-amz-security-token)$`), roleSignature},
	{regexp.MustCompile(`(key|token|secret|password|assertion|jwt)$`), roleCredential},
	{regexp.MustCompile(`^(accept.*|content-(length|type|md5|digest)|digest|referer|cache-control|pragma|expect|te|via|(x-)?forwarded.*|priority|` +
		`if-.*|sec-.*|baggage|(x-)?b3.*|newrelic|amz-sdk-request|x-(stainless|datadog|newrelic|envoy|honeycomb|instana|dynatrace|ot)-.*|x-goog-api-client)$|` +
		`trace|span|retr(y|ie)|attempt|timestamp|timeout|deadline|(request|req|call|transaction|txn)-?(uu)?id|correlation|checksum|sha-?\d|user-agent|telemetry|` +
		`(^|-)(try|count|time|ts|date|sent|start|seq|sequence|debug|version|ip)($|-)`), roleNone},
	{regexp.MustCompile(`auth|token|key|secret|passw|credential|session|login|cookie`), roleCredential},
	{regexp.MustCompile(`account|tenant|org|shop|store|project|workspace|namespace|team|customer|client|merchant|company|business|site|realm|` +
		`subscription|user|behalf|impersonat|sudo|app(lication)?-?id|environment|region|database|partner|seller|context|profile|scope|` +
		`target|action|operation|method|-arg$|source|destination|range|topic|event|queue|channel|recipient|path`), roleSelector},
}

// knownRoles spares the patterns: an application uses few header names.
var knownRoles, _ = lru.New[string, role](512) // fails only for a size below 1

func roleOf(name string) role {
	found, ok := knownRoles.Peek(name)
	if ok {
		return found
	}
	lower := strings.ToLower(name)
	for _, r := range roles {
		if r.pattern.MatchString(lower) {
			found = r.role
			break
		}
	}
	knownRoles.Add(strings.Clone(name), found)
	return found
}

// traits are what a request's header says of it.
type traits struct {
	account         string // its credentials and selectors, in a fixed order
	unknown         string // the headers that may be either
	hasCredential   bool
	key, invocation string
	repeat          bool
}

func readHeader(api *policy.API, header http.Header) traits {
	t := traits{repeat: MarkedAsRetry(header)}
	var account, unknown, keys []string
	for name, values := range header {
		named := func(other string) bool { return strings.EqualFold(name, other) }
		role := roleOf(name)
		switch {
		case len(values) == 0 || values[0] == "":
			continue
		case named(api.Retry.Idempotency.Header):
			role = roleKey
		case slices.ContainsFunc(api.Retry.RefreshHeaders, named):
			t.hasCredential = true
			continue // it is expected to change, and the policy vouches for a single account, or tells them apart
		case name == "Cookie" && strings.HasPrefix(header.Get("Authorization"), "Bearer "):
			continue // the token says who is calling
		case (role == roleNone || role == roleUnknown) && slices.ContainsFunc(api.Record.Redact, named):
			role = roleCredential
		}
		switch role {
		case roleCredential, roleSelector:
			if value := lasting(name, strings.Join(values, "; ")); value != "" {
				account = append(account, name+":"+value)
				t.hasCredential = t.hasCredential || role == roleCredential
			}
		case roleKey:
			keys = append(keys, name+":"+values[0])
		case roleInvocation:
			t.invocation = max(t.invocation, values[0])
		case roleUnknown:
			unknown = append(unknown, name+":"+strings.Join(values, "; "))
		case roleNone, roleSignature:
		}
	}
	t.account, t.unknown, t.key = inOrder(account), inOrder(unknown), inOrder(keys)
	return t
}

func inOrder(parts []string) string {
	slices.Sort(parts)
	return strings.Join(parts, "\n")
}

var (
	// signed matches the schemes whose value is made anew for each request, and signer the parts that name the account.
	signed = regexp.MustCompile(`^(?i:AWS4-\S+|GOOG4-\S+|OAuth|Digest|Hawk|Signature|SharedKey(Lite)?) `)
	signer = regexp.MustCompile(`(?i)Credential=[^/,]+|\b(oauth_consumer_key|oauth_token|realm|username|id|keyId)="[^"]*"|^SharedKey\S* [^:]+`)
	// routingCookie matches what load balancers and bot filters set on any reply, a failure included.
	routingCookie = regexp.MustCompile(`(^|;\s*)(_+cf\w*|AWS[AE]LB\w*|ARRAffinity\w*|GCLB|BIGipServer[^=]*|ak_bmsc|bm_\w+|_abck|` +
		`(incap_ses|visid_incap|nlbi|NSC)_[^=]*|TS01\w+|datadome|_px\w*|SERVERID|route|INGRESSCOOKIE|ApplicationGatewayAffinity\w*)=[^;]*`)
)

// lasting is the part of a header's value that stays the same for one account.
func lasting(name, value string) string {
	switch {
	case name == "Cookie":
		return strings.TrimLeft(routingCookie.ReplaceAllString(value, ""), "; ")
	case name == "Authorization" && !strings.HasPrefix(value, "B") && signed.MatchString(value): // neither Bearer nor Basic
		if parts := signer.FindAllString(value, -1); parts != nil {
			slices.Sort(parts)
			return strings.Join(parts, ",")
		}
	}
	return value
}

// MarkedAsRetry reports whether an SDK says that it has tried this request before.
func MarkedAsRetry(header http.Header) bool {
	for _, name := range [...]string{"X-Stainless-Retry-Count", "Retry-Attempt", "X-Retry-Count", "X-Retry-Attempt"} {
		if values := header[name]; len(values) > 0 && leadingNumber(values[0]) > 0 {
			return true
		}
	}
	if values := header["Amz-Sdk-Request"]; len(values) > 0 {
		_, attempt, _ := strings.Cut(values[0], "attempt=")
		return leadingNumber(attempt) > 1
	}
	return false
}

func leadingNumber(text string) int {
	text, _, _ = strings.Cut(text, ";")
	n, _ := strconv.Atoi(strings.TrimSpace(text)) // what is no number marks nothing
	return n
}

// NamesOperation reports whether a header is one by which an API may know a repeat of a write.
func NamesOperation(api *policy.API, name string) bool {
	return strings.EqualFold(name, api.Retry.Idempotency.Header) || roleOf(name) == roleKey || roleOf(name) == roleInvocation
}
