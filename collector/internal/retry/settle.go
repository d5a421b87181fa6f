package retry

import (
	"context"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/collector/internal/retry/schedule"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Record appends facts, and settles their calls and any others that are named.
func (e *Engine) Record(ctx context.Context, facts []model.Fact, others ...uuid.UUID) error {
	if err := e.append(ctx, facts); err != nil {
		return err
	}
	return e.Settle(ctx, append(model.CallIDs(facts), others...))
}

func (e *Engine) append(ctx context.Context, facts []model.Fact) error {
	if err := e.Ledger.AppendFacts(ctx, facts); err != nil {
		return err
	}
	for _, fact := range facts {
		if end, ok := fact.(model.End); ok {
			e.ends.Add(ctx, 1, metric.WithAttributes(attribute.String("state", string(end.State)), attribute.String("reason", string(end.Reason))))
		}
		if event, ok := eventOf(fact); ok {
			e.Announce(event)
		}
	}
	return nil
}

// Settle brings the calls' states and their places in the schedule into line
// with their facts. Whoever adds a fact settles afterwards, so the last to read
// sees them all. It is safe to run at any time, on any collector.
func (e *Engine) Settle(ctx context.Context, ids []uuid.UUID) error {
	var states []model.CallState
	var entries []schedule.Entry
	var chains chainChanges
	for len(ids) > 0 {
		known, err := e.Ledger.Facts(ctx, ids)
		if err != nil {
			return err
		}
		p, now := e.Policy.Current(), e.Now()
		var concluded conclusions
		decisions := make([]decision, 0, len(known))
		for _, facts := range known {
			h, ok := lifecycle.Fold(facts)
			if !ok {
				continue
			}
			concluded.void(&h, p)
			var next lifecycle.Step
			if h.Open() {
				next = lifecycle.Decide(&h, p, now)
			}
			decisions = append(decisions, decision{&h, len(facts), next})
		}
		if err := e.spareKeyless(ctx, decisions, p, now); err != nil {
			return err
		}
		for _, d := range decisions {
			h, next := d.History, d.next
			if next.Fact != nil {
				concluded.add(h, next.Fact, p)
				continue
			}
			chains.note(h, d.facts, now)
			states = append(states, h.CallState(d.facts, next))
			entries = append(entries, schedule.EntryOf(h, next))
			for _, queue := range h.Left {
				entries = append(entries, schedule.Entry{Line: model.Line{Queue: queue, Partition: h.Origin.Partition}, ID: h.Origin.ID, Ended: true})
			}
		}
		if err := e.conclude(ctx, concluded); err != nil {
			return err
		}
		ids = model.CallIDs(concluded.facts)
	}
	// The states come last, since a call whose state is stale is settled again.
	if err := e.Ledger.PutStandings(ctx, chains.standings); err != nil {
		return err
	}
	if err := e.Ledger.PutStates(ctx, states); err != nil {
		return err
	}
	e.Schedule.Put(ctx, entries)
	e.advance(ctx, &chains)
	return nil
}

// conclusions are lapses and ends, with what follows from them.
type conclusions struct {
	facts    []model.Fact
	presumed []model.Row
}

func (c *conclusions) add(h *lifecycle.History, fact model.Fact, p *policy.Policy) {
	c.facts = append(c.facts, fact)
	if f, lapsed := fact.(model.Lapse); lapsed {
		for _, claim := range h.Live {
			if claim.ClaimID == f.ClaimID {
				c.presumed = append(c.presumed, h.PresumedRow(claim, model.Presumed, p))
			}
		}
	}
}

// void takes back the attempts that were presumed and never made.
func (c *conclusions) void(h *lifecycle.History, p *policy.Policy) {
	for _, claim := range h.Voided {
		c.presumed = append(c.presumed, h.PresumedRow(claim, model.Voided, p))
	}
}

func (e *Engine) conclude(ctx context.Context, c conclusions) error {
	if err := e.Archive.InsertRows(ctx, c.presumed); err != nil {
		return err
	}
	return e.append(ctx, c.facts)
}
