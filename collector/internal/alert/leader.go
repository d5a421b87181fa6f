package alert

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	// A group of calls is announced groupWait after its first, and the next
	// group for that API and event no sooner than groupInterval later.
	groupWait = 5 * time.Second
	// Limit: the least time between two alerts that count an API's calls or partitions.
	groupInterval = 5 * time.Minute
)

type subject struct {
	api   string
	topic Topic
}

// leader is one term of announcing.
type leader struct {
	Options
	outbox *outbox

	mu        sync.Mutex
	histories map[subject]*history
}

func (n *Notifier) lead(ctx context.Context) {
	l := &leader{
		Options:   n.opts,
		outbox:    &outbox{log: n.opts.Log, policy: n.opts.Policy, store: n.opts.Store, tries: n.tries, queues: map[string][]Alert{}},
		histories: map[subject]*history{},
	}
	defer l.outbox.senders.Wait()
	for err := l.resume(ctx); err != nil; err = l.resume(ctx) {
		if !loop.Sleep(ctx, 2*time.Second) {
			return
		}
		l.Log.Warn("alerts wait for ClickHouse", "error", err)
	}
	var loops sync.WaitGroup
	for _, watch := range l.Watches {
		loops.Go(func() { l.every(ctx, watch.every, func() error { return l.look(ctx, watch) }) })
	}
	loops.Go(func() { l.every(ctx, 2*time.Second, func() error { return l.announceGroups(ctx) }) })
	loops.Go(func() { l.every(ctx, queryEvery, func() error { return l.announceRetention(ctx) }) })
	loops.Go(func() {
		for loop.Sleep(ctx, refreshEvery) {
			l.refreshAlertmanagers(ctx)
		}
	})
	loops.Wait()
}

// every repeats pass for the whole term. A pass queues alerts that outlive it, so it must use the term's context.
func (l *leader) every(term context.Context, d time.Duration, pass func() error) {
	_ = loop.Every(term, l.Log, "check for alerts", d, func(context.Context) error { return pass() })
}

// resume takes over from earlier leaders: what they announced, and what they had yet to deliver.
func (l *leader) resume(term context.Context) error {
	ctx, cancel := context.WithTimeout(term, storeTimeout)
	defer cancel()
	past, err := l.Store.LatestAlerts(ctx, 2*flapLimit)
	if err != nil {
		return err
	}
	owed, err := l.Store.OwedAlerts(ctx, time.Now().Add(-giveUpAfter))
	if err != nil {
		return err
	}
	for _, a := range past {
		l.history(a.API, Topic(a.Topic)).add(a)
	}
	for _, a := range owed {
		l.post(term, a)
	}
	return nil
}

func (l *leader) history(api string, topic Topic) *history {
	key := subject{api, topic}
	if l.histories[key] == nil {
		l.histories[key] = &history{}
	}
	return l.histories[key]
}

func (l *leader) look(term context.Context, watch Watch) error {
	ctx, cancel := context.WithTimeout(term, storeTimeout)
	defer cancel()
	p := l.Policy.Current()
	conditionOf, err := watch.look(ctx)
	if err != nil || conditionOf == nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, api := range p.APIs {
		c := conditionOf(api)
		h, now := l.history(api.Name, c.topic), time.Now()
		if !h.observe(c.level, now) {
			continue
		}
		if c.level == levelFiring && h.wouldFlap(now) {
			c.message += flapNotice
		}
		if err := l.announce(term, p, api, c, now); err != nil {
			return err
		}
	}
	return nil
}

func (l *leader) announceGroups(term context.Context) error {
	ctx, cancel := context.WithTimeout(term, storeTimeout)
	defer cancel()
	groups, err := l.Store.AlertGroups(ctx, groupWait, groupInterval)
	if err != nil {
		return err
	}
	p := l.Policy.Current()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, group := range groups {
		if _, known := tallies[group.Event]; !known {
			continue // a later release's
		}
		api := p.API(group.API)
		if api == nil { // it has left the policy, and its calls remember whose it was
			api = &policy.API{Name: group.API, Title: group.API}
			if api.Owner, err = l.Store.OwnerOf(ctx, group.Latest); err != nil {
				return err
			}
		}
		if err := l.announce(term, p, api, tally(api, group.Event, group.Calls), group.Through); err != nil {
			return err
		}
	}
	return nil
}

// announce stores an alert and queues it. The id follows from the one before,
// so two leaders that overlap make the same alert. The caller holds l.mu.
func (l *leader) announce(term context.Context, p *policy.Policy, api *policy.API, c condition, at time.Time) error {
	h := l.history(api.Name, c.topic)
	a := model.Alert{
		API: api.Name, Topic: string(c.topic), Seq: h.last.Seq + 1, Level: string(c.level),
		Time: at.UTC().Truncate(time.Millisecond), Event: string(c.event), Owner: api.Owner, Message: c.message,
	}
	a.ID = uuid.NewSHA1(h.last.ID, fmt.Appendf(nil, "%s %s %s %s", l.ConsoleURL, a.API, a.Topic, a.Level))
	if c.event != "" {
		a.Receivers = route(p, c.event, api.Owner)
	}
	ctx, cancel := context.WithTimeout(term, storeTimeout)
	defer cancel()
	if err := l.Store.InsertAlert(ctx, a); err != nil {
		return err
	}
	h.add(a)
	if c.event != "" {
		l.Log.Info("alert", "event", a.Event, "api", a.API, "message", a.Message, "receivers", len(a.Receivers))
	}
	l.post(term, a)
	return nil
}

func (l *leader) post(term context.Context, a model.Alert) {
	for _, receiver := range a.Receivers {
		l.outbox.add(term, receiver, l.outgoing(a))
	}
}

func (l *leader) outgoing(a model.Alert) Alert {
	event := policy.Event(a.Event)
	return Alert{ID: a.ID, Event: event, API: a.API, Owner: a.Owner, Message: a.Message, Time: a.Time.UTC(), URL: link(l.ConsoleURL, event, a.API)}
}

// refreshAlertmanagers repeats what is still firing. It goes by the receiver's
// queue, so it cannot overtake the alert that ends it.
func (l *leader) refreshAlertmanagers(term context.Context) {
	p := l.Policy.Current()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, receiver := range p.Alerts {
		name := fingerprint(receiver)
		if receiver.Type != policy.Alertmanager || l.outbox.busy(name) {
			continue
		}
		for _, h := range l.histories {
			if a := h.last; Level(a.Level) != levelClear && p.API(a.API) != nil && wants(receiver, policy.Event(a.Event), a.Owner) {
				l.outbox.add(term, name, l.outgoing(a))
			}
		}
	}
}
