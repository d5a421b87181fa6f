package maintenance

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/outage"
	"github.com/outrigger-io/outrigger/collector/internal/store/archive"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// catchUpFor bounds a pass that has much history to work through.
const catchUpFor = 10 * time.Second

// catchingUp repeats a step while it says that there is more.
func catchingUp(step func(context.Context) (more bool, _ error)) func(context.Context) error {
	return func(ctx context.Context) error {
		for began := time.Now(); ; {
			if more, err := step(ctx); err != nil || !more || time.Since(began) > catchUpFor {
				return err
			}
		}
	}
}

// tracing is one look at the hours in which changed minutes can have changed an outage. It reads an hour more
// on either side. An outage that runs on beyond them is followed by a later look, so none costs more for being long.
type tracing struct {
	policy     *policy.Policy
	from, to   model.Milli // the hours to store
	now        model.Milli
	stored     map[string]archive.OutageHours
	shifts     map[string][]model.Shift
	accounts   map[string]int
	changed    []archive.TracedHour
	comeBackAt []time.Time
}

func (m *Maintenance) traceOutages(ctx context.Context) (last archive.Counted, _ error) {
	err := catchingUp(func(ctx context.Context) (_ bool, err error) {
		last, err = TraceOutages(ctx, m.Archive, m.Policy.Current())
		return last.Behind, err
	})(ctx)
	return last, err
}

// TraceOutages brings the outages round the oldest changed minutes up to date.
func TraceOutages(ctx context.Context, a *archive.Archive, p *policy.Policy) (archive.Counted, error) {
	stale, err := a.RefreshSigns(ctx)
	if err != nil || stale.Empty() {
		return stale.Counted, err
	}
	t := tracing{
		policy: p, now: model.Milli(stale.Now.UnixMilli()),
		from: max(outage.HourOf(stale.First()), 2*outage.Hour) - outage.Hour, to: outage.HourOf(stale.Last()) + 2*outage.Hour,
	}
	from, to := (t.from - outage.Hour).Time(), (t.to + outage.Hour).Time()
	if t.stored, err = a.StoredOutages(ctx, from.Add(-time.Hour), t.to.Time()); err != nil {
		return stale.Counted, err
	}
	if t.shifts, err = a.Shifts(ctx, from, to); err != nil {
		return stale.Counted, err
	}
	if t.accounts, err = a.RecentAccounts(ctx, from, to); err != nil {
		return stale.Counted, err
	}
	left := map[string]bool{}
	for api := range t.stored {
		left[api] = true
	}
	for api, shifts := range t.shifts {
		if slices.ContainsFunc(shifts, func(shift model.Shift) bool { return shift.To == model.Unhealthy }) {
			left[api] = true
		}
	}
	err = a.EachAPIsSigns(ctx, from, to, slices.Collect(maps.Keys(left)), func(api, owner string, signs []model.Sign) {
		delete(left, api)
		t.trace(api, owner, signs)
	})
	if err != nil {
		return stale.Counted, err
	}
	for api := range left {
		t.trace(api, "", nil)
	}
	if err := a.PutOutages(ctx, stale.Now, t.changed); err != nil {
		return stale.Counted, err
	}
	stale.Behind = stale.Behind || len(t.comeBackAt) > 0 && t.to <= t.now
	return stale.Counted, a.Traced(ctx, stale, t.comeBackAt)
}

func (t *tracing) trace(api, owner string, signs []model.Sign) {
	stored, listed := t.stored[api], t.policy.API(api)
	e := outage.Evidence{
		From: t.from - outage.Hour, Until: min(t.now, t.to+outage.Hour), Began: runningOn(stored[t.from-2*outage.Hour]),
		Signs: signs, Shifts: t.shifts[api], Accounts: t.accounts[api],
	}
	if listed == nil { // nothing will check it again, so its last verdict must not stand for ever
		e.Shifts = slices.DeleteFunc(e.Shifts, func(shift model.Shift) bool { return shift.To == model.Unhealthy && shift.At.Before(e.From.Time()) })
	} else if owner == "" {
		owner = listed.Owner
	}
	parts := outage.Trace(e)
	for hour := t.from; hour < t.to; hour += outage.Hour {
		if !slices.Equal(parts[hour], stored[hour]) {
			t.changed = append(t.changed, archive.TracedHour{API: api, Owner: owner, Hour: hour, Parts: parts[hour]})
		}
		if slices.ContainsFunc(parts[hour], func(p model.OutagePart) bool { return p.Ending == model.Held }) {
			t.comeBackAt = append(t.comeBackAt, (hour + outage.Hour).Time())
		}
	}
	if last := t.to - outage.Hour; runningOn(parts[last]) != runningOn(stored[last]) {
		t.comeBackAt = append(t.comeBackAt, t.to.Time())
	}
}

// runningOn is the start of the outage that goes on into the next hour, or 0.
func runningOn(parts []model.OutagePart) model.Milli {
	if n := len(parts); n > 0 && parts[n-1].Ending == model.Continued {
		return parts[n-1].Began
	}
	return 0
}
