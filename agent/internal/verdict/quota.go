package verdict

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// quota is one of an API's rate limits, as its headers tell it. Either value may be empty.
type quota struct {
	remaining, reset string
	unit             time.Duration
}

func (q quota) spent() bool {
	count := q.remaining
	if end := strings.IndexAny(count, ",;"); end >= 0 { // a list of windows, or parameters
		count = count[:end]
	}
	left, err := strconv.ParseFloat(strings.TrimSpace(count), 64)
	return err == nil && left < 1
}

var (
	// The parts of X-RateLimit-Reset, X-Rate-Limit-Remaining, x-ratelimit-reset-tokens, anthropic-ratelimit-tokens-reset and their kin.
	quotaHeader = regexp.MustCompile(`^(.*(?:rate-?limit|quota).*?)-(remaining|resets?)(?:-after|-at|-in|-time)?(?:-ms|-milliseconds|-seconds)?(-.+)?$`)
	// BigCommerce has its own words, and HubSpot gives only the length of its rolling window.
	usualNames = strings.NewReplacer("limit-requests-left", "limit-remaining", "limit-time-reset", "limit-reset", "hubspot-ratelimit-interval", "hubspot-ratelimit-reset")
	// The parameters of the IETF's RateLimit header, in its later and earlier drafts.
	quotaLeft  = regexp.MustCompile(`(?:^|[;, ])(?:r|remaining)=(\d+)`)
	quotaReset = regexp.MustCompile(`(?:^|[;, ])(?:t|reset)=([\d.]+)`)
)

func (e *exchange) quotaSpent() bool { return slices.ContainsFunc(e.quotas(), quota.spent) }

// maySayQuotaSpent spares an ordinary reply the cost of reading its quotas.
func (e *exchange) maySayQuotaSpent() bool {
	for name, values := range e.header {
		if len(values) == 0 || values[0] == "" {
			continue
		}
		if c := values[0][0]; name == "Ratelimit" || (c == '0' || c == '-') && (strings.Contains(name, "Remaining") || strings.HasSuffix(name, "-Left")) {
			return true
		}
	}
	return false
}

// quotaWait is the time until every spent quota is renewed. If throttled, one that does not say what is left counts as spent.
func (e *exchange) quotaWait(throttled bool, now time.Time) (wait time.Duration) {
	for _, q := range e.quotas() {
		if q.spent() || q.remaining == "" && throttled {
			wait = max(wait, parseWait(q.reset, q.unit, now))
		}
	}
	return wait
}

func (e *exchange) quotas() []quota {
	byName := map[string]quota{}
	for name := range e.header {
		m := quotaHeader.FindStringSubmatch(usualNames.Replace(strings.ToLower(name)))
		if m == nil {
			continue
		}
		q := byName[m[1]+m[3]]
		if m[2] == "remaining" {
			q.remaining = first(e.header, name)
			if first(e.header, strings.Replace(name, "Remaining", "Limit", 1)) == "-1" { // there is no quota
				q.remaining = "unlimited"
			}
		} else if q.reset == "" || strings.Contains(name, "-After") { // a span needs no clock
			q.reset, q.unit = first(e.header, name), unitOf(name)
		}
		byName[m[1]+m[3]] = q
	}
	all := ietfQuotas(strings.Join(e.header["Ratelimit"], ","))
	for _, q := range byName {
		q.unit = cmp.Or(q.unit, time.Second)
		all = append(all, q)
	}
	return all
}

func ietfQuotas(field string) (all []quota) {
	items := []string{field}
	if strings.Contains(field, ";") {
		items = strings.Split(field, ",")
	}
	for _, item := range items {
		if left, reset := submatch(quotaLeft, item), submatch(quotaReset, item); left != "" || reset != "" {
			all = append(all, quota{remaining: left, reset: reset, unit: time.Second})
		}
	}
	return all
}

func submatch(pattern *regexp.Regexp, text string) string {
	if m := pattern.FindStringSubmatch(text); m != nil {
		return m[1]
	}
	return ""
}
