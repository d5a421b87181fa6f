// Package lifecycle is the rules of recovery, with no I/O and no clock.
//
// A call is a set of append-only facts. Fold turns them into its History, in any
// order and with any repeats. Decide turns a history, the policy and the time
// into the call's next Step.
package lifecycle

import (
	"cmp"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

// History is what a call's facts add up to. It depends on no clock and no policy.
type History struct {
	Origin model.Origin  // its API is the one that the call is under now
	Left   []model.Queue // where it waited under other APIs

	// A round is the span from the live attempt, or from a person's request, to an end.
	Round    uint32
	Request  *model.Request  // what opened the round; nil in round 0
	Pending  bool            // the request has not had its send
	Requests []model.Request // every request ever made

	Live      []model.Claim // claims with no word yet
	Voided    []model.Claim // claims that lapsed, and then proved to have sent nothing
	Retries   []Attempt     // attempts made, or presumed made, after the live one
	Last      Attempt       // the delivery if there is one, or else the latest attempt
	UpdatedAt time.Time

	moved        model.Move // the latest
	turn         model.Turn // the latest
	nextRound    uint32
	automatic    bool        // retries follow by themselves in this round
	ended        *ending     // of the round
	children     []uuid.UUID // the edited copies that replace it; more than one only while edits race
	handedOver   bool        // its edited copy stands in its chain
	erased       bool        // its request is gone, or about to be
	decidedAt    time.Time   // of a person's latest request or cancel
	remindedAt   time.Time
	renewedAt    time.Time       // when max_age last began again, for want of the sealing key
	presumed     uuid.UUID       // a lapsed claim whose result may yet arrive
	maybeApplied bool            // some attempt's outcome is unknown
	keyMissing   bool            // its idempotency key is not in the header that the API honours
	declines     []model.Release // since the last attempt, oldest first
}

// Attempt is one try at a call.
type Attempt struct {
	model.Verdict
	At          time.Time
	ClaimID     uuid.UUID // zero for the live attempt
	AskID       uuid.UUID // of the request that it answers; zero if nobody asked
	Credentials string
	Sender      string // the workload whose agent made a retry
}

type ending struct {
	at     time.Time
	state  call.State
	reason call.Reason
	twin   uuid.UUID
}

// Delivered reports whether any attempt was.
func (h *History) Delivered() bool { return h.Last.Outcome == call.Delivered }

// Open reports whether the call is still owed.
func (h *History) Open() bool { return !h.Delivered() && h.ended == nil }

// State is the call's state, and the reason if it has ended. A delivery always wins.
func (h *History) State() (call.State, call.Reason) {
	switch {
	case h.Delivered():
		return call.Success, ""
	case h.ended == nil:
		return call.Retrying, ""
	default:
		return h.ended.state, h.ended.reason
	}
}

// DuplicateOf is the twin in whose favour the call ended, or zero.
func (h *History) DuplicateOf() uuid.UUID {
	if h.Delivered() || h.ended == nil {
		return uuid.Nil
	}
	return h.ended.twin
}

// Queue is where the call waits.
func (h *History) Queue() model.Queue {
	return model.Queue{API: h.Origin.API, Workload: h.Origin.Workload}
}

// Line is its partition's part of that queue.
func (h *History) Line() model.Line {
	return model.Line{Queue: h.Queue(), Partition: h.Origin.Partition}
}

// Unauthorized counts the retries that were refused for their credentials.
func (h *History) Unauthorized() (n int) {
	for _, attempt := range h.Retries {
		if attempt.Outcome == call.Unauthorized {
			n++
		}
	}
	return n
}

// CallState is the fold of so many facts, as the calls view shows it. next is zero unless the call is open.
func (h *History) CallState(facts int, next Step) model.CallState {
	state, reason := h.State()
	return model.CallState{
		Key: h.Origin.Key, Facts: uint32(facts), API: h.Origin.API, Partition: h.Origin.Partition, State: state, Reason: cmp.Or(reason, next.Reason),
		RetryCount: uint32(len(h.Retries)), Outcome: h.Last.Outcome, Status: h.Last.Status, LastErrandID: h.Last.ClaimID,
		OwedSince: h.owedSince(), DueAt: next.Due, UpdatedAt: h.UpdatedAt, DuplicateOf: h.DuplicateOf(),
	}
}

// owedSince is when max_age began to run. A person's request gets a full term of its own.
func (h *History) owedSince() time.Time {
	if h.Request != nil && (h.Pending || !h.automatic) {
		return later(h.Request.At, h.renewedAt)
	}
	return later(h.Origin.At, h.renewedAt)
}

func (h *History) stamp(now time.Time) model.Stamp { return model.Stamp{Key: h.Origin.Key, At: now} }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
