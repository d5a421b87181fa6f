package breakers

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const maxReason = 64

var eventSpace = uuid.NewSHA1(uuid.NameSpaceURL, []byte("outrigger:v1:breaker"))

// eventFor begins an event of one of the fleet's breakers.
func (b *Breakers) eventFor(name breaker.Name) model.BreakerEvent {
	api, partition, ofPartition := name.Split()
	e := model.BreakerEvent{API: api, Partition: partition, Scope: model.ScopeFleet, Observing: b.observing(api, false)}
	if ofPartition {
		e.Scope = model.ScopePartition
	}
	return e
}

// eventOf has the time in its id, since a failover can hand out a generation twice.
func (b *Breakers) eventOf(entry breaker.Entry) model.BreakerEvent {
	e := b.eventFor(entry.Name)
	e.ID = uuid.NewSHA1(eventSpace, fmt.Appendf(nil, "%s %s %d %d", entry.Epoch, entry.Name, entry.Gen, entry.At))
	e.Time, e.From, e.To, e.Reason = timeOf(entry.At), entry.From, entry.To, entry.Reason
	e.Epoch, e.Generation = entry.Epoch, entry.Gen
	return e
}

// after is the event that follows last when nothing in Redis's log does. Every collector gives it the same id.
func (b *Breakers) after(last model.BreakerEvent, to breaker.State, reason breaker.Reason, at time.Time) model.BreakerEvent {
	if !at.After(last.Time) {
		at = last.Time.Add(time.Millisecond)
	}
	e := b.eventFor(last.Breaker())
	e.ID, e.Epoch = uuid.NewSHA1(last.ID, []byte(reason)), last.Epoch
	e.Time, e.From, e.To, e.Reason = at, last.To, to, reason
	return e
}

// signalsOf has owners told of partitions that opened. A partition stands where a call would, so each counts once in its group.
func signalsOf(events []model.BreakerEvent) (signals []model.AlertSignal) {
	for _, e := range events {
		if e.Scope == model.ScopePartition && e.From == breaker.Closed {
			signals = append(signals, model.AlertSignal{API: e.API, Event: policy.PartitionsOpened, CallID: uuid.NewSHA1(eventSpace, []byte(e.Breaker()))})
		}
	}
	return signals
}

// record stores events that did not come from Redis's log.
func (b *Breakers) record(ctx context.Context, events ...model.BreakerEvent) error {
	if err := b.Archive.InsertBreakerEvents(ctx, events...); err != nil {
		return err
	}
	for _, e := range events {
		b.logChange(e)
	}
	return nil
}

// Ingest stores the transitions of agents' own breakers.
func (b *Breakers) Ingest(ctx context.Context, rows []model.Row) error {
	var events []model.BreakerEvent
	for _, row := range rows {
		from, to := breaker.State(row.Transition.From), breaker.State(row.Transition.To)
		if !from.Valid() || !to.Valid() || len(row.Transition.Reason) > maxReason {
			b.Log.Warn("dropped a malformed breaker transition", "workload", row.Workload, "agent", row.Agent)
			continue
		}
		scope := model.ScopeAgent
		if row.Transition.OfPartition {
			scope = model.ScopeAgentPartition
		}
		events = append(events, model.BreakerEvent{
			ID: row.ID, Time: row.Start, API: row.API, Partition: row.Partition, Scope: scope, From: from, To: to,
			Reason: breaker.Reason(row.Transition.Reason), Observing: b.observing(row.API, row.Unlisted),
			Workload: row.Workload, Agent: row.Agent,
		})
	}
	return b.Archive.InsertBreakerEvents(ctx, events...)
}

func (b *Breakers) observing(name string, unlisted bool) bool {
	p := b.Policy.Current()
	api := p.API(name)
	if unlisted {
		api = p.Unlisted
	}
	return api != nil && api.Breaker.Mode == policy.Observe
}

func (b *Breakers) logChange(e model.BreakerEvent) {
	if e.Scope == model.ScopePartition { // there may be thousands
		b.Log.Debug("a partition's breaker changed", "api", e.API, "partition", e.Partition, "from", e.From, "to", e.To, "reason", e.Reason)
		return
	}
	b.Log.Info("breaker changed", "api", e.API, "from", e.From, "to", e.To, "reason", e.Reason)
}
