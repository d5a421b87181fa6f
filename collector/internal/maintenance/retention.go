package maintenance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	removeEvery = time.Hour
	// removeAgain spaces the tries of a removal that fails.
	removeAgain = time.Minute
)

// retainer keeps one kind of history for as long as the policy says.
type retainer struct {
	*Maintenance
	kind   model.RetentionKind
	wanted func(policy.Retention) time.Duration
	remove func(ctx context.Context, cutoff time.Time) error

	last    time.Duration // what the policy said at the last try
	due     time.Time
	failure error // of the last try
}

func (m *Maintenance) retentionDuties() (duties []duty) {
	for _, r := range []*retainer{
		{kind: "calls", wanted: func(r policy.Retention) time.Duration { return r.Calls }, remove: m.Archive.RetainCalls},
		{kind: "rollups", wanted: func(r policy.Retention) time.Duration { return r.Rollups }, remove: m.removeOldRollups},
		{kind: "events", wanted: func(r policy.Retention) time.Duration { return r.Events }, remove: m.removeOldEvents},
		{kind: "audit", wanted: func(r policy.Retention) time.Duration { return r.Audit }, remove: m.Admin.RetainAudit},
	} {
		r.Maintenance = m
		duties = append(duties, duty{name: "apply retention." + string(r.kind), every: 2 * time.Second, pass: r.pass})
	}
	return duties
}

// pass reports how the last try went, so that waiting for the next is not taken for a recovery.
func (r *retainer) pass(ctx context.Context) error {
	p, now := r.Policy.Current(), r.Now()
	if wanted := r.wanted(p.Retention); wanted != r.last || !now.Before(r.due) {
		period, err := r.period(ctx, p, now)
		if err != nil {
			return err
		}
		r.last, r.due = wanted, now.Add(removeEvery)
		if r.failure = r.remove(ctx, now.Add(-period.At(now))); r.failure != nil {
			r.due = r.Now().Add(removeAgain)
		}
	}
	return r.failure
}

// period brings the stored period up to date with the policy. It is stored so
// that neither a restart nor another collector cuts a notice short.
func (r *retainer) period(ctx context.Context, p *policy.Policy, now time.Time) (model.RetentionPeriod, error) {
	periods, err := r.Admin.RetentionPeriods(ctx)
	period, found := periods[r.kind]
	if err == nil && !found {
		period, err = r.unrecordedPeriod(ctx, p)
	}
	if err != nil || found && period.Wanted == r.wanted(p.Retention) {
		return period, err
	}
	if period = period.Change(r.wanted(p.Retention), now); period.Shortens() {
		if err := r.announce(ctx, period, now); err != nil {
			return period, err
		}
	}
	return period, r.Admin.PutRetentionPeriod(ctx, period)
}

// unrecordedPeriod takes a database that has known another policy to have had the default retention.
func (r *retainer) unrecordedPeriod(ctx context.Context, p *policy.Policy) (model.RetentionPeriod, error) {
	changes, err := r.Admin.FindAudit(ctx, model.AuditFilter{Action: model.ActionPolicyChange}, uuid.Nil, 2)
	if slices.ContainsFunc(changes, func(e model.AuditEntry) bool { return e.Target != p.Version() }) {
		p = policy.Empty()
	}
	return model.RetentionPeriod{Kind: r.kind, Wanted: r.wanted(p.Retention)}, err
}

// announce gives a change the same id on every try and every collector, so it is one entry.
func (r *retainer) announce(ctx context.Context, p model.RetentionPeriod, now time.Time) error {
	r.Log.Warn("a retention was shortened", "detail", p.Notice())
	return r.Admin.PutAudit(ctx, model.AuditEntry{
		ID: uuid.NewSHA1(uuid.Nil, fmt.Append(nil, p.Key(), p.Seq, p.Wanted)), Time: now, Actor: model.PolicyActor,
		Action: model.ActionRetentionCut, Target: p.Key(), Result: model.ResultOK, Detail: p.Notice(),
	})
}

func (m *Maintenance) removeOldEvents(ctx context.Context, cutoff time.Time) error {
	// Less than a week of the breakers' events would make the 7-day figure untrue.
	breakers := slices.MinFunc([]time.Time{cutoff, m.Now().Add(-model.OpenWindow)}, time.Time.Compare)
	return errors.Join(m.Archive.RetainHealth(ctx, cutoff), m.Admin.RetainAlerts(ctx, cutoff), m.Archive.RetainBreakerEvents(ctx, breakers))
}

func (m *Maintenance) removeOldRollups(ctx context.Context, cutoff time.Time) error {
	return errors.Join(m.Archive.RetainRollups(ctx, cutoff), m.Archive.RetainOutages(ctx, cutoff))
}
