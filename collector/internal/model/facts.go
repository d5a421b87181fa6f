package model

import (
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/shared/call"
)

// Fact is one thing that happened to a call that needs recovery. Facts are only ever added.
type Fact interface{ Stamped() Stamp }

// Stamp says which call a fact is about, and when it happened by a collector's clock.
type Stamp struct {
	Key
	At time.Time
}

// Stamped makes a Fact of every type that embeds a Stamp.
func (s Stamp) Stamped() Stamp { return s }

// Verdict is how one attempt turned out.
type Verdict struct {
	Outcome   call.Outcome
	Cause     call.Cause
	Status    uint16
	NotBefore time.Time // the end of the API's Retry-After, if it gave one
}

// Origin says that the live attempt failed. It opens round 0.
type Origin struct {
	Stamp
	Verdict
	API, Method string
	Partition   call.Partition
	Endpoint    string // if the policy named it
	Labels      call.Pairs
	Size        uint64 // of the request's body
	Keyed       bool
	Promised    bool      // retries follow by themselves
	OrderKey    call.Hash // zero if it keeps no order
	Place       call.Place
	// State and Reason are how a call that was not promised ended.
	State  call.State
	Reason call.Reason
}

// Request says that a person asked for a send, which opens a new round.
type Request struct {
	Stamp
	AskID          uuid.UUID // the audit entry or bulk retry
	Round          uint32
	Urgent         bool // it goes to the front of its queue
	AllowDuplicate bool
	Apart          bool // it is sent as a write of its own, though it has a twin
	Overwrite      bool // it is sent though a newer write has replaced it
	Automatic      bool // retries follow by themselves if its send fails
}

// Withdrawal says that a person took a request back. That voids it unless it was sent.
type Withdrawal struct {
	Stamp
	AskID uuid.UUID
}

// Claim lets one collector have one attempt made.
type Claim struct {
	Stamp
	ClaimID        uuid.UUID
	Round, Attempt uint32
	Sender         string // the workload whose agent makes the attempt
	Expires        time.Time
	Automatic      bool // no person asked for it
}

// Result says that a claimed attempt was made.
type Result struct {
	Stamp
	Verdict
	ClaimID     uuid.UUID
	Credentials string // a fingerprint of the refreshed headers that it carried
}

// Release says that a claimed attempt was not made, and will not be.
type Release struct {
	Stamp
	ClaimID   uuid.UUID
	Cause     call.Cause
	NotBefore time.Time
}

// Lapse says that a claim ran out with no word from its agent.
type Lapse struct {
	Stamp
	ClaimID uuid.UUID
}

// Reminder says that the application has made the call again, and is waiting for it.
type Reminder struct{ Stamp }

// Cancel says that a person ended a round.
type Cancel struct {
	Stamp
	AuditID uuid.UUID
	Round   uint32
}

// End says that the rules ended a round.
type End struct {
	Stamp
	Round  uint32
	State  call.State
	Reason call.Reason
	Cause  call.Cause
	// Presumes is the lapsed claim on which it rests, if any. Word of that claim voids it.
	Presumes uuid.UUID
	// Twin is the call in whose favour a duplicate ended.
	Twin uuid.UUID
	API  string
	// Promised says that retries followed by themselves in the round, so that nobody is watching for its end.
	Promised bool
}

// Move says that the policy has changed under a call, which now waits under API.
type Move struct {
	Stamp
	Seq uint32 // counts the call's moves
	API string
	// Unmatched says that no entry matches the call, so it stays where it was.
	Unmatched bool
}

// Unrecognized is a fact of a kind that a later release wrote. It is counted, and changes nothing.
type Unrecognized struct{ Stamp }

// CallIDs returns the id of each fact's call.
func CallIDs(facts []Fact) []uuid.UUID {
	ids := make([]uuid.UUID, len(facts))
	for i, fact := range facts {
		ids[i] = fact.Stamped().ID
	}
	return ids
}
