package lifecycle

import (
	"bytes"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

// Call is a history with its live attempt, and with the other calls that bear on whether it is sent.
type Call struct {
	History
	model.Key
	API       string
	HasSealed bool
	Original  model.Original

	// Twins is every call of its operation, itself included, oldest first. It may be nil if it has no others.
	Twins []*Call
	// Rivals is the other writes to its resource that may bear on it.
	Rivals []Rival

	facts    []model.Fact
	unstored bool // its origin is made from its record

	lastOther call.Place // of the nearest different write of its order key before it, if that has been looked for
	guessed   bool
	doubtful  bool // it is guessed, and another write came between it and its first
}

// Rival is a write with its carrier's history, which is nil if it has never needed one.
type Rival struct {
	model.Write
	History *History
}

// NewCall folds a call's facts. One that has none gets an origin, to be stored with its first.
func NewCall(o model.Original, facts []model.Fact, now time.Time) *Call {
	c := &Call{Key: o.Key, API: o.API, HasSealed: o.HasSealed, Original: o, facts: facts}
	var ok bool
	if c.History, ok = Fold(facts); !ok {
		c.facts, c.unstored = []model.Fact{originOf(o, now)}, true
		c.History, _ = Fold(c.facts)
	}
	c.API = c.Origin.API
	return c
}

func originOf(o model.Original, now time.Time) model.Origin {
	return model.Origin{
		Stamp: model.Stamp{Key: o.Key, At: now}, Verdict: model.Verdict{Outcome: o.Outcome, Cause: o.Cause, Status: o.Status},
		API: o.API, Partition: o.Partition, Method: o.Method, Size: o.Size, Keyed: o.Keyed, Promised: o.State == call.Retrying, State: o.State, Reason: o.Reason,
		OrderKey: o.OrderKey, Place: o.Place, Endpoint: o.Endpoint, Labels: o.Labels,
	}
}

// add folds a fact in, so that decisions about its twins see it, and returns what is to be stored.
func (c *Call) add(fact model.Fact) []model.Fact {
	added := []model.Fact{fact}
	if c.unstored {
		added, c.unstored = []model.Fact{c.Origin, fact}, false
	}
	c.facts = append(slices.Clip(c.facts), fact)
	c.History, _ = Fold(c.facts)
	return added
}

// SortByAge puts the oldest call first.
func SortByAge(calls []*Call) {
	slices.SortFunc(calls, func(a, b *Call) int { return bytes.Compare(a.ID[:], b.ID[:]) })
}

// after compares UUIDv7s, which begin with their time.
func after(a, b uuid.UUID) bool { return bytes.Compare(a[:], b[:]) > 0 }
