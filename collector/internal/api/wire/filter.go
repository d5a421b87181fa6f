package wire

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/shared/call"
)

// MaxText is the longest filter value or note, in bytes.
// Limit: bytes in a note or a filter's value.
const MaxText = 2000

// CallFilter selects calls. Every condition that is set must hold. In a body an empty one is refused, since it would select every call.
type CallFilter struct {
	API       string         `json:"api,omitempty" minLength:"1"`
	Partition call.Partition `json:"partition,omitempty" minLength:"1"`
	States    []call.State   `json:"states,omitempty" doc:"Any of these."`
	Owner     string         `json:"owner,omitempty" minLength:"1"`
	Workload  string         `json:"workload,omitempty" minLength:"1"`
	Method    string         `json:"method,omitempty" minLength:"1"`
	Status    string         `json:"status,omitempty" minLength:"1" doc:"A status (503), a class (5xx), or 0 for no answer."`
	Reason    call.Reason    `json:"reason,omitempty" minLength:"1"`
	Endpoint  string         `json:"endpoint,omitempty" minLength:"1" doc:"As in a call, such as /v1/orders/{id}."`
	Label     string         `json:"label,omitempty" minLength:"1" doc:"All of these, such as team=search,version=v41. NAME= selects calls without that label."`
	Bulk      string         `json:"bulk,omitempty" minLength:"1" doc:"The id of a bulk action, or of a preview."`
	Since     time.Time      `json:"since,omitzero" required:"false" doc:"Created at or after."`
	Until     time.Time      `json:"until,omitzero" required:"false" doc:"Created before."`
	Query     string         `json:"q,omitempty" minLength:"1" doc:"A call id, a trace id, or text in the URL or, for operators, the bodies."`
	Exact     bool           `json:"exact,omitempty" doc:"q must not be part of a longer word or id."`
}

// ParseCallFilter reads the query parameters of GET /calls. Its errors are Problems.
func ParseCallFilter(v url.Values, now time.Time) (CallFilter, error) {
	f := CallFilter{
		API: v.Get("api"), Partition: call.Partition(v.Get("partition")), Owner: v.Get("owner"), Workload: v.Get("workload"),
		Method: v.Get("method"), Status: v.Get("status"),
		Reason: call.Reason(v.Get("reason")), Query: strings.TrimSpace(v.Get("q")),
	}
	f.Endpoint, f.Bulk = v.Get("endpoint"), v.Get("bulk")
	f.Label = JoinList(v["label"])
	for _, list := range v["state"] {
		for state := range strings.SplitSeq(list, ",") {
			if strings.TrimSpace(state) != "" {
				f.States = append(f.States, call.State(state))
			}
		}
	}
	var err error
	if f.Since, f.Until, err = ParsePeriod(v.Get("since"), v.Get("until"), now); err != nil {
		return f, err
	}
	if exact := strings.TrimSpace(v.Get("exact")); exact != "" {
		if f.Exact, err = strconv.ParseBool(strings.ToLower(exact)); err != nil {
			return f, Invalid("exact", "%.40q is not true or false", exact)
		}
	}
	f = f.Tidy()
	return f, f.Validate("state")
}

// Values is the inverse of ParseCallFilter.
func (f CallFilter) Values() url.Values {
	states := make([]string, len(f.States))
	for i, s := range f.States {
		states[i] = string(s)
	}
	v := url.Values{}
	for name, value := range map[string]string{
		"api": f.API, "partition": string(f.Partition), "state": strings.Join(states, ","), "owner": f.Owner, "workload": f.Workload,
		"method": f.Method, "status": f.Status, "reason": string(f.Reason),
		"endpoint": f.Endpoint, "bulk": f.Bulk, "label": f.Label,
		"since": formatTime(f.Since), "until": formatTime(f.Until), "q": f.Query,
	} {
		if value != "" {
			v.Set(name, value)
		}
	}
	if f.Exact {
		v.Set("exact", "true")
	}
	return v
}

// Validate returns a Problem for the first bad condition. A query string calls
// the states "state" and a body "states"; statesName says which to blame.
func (f CallFilter) Validate(statesName string) error {
	for _, s := range f.States {
		if !slices.Contains(call.States, s) {
			return Invalid(statesName, "%.40q is not one of %v", s, call.States)
		}
	}
	if _, _, err := f.StatusRange(); err != nil {
		return Invalid("status", "%v", err)
	}
	if _, known := explanations[f.Reason]; !known && f.Reason != "" {
		return Invalid("reason", "%.40q is not one of %v", f.Reason, Reasons())
	}
	if f.Bulk != "" && uuid.Validate(f.Bulk) != nil {
		return Invalid("bulk", "%.40q is not the id of a bulk action", f.Bulk)
	}
	for name, values := range f.Values() {
		if len(values[0]) > MaxText {
			return Invalid(name, "longer than %d bytes", MaxText)
		}
	}
	if _, err := ParseLabels(f.Label); err != nil {
		return err
	}
	if f.Exact && !utf8.ValidString(f.Query) {
		return Invalid("q", "an exact search needs UTF-8 text")
	}
	return CheckPeriod(f.Since, f.Until)
}

var statusPattern = regexp.MustCompile(`^(0|[1-9]([0-9]{2}|xx))$`)

// StatusRange gives the lowest and highest status that the filter admits.
func (f CallFilter) StatusRange() (low, high int, err error) {
	if f.Status == "" {
		return 0, 999, nil
	}
	if !statusPattern.MatchString(f.Status) {
		return 0, 0, fmt.Errorf("%.40q is not a status such as 503, a class such as 5xx, or 0", f.Status)
	}
	low, _ = strconv.Atoi(strings.ReplaceAll(f.Status, "x", "0"))
	high, _ = strconv.Atoi(strings.ReplaceAll(f.Status, "x", "9"))
	return low, high, nil
}

// AdmitsState reports whether a call in this state can match.
func (f CallFilter) AdmitsState(state call.State) bool {
	return len(f.States) == 0 || slices.Contains(f.States, state)
}
