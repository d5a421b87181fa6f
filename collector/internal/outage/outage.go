// Package outage decides when an API was down. It is the one definition behind availability,
// incidents and budgets, and does no I/O. docs/analytics.md outlines the rules.
//
// An outage begins with a run of failures that no answer interrupts, and ends with the next
// answer. What happens between, be it refusals or nothing at all, is part of it. Only a
// silence too long to vouch for ends it sooner, at the last sign of it.
package outage

import (
	"slices"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

const (
	second model.Milli = 1000
	// Hour is the length of a part. It is also the furthest back that new evidence can change anything.
	Hour = 3600 * second

	// leastFailures within an hour, with no answer between, make an outage.
	leastFailures = 3
	// enoughAccounts among them show that it is the API's, however many it has.
	enoughAccounts = 5
	// leastPatience is the silence that any outage outlasts. Default probes take three minutes to notice.
	leastPatience = 300 * second
)

// Evidence is what is known of one API from From until Until.
type Evidence struct {
	From, Until model.Milli
	Began       model.Milli   // the start of an outage that was under way at From
	Signs       []model.Sign  // in order
	Shifts      []model.Shift // in order; those before From only set the scene
	Accounts    int           // how many partitions have been called of late
}

// Trace returns the parts of the API's outages, by the hour that they lie in.
func Trace(e Evidence) map[model.Milli][]model.OutagePart {
	t := tracer{accounts: min(enoughAccounts, e.Accounts/2+1), parts: map[model.Milli][]model.OutagePart{}}
	shifts := e.Shifts
	for ; len(shifts) > 0 && at(shifts[0]) < e.From; shifts = shifts[1:] {
		t.note(shifts[0].To)
	}
	if e.Began != 0 {
		t.open = &stretch{began: e.Began, from: e.From, through: e.From}
	}
	for _, sign := range e.Signs {
		for ; len(shifts) > 0 && at(shifts[0]) < first(sign); shifts = shifts[1:] {
			t.shift(shifts[0])
		}
		t.see(sign)
	}
	for _, shift := range shifts {
		t.shift(shift)
	}
	t.finish(e.Until)
	return t.parts
}

type tracer struct {
	accounts           int // that must fail
	tripped, unhealthy bool
	suspect            []model.Sign // since the last answer, while they are too few
	open               *stretch
	parts              map[model.Milli][]model.OutagePart
}

func (t *tracer) see(s model.Sign) {
	t.advance(first(s))
	if s.FirstUp != 0 && !s.Down {
		counted := t.open != nil
		if counted {
			t.open.count(s)
			t.recover(s.FirstUp)
		}
		// An outage may begin in the last moments of a good second.
		if t.suspect = t.suspect[:0]; !counted && s.Failures > 0 && s.LastBad > s.LastUp {
			s.Failures = 1
			t.suspect = append(t.suspect, s)
		}
		return
	}
	if t.open != nil {
		t.open.add(s)
		return
	}
	if t.tripped || s.Failures > 0 || len(t.suspect) > 0 {
		t.suspect = append(t.suspect, s)
	}
	if s.Failures > 0 && t.convincing() || t.tripped {
		t.begin(s.FirstBad, call.CauseBreakerOpen)
	} else if s.LastUp > s.LastBad {
		t.suspect = t.suspect[:0]
	}
}

func (t *tracer) shift(shift model.Shift) {
	now, wasUnhealthy := at(shift), t.unhealthy
	t.advance(now)
	t.note(shift.To)
	switch {
	case t.open == nil && (shift.To == model.Unhealthy || shift.To == model.Tripped && len(t.suspect) > 0):
		t.begin(now, model.CauseHealthCheck)
	case shift.To == model.TrialPassed:
		t.recover(now)
	case t.open == nil:
	case shift.To == model.ForcedOpen && !t.unhealthy: // from here on, it is not the API that keeps calls away
		t.recover(now)
	case wasUnhealthy && shift.To == model.Healthy && now-t.open.lastFailure > 60*second:
		t.recover(now)
	case wasUnhealthy:
		t.open.through = max(t.open.through, now)
	}
}

func (t *tracer) note(to model.Stance) {
	switch to {
	case model.Unhealthy, model.Healthy, model.Unchecked:
		t.unhealthy = to == model.Unhealthy
	default:
		t.tripped = to == model.Tripped
	}
}

// advance lets time pass with no news.
func (t *tracer) advance(now model.Milli) {
	for len(t.suspect) > 0 && (now-t.suspect[0].FirstBad > Hour || t.suspect[0].Failures == 0) {
		t.suspect = t.suspect[1:]
	}
	switch {
	case t.open == nil:
	case t.open.rallied != 0 && now-t.open.rallied > 2*second:
		t.recover(t.open.rallied)
	case !t.unhealthy && now > t.lapses():
		t.close(model.Over, 0)
	}
}

// lapses is when a silence ends the open outage: once it is longer than the outage itself, within bounds.
func (t *tracer) lapses() model.Milli {
	if t.tripped {
		return t.open.through + Hour
	}
	return t.open.through + min(max(t.open.through-t.open.began, leastPatience), Hour)
}

func (t *tracer) convincing() bool {
	var failures uint64
	var accounts []uint32
	for _, s := range t.suspect {
		failures += s.Failures
		for _, account := range s.Accounts {
			if !slices.Contains(accounts, account) {
				accounts = append(accounts, account)
			}
		}
	}
	return failures >= leastFailures && (len(accounts) >= t.accounts || slices.Contains(accounts, 0))
}

// begin opens an outage with the suspect signs or, if there are none, now. The cause stands until a failure gives one.
func (t *tracer) begin(now model.Milli, cause call.Cause) {
	signs := t.suspect
	// One account that had been failing by itself does not date the API's outage.
	if t.accounts > 1 && len(signs) > 0 && len(signs[0].Accounts) == 1 && signs[0].Accounts[0] != 0 {
		other := func(account uint32) bool { return account != signs[0].Accounts[0] }
		i := slices.IndexFunc(signs, func(s model.Sign) bool { return slices.ContainsFunc(s.Accounts, other) })
		if i < 0 {
			i = len(signs) - 1
		}
		signs = signs[i:]
	}
	began := now
	if len(signs) > 0 {
		began = min(now, signs[0].FirstBad)
	}
	t.open, t.suspect = &stretch{began: began, from: began, through: now, cause: cause}, nil
	for _, s := range signs {
		t.open.add(s)
	}
}

// recover ends any outage with a sign of life. A stumble of under a second is none.
func (t *tracer) recover(now model.Milli) {
	if t.suspect = nil; t.open == nil {
		return
	}
	if t.open.rallied != 0 {
		now = min(now, t.open.rallied)
	}
	if t.open.through = max(now, t.open.from); now-t.open.began >= second {
		t.close(model.Over, 0)
	}
	t.open = nil
}

func (t *tracer) finish(until model.Milli) {
	switch t.advance(until); {
	case t.open == nil:
	case t.open.rallied != 0:
		t.recover(t.open.rallied)
	case t.unhealthy:
		t.open.through = max(t.open.through, until)
		t.close(model.Held, 0)
	default:
		t.close(model.Over, t.lapses())
	}
}

func (t *tracer) close(ending model.Ending, lapses model.Milli) {
	t.open.cut(t.parts, ending, lapses)
	t.open = nil
}

func at(shift model.Shift) model.Milli { return model.Milli(shift.At.UnixMilli()) }

func first(s model.Sign) model.Milli {
	if s.FirstUp == 0 || s.FirstBad == 0 {
		return max(s.FirstUp, s.FirstBad)
	}
	return min(s.FirstUp, s.FirstBad)
}

// HourOf is the start of the hour that holds t.
func HourOf(t time.Time) model.Milli { return model.Milli(t.UnixMilli()) / Hour * Hour }
