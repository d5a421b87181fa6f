package retry

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// record appends facts, and settles their calls.
func (e *Engine) record(ctx context.Context, facts []store.Fact) error {
	if err := e.Store.AppendFacts(ctx, facts); err != nil {
		return err
	}
	return e.settle(ctx, idsOf(facts))
}

// settle brings the calls' states and their places in the schedule into line
// with their facts. Whoever adds a fact settles afterwards, so the last to read
// sees them all. It is safe to run at any time, on any collector.
func (e *Engine) settle(ctx context.Context, ids []uuid.UUID) error {
	var states []store.CallState
	var entries []entry
	for len(ids) > 0 {
		known, err := e.Store.Facts(ctx, ids)
		if err != nil {
			return err
		}
		p, now := e.Policy.Current(), e.now()
		var concluded conclusions
		for _, facts := range known {
			h, ok := fold(facts)
			if !ok {
				continue
			}
			concluded.void(&h, p)
			var next step
			if h.open() {
				next = decide(&h, p, now)
			}
			if next.fact != nil {
				concluded.add(&h, *next.fact, p)
				continue
			}
			states = append(states, h.callState(len(facts), next))
			entries = append(entries, h.entry(next))
		}
		if err := e.conclude(ctx, concluded); err != nil {
			return err
		}
		ids = idsOf(concluded.facts)
	}
	if err := e.Store.PutStates(ctx, states); err != nil {
		return err
	}
	e.reschedule(ctx, entries)
	return nil
}

// reschedule does not fail: the truth is stored, and the reconciler copies it to Redis later.
func (e *Engine) reschedule(ctx context.Context, entries []entry) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if err := e.schedule.put(ctx, entries); err != nil {
		e.scheduleBehind.Store(true)
	}
}

// conclusions are lapses and ends, with what follows from them.
type conclusions struct {
	facts    []store.Fact
	presumed []store.Row
	events   []Event
}

func (c *conclusions) add(h *history, fact store.Fact, p *policy.Policy) {
	c.facts = append(c.facts, fact)
	if fact.State == call.MaxedOut {
		c.events = append(c.events, Event{Kind: policy.MaxedOut, API: h.origin.API, CallID: fact.ID})
	}
	for _, claim := range h.live {
		if fact.Kind == store.FactLapse && claim.Ref == fact.Ref {
			c.presumed = append(c.presumed, h.presumedRow(claim, store.Presumed, p))
		}
	}
}

// void takes back the attempts that were presumed and never made.
func (c *conclusions) void(h *history, p *policy.Policy) {
	for _, claim := range h.voided {
		c.presumed = append(c.presumed, h.presumedRow(claim, store.Voided, p))
	}
}

func (h *history) presumedRow(claim store.Fact, evidence store.Evidence, p *policy.Policy) store.Row {
	row := store.Row{Evidence: evidence, Record: call.Record{
		Kind: call.KindRetry, ID: claim.ID, OrderID: claim.Ref, Start: claim.At, Method: h.origin.Method,
		Outcome: call.Unknown, Cause: call.CauseAgentLost, Error: "the agent did not report this attempt in time",
	}}
	h.attribute(&row, claim, p)
	return row
}

func (e *Engine) conclude(ctx context.Context, c conclusions) error {
	if err := e.Store.InsertRows(ctx, c.presumed); err != nil {
		return err
	}
	if err := e.Store.AppendFacts(ctx, c.facts); err != nil {
		return err
	}
	for _, event := range c.events {
		e.emit(event)
	}
	e.metrics.countEnds(ctx, c.facts)
	return nil
}

// attribute fills in what a retry's row takes from its claim rather than from the agent.
func (h *history) attribute(row *store.Row, claim store.Fact, p *policy.Policy) {
	row.API, row.Workload, row.Attempt = h.origin.API, h.origin.Workload, claim.Attempt
	for _, request := range h.requests {
		if request.Round == claim.Round && !claim.Automatic {
			row.RequestID = request.Ref
			break
		}
	}
	if api := p.API(row.API); api != nil {
		row.Owner = api.Owner
	}
}

func (h *history) callState(facts int, next step) store.CallState {
	state, reason := h.state()
	if h.open() {
		reason = next.reason
	}
	return store.CallState{
		Key: h.origin.Key, Facts: uint32(facts), API: h.origin.API, State: state, Reason: reason,
		RetryCount: h.retries, Outcome: h.last.Outcome, Status: h.last.Status, LastOrderID: h.last.Ref,
		OwedSince: h.owedSince(), DueAt: next.due, UpdatedAt: h.updatedAt,
	}
}

func (h *history) entry(next step) entry {
	e := entry{queue: h.queue(), id: h.origin.ID, due: next.due, ended: !h.open()}
	if next.send && h.pending && urgent(h.request) {
		e.due = time.UnixMilli(0)
	}
	return e
}

func urgent(request *store.Fact) bool { return request.Until.Unix() <= 0 }

func idsOf(facts []store.Fact) []uuid.UUID {
	ids := make([]uuid.UUID, len(facts))
	for i := range facts {
		ids[i] = facts[i].ID
	}
	return ids
}
