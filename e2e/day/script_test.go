// Package day replays a scripted day through real agents, and holds every figure that Outrigger shows to the script's own.
package day

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const dayLength = 23 * time.Hour // so that all of it is within the manual's "last day"

const policyText = `
version: 1
defaults: {health: {interval: 0}}
apis:
  - name: pay
    owner: payments
    match: ["%[1]s/pay/*"]
    slo: {availability: 99.9}
    retry: {mode: fail_and_queue, backoff: {initial: 100ms}}
    breaker: {cooldown: 1h}
  - {name: crm, owner: sales, match: ["%[1]s/crm/*"], slo: {availability: 99.5}, breaker: {mode: disabled, abandoned_after: 100ms}}
  - {name: llm, owner: search, match: ["%[1]s/llm/*"], breaker: {mode: observe},
     record: {bodies: none, extract: {model: "json:model", input_tokens: "json:usage.prompt_tokens", output_tokens: "json:usage.completion_tokens"}}}
  - {name: shops, owner: sales, match: ["%[1]s/shops/*"], partition_by: ["header:Shop"], breaker: {mode: disabled}}
alerts:
  - {type: webhook, url: "%[2]s/alerts", events: [slo_breach, open_time_breach]}
`

var (
	owners     = map[string]string{"pay": "payments", "crm": "sales", "llm": "search", "shops": "sales"}
	objectives = map[string]float64{"pay": 99.9, "crm": 99.5}
)

// fate is what the script has happen to a call.
type fate string

const (
	works    fate = "works"
	notFound fate = "404"
	fails    fate = "503"
	hangs    fate = "hangs"
	cut      fate = "cut"
	refused  fate = "refused" // by the tripped breaker
	forced   fate = "forced"  // by a breaker that an admin holds open
)

// step is one call.
type step struct {
	api  string
	at   time.Duration
	fate fate
	took time.Duration
	shop string
	// doomed calls are rejected when they are retried.
	doomed bool

	team, model   string
	input, output int
}

func (s step) sent() bool      { return s.fate != refused && s.fate != forced }
func (s step) apiFailed() bool { return s.fate == fails || s.fate == hangs || s.fate == cut }

// carrier is the agent that the nth step goes through. pay has one, whose view of the order of results is the script's.
func (s step) carrier(n int) int {
	if s.api == "pay" {
		return 0
	}
	return n % 2
}

// tokens are those that the reply told of, which it does in its last event.
func (s step) tokens() (input, output int) {
	if s.fate == cut {
		return 0, 0
	}
	return s.input, s.output
}

// retried calls are pay's, which are queued, and crm's 503s, which an operator sends again.
func (s step) retried() bool {
	return s.api == "pay" && s.fate != works && s.fate != notFound || s.api == "crm" && s.fate == fails
}

// outage is one that the script's author intends. Nothing here follows Outrigger's rules to find it.
type outage struct {
	api      string
	from, to time.Duration
	cause    string
}

func hm(hours, minutes int) time.Duration {
	return time.Duration(hours)*time.Hour + time.Duration(minutes)*time.Minute
}

var outages = []outage{ // newest first
	{"crm", hm(18, 0), hm(18, 30), "caller_left"},
	{"llm", hm(14, 0), hm(14, 45), "cut_body"},
	{"pay", hm(9, 0), hm(10, 20), "status"},
	{"crm", hm(2, 0), hm(4, 0), "status"},
}

func script() (steps []step) {
	every := func(gap time.Duration, api string, write func(s *step, n int, during func(from, to time.Duration) bool)) {
		for n := 0; time.Duration(n)*gap < dayLength; n++ {
			s := step{api: api, at: time.Duration(n) * gap, fate: works, took: 40 * time.Millisecond}
			if n%5 == 0 {
				s.took = 200 * time.Millisecond
			}
			write(&s, n, func(from, to time.Duration) bool { return s.at >= from && s.at < to })
			steps = append(steps, s)
		}
	}
	every(5*time.Minute, "pay", func(s *step, n int, during func(from, to time.Duration) bool) {
		switch {
		case during(hm(9, 0), hm(9, 25)), s.at == hm(5, 0):
			s.fate = fails
		case during(hm(9, 25), hm(10, 20)):
			s.fate, s.doomed = refused, n%4 == 0
		case during(hm(20, 0), hm(21, 0)):
			s.fate = forced
		case n%37 == 36:
			s.fate = notFound
		}
	})
	every(10*time.Minute, "crm", func(s *step, _ int, during func(from, to time.Duration) bool) {
		if during(hm(2, 0), hm(4, 0)) {
			s.fate = fails
		} else if during(hm(18, 0), hm(18, 30)) {
			s.fate, s.took = hangs, 16*time.Second
		}
	})
	every(15*time.Minute, "llm", func(s *step, n int, during func(from, to time.Duration) bool) {
		s.team, s.model, s.input, s.output = []string{"search", "support", "ads"}[n%3], []string{"large", "small"}[n%2], 100+7*n, 20+n%13
		if during(hm(14, 0), hm(14, 45)) {
			s.fate = cut
		}
	})
	every(12*time.Minute, "shops", func(s *step, n int, during func(from, to time.Duration) bool) {
		s.shop = []string{"north", "south", "west"}[n%3]
		if during(hm(6, 0), hm(9, 0)) { // one account is dead, and no other is called
			s.shop, s.fate = "closed-down", fails
		}
	})
	every(4*time.Hour, "", func(*step, int, func(from, to time.Duration) bool) {}) // an unlisted host
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	return steps
}

// figures is what the script adds up to for one API, or for one outage.
type figures struct {
	calls, succeeded, apiFailures, fastFails, affected, saved int
	took                                                      []float64 // milliseconds, in order
	down                                                      time.Duration
}

func sum(api string, from, to time.Duration) (f figures) {
	count := func(n *int, when bool) {
		if when {
			*n++
		}
	}
	for _, s := range script() {
		if s.api != api || s.at < from || s.at >= to {
			continue
		}
		f.calls++
		count(&f.succeeded, s.fate == works)
		count(&f.apiFailures, s.apiFailed())
		count(&f.fastFails, !s.sent())
		count(&f.affected, s.apiFailed() || s.fate == refused)
		count(&f.saved, s.retried() && !s.doomed)
		if s.sent() {
			f.took = append(f.took, float64(s.took.Milliseconds()))
		}
	}
	slices.Sort(f.took)
	for _, o := range outages {
		if o.api == api {
			f.down += max(0, min(o.to, to)-max(o.from, from))
		}
	}
	return f
}

func (f figures) success() float64 { return 100 * float64(f.succeeded) / float64(f.calls) }

func (f figures) availability(observed time.Duration) float64 {
	return 100 - 100*f.down.Seconds()/observed.Seconds()
}

func (f figures) budgetLeft(objective float64, period time.Duration) float64 {
	return 100 - 100*f.down.Seconds()/(period.Seconds()*(100-objective)/100)
}

func (f figures) quantile(q float64) float64 { return f.took[int(math.Ceil(q*float64(len(f.took))))-1] }
