package outage

import (
	"cmp"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

// stretch is an outage while it is being traced.
type stretch struct {
	began, from, through model.Milli // from is where the evidence begins
	lastFailure          model.Milli
	rallied              model.Milli // an answer that ended its latest second
	cause                call.Cause  // of an hour that has no failure
	hours                map[model.Milli]*tally
}

type answer struct {
	cause  call.Cause
	status uint16
}

// tally is an hour's toll, whose cause is that of the most failures.
type tally struct {
	model.Toll
	failures map[answer]uint64
}

// add takes a sign that the outage goes on.
func (o *stretch) add(s model.Sign) {
	o.count(s)
	o.through, o.rallied = max(o.through, s.BadUntil), 0
	if s.Failures > 0 {
		o.lastFailure = s.LastBad
	}
	if s.FirstUp > s.LastBad {
		o.rallied = s.FirstUp
	} else if s.LastUp > s.LastBad {
		o.rallied = s.LastUp
	}
}

func (o *stretch) count(s model.Sign) {
	if o.hours == nil {
		o.hours = map[model.Milli]*tally{}
	}
	hour := first(s) / Hour * Hour
	t := o.hours[hour]
	if t == nil {
		t = &tally{failures: map[answer]uint64{}}
		o.hours[hour] = t
	}
	t.Failures, t.Affected, t.Saved = t.Failures+s.Failures, t.Affected+s.Affected, t.Saved+s.Saved
	this := answer{s.Cause, s.Status}
	if t.failures[this] += s.Failures; t.failures[this] > t.failures[answer{t.Cause, t.Status}] {
		t.Cause, t.Status = s.Cause, s.Status
	}
}

// cut adds a part for each hour that the outage touches. Only the first is sure
// to name a cause, so that a part is the same from wherever it is traced.
func (o *stretch) cut(parts map[model.Milli][]model.OutagePart, ending model.Ending, lapses model.Milli) {
	for hour := o.from / Hour * Hour; hour <= o.through; hour += Hour {
		part := model.OutagePart{Began: o.began, Through: o.through, Ending: ending, Lapses: lapses}
		if o.through >= hour+Hour {
			part.Through, part.Ending, part.Lapses = hour+Hour, model.Continued, 0
		}
		if t := o.hours[hour]; t != nil {
			part.Toll = t.Toll
		}
		if o.began >= hour {
			part.Cause = cmp.Or(part.Cause, o.cause)
		}
		parts[hour] = append(parts[hour], part)
	}
}
