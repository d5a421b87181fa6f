package alert

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/fault"
	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// patience keeps a restart or a failover from calling anyone.
type patience struct{ every, toFire, toClear time.Duration }

var usualPatience = patience{every: time.Second, toFire: 5 * time.Second, toClear: 10 * time.Second}

// sentinel announces faults in Outrigger itself. Every collector runs one, and it keeps all that
// it knows in memory, so it needs no store. Redis, while it answers, only spares the repeats.
type sentinel struct {
	Options
	patience patience
	outbox   *outbox
	claims   *claims
	watched  map[fault.Subject]*watched
}

// watched is a fault that holds, or did lately.
type watched struct {
	history
	since     time.Time // zero while it does not hold
	seen      time.Time
	firing    *Alert // nil unless this collector has announced it
	refreshed time.Time
}

// Guard announces faults until ctx ends. Unlike Run, it may start before ClickHouse has ever answered.
func (n *Notifier) Guard(ctx context.Context, faults func() []fault.Fault) error {
	n.guard(ctx, faults, usualPatience)
	return nil
}

func (n *Notifier) guard(ctx context.Context, faults func() []fault.Fault, patience patience) {
	s := &sentinel{
		Options: n.opts, patience: patience, claims: newClaims(n.opts.Redis), watched: map[fault.Subject]*watched{},
		outbox: &outbox{log: n.opts.Log, policy: n.opts.Policy, tries: n.tries, queues: map[string][]Alert{}},
	}
	defer s.outbox.senders.Wait()
	for loop.Sleep(ctx, patience.every) {
		s.look(ctx, faults(), time.Now())
	}
}

func (s *sentinel) look(ctx context.Context, faults []fault.Fault, now time.Time) {
	var due []fault.Subject
	for _, f := range faults {
		w := s.watched[f.Subject]
		if w == nil {
			w = &watched{}
			s.watched[f.Subject] = w
		}
		if w.seen = now; w.since.IsZero() {
			w.since = now
		}
		if now.Sub(w.since) >= s.patience.toFire {
			due = append(due, f.Subject)
		}
	}
	for subject, w := range s.watched {
		if !w.seen.Equal(now) {
			s.lapse(ctx, subject, w, now)
		}
		if w.firing != nil && !slices.Contains(due, subject) {
			due = append(due, subject) // the claim is kept until the all-clear
		}
	}
	ours := s.claims.take(ctx, due)
	for _, f := range faults {
		switch w := s.watched[f.Subject]; {
		case w.firing != nil:
			w.observe(levelFiring, now)
		case ours[f.Subject]:
			s.fire(ctx, f, w, now)
		}
	}
	s.refresh(ctx, now)
}

func (s *sentinel) fire(ctx context.Context, f fault.Fault, w *watched, now time.Time) {
	a := Alert{ID: uuid.New(), Event: f.Event, API: f.API, Owner: f.Owner, Store: f.Store, Message: f.Message, Time: now.UTC(), URL: faultLink(s.ConsoleURL, f)}
	if api := s.Policy.Current().API(f.API); api != nil {
		a.Owner = api.Owner
	}
	if w.wouldFlap(now) {
		a.Message += flapNotice
	}
	w.observe(levelFiring, now)
	w.add(model.Alert{Level: string(levelFiring), Time: now})
	w.firing, w.refreshed = &a, now
	s.post(ctx, a)
}

// lapse handles a fault that no longer holds.
func (s *sentinel) lapse(ctx context.Context, subject fault.Subject, w *watched, now time.Time) {
	w.since = time.Time{}
	switch gone := now.Sub(w.seen); {
	case w.firing == nil && gone > flapWindow:
		delete(s.watched, subject)
	case w.firing != nil && w.observe(levelClear, now) && gone >= s.patience.toClear:
		a := *w.firing
		a.ID, a.Event, a.Ends, a.Time, a.Message = uuid.New(), policy.FaultCleared, a.Event, now.UTC(), "Resolved: "+headline(a.Message)+"."
		w.add(model.Alert{Time: now})
		w.firing = nil
		s.post(ctx, a)
	}
}

func (s *sentinel) post(ctx context.Context, a Alert) {
	receivers := routeFault(s.Policy.Current(), a)
	s.Log.Info("alert", "event", a.Event, "api", a.API, "message", a.Message, "receivers", len(receivers))
	for _, receiver := range receivers {
		s.outbox.add(ctx, fingerprint(receiver), a)
	}
}

// refresh repeats to Alertmanagers what still fires.
func (s *sentinel) refresh(ctx context.Context, now time.Time) {
	for _, w := range s.watched {
		if w.firing == nil || now.Sub(w.refreshed) < refreshEvery {
			continue
		}
		w.refreshed = now
		for _, receiver := range routeFault(s.Policy.Current(), *w.firing) {
			if name := fingerprint(receiver); receiver.Type == policy.Alertmanager && !s.outbox.holds(name, w.firing.ID) {
				s.outbox.add(ctx, name, *w.firing)
			}
		}
	}
}

// holds reports whether the alert is still waiting its turn for the receiver.
func (o *outbox) holds(receiver string, id uuid.UUID) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.ContainsFunc(o.queues[receiver], func(a Alert) bool { return a.ID == id })
}
