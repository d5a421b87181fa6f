package model

import (
	"cmp"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/shared/call"
)

// Queue is the calls of one workload that wait for one API.
type Queue struct {
	API, Workload string
}

// QueueBacklog is the size of a queue that is not empty.
type QueueBacklog struct {
	Queue
	Count  uint64
	Oldest time.Time // since when its oldest call has been owed
}

// QueueHold is what a whole queue waits for. An empty reason means that it flows.
type QueueHold struct {
	Queue
	Reason call.Reason
}

// CallState is the fold of a call's facts, as the calls view shows it.
type CallState struct {
	Key
	Facts        uint32 // how many rows were folded
	API          string
	Partition    call.Partition
	State        call.State
	Reason       call.Reason
	RetryCount   uint32
	Outcome      call.Outcome
	Status       uint16
	LastErrandID uuid.UUID
	OwedSince    time.Time // from when max_age runs
	DueAt        time.Time
	UpdatedAt    time.Time
	DuplicateOf  uuid.UUID // the twin in whose favour it ended
}

// Original is what recovery needs to know of a call's live attempt.
type Original struct {
	Key
	API, Method, URL string
	Partition        call.Partition
	Endpoint         string // if the policy named it
	Labels           call.Pairs
	Status           uint16
	Outcome          call.Outcome
	Cause            call.Cause
	State            call.State
	Reason           call.Reason
	Keyed            bool
	Size             uint64 // of the request's body
	HasSealed        bool
	Identity         call.Identity
	OrderKey         call.Hash
	Place            call.Place
	DuplicateOf      uuid.UUID // as its agent saw it
	Start, End       time.Time // by its agent's clock
}

// Position is its place or, if it never asked for one, its agent's idea of that time.
func (o *Original) Position() call.Place { return cmp.Or(o.Place, call.Place(o.Start.UnixMicro())) }

// OrderedWrite is a write with an order key that is owed, may have been applied, or waits for a person's word.
type OrderedWrite struct {
	OrderKey, Content call.Hash
	Position          call.Place
}

// Write is a call that made a change to a resource, or that tried to.
type Write struct {
	call.Change
	OrderKey call.Hash
	ID       uuid.UUID
	Carrier  uuid.UUID    // the call that is to deliver it: itself, unless it ended as a twin
	Outcome  call.Outcome // delivered or unknown; empty for any other
}

// Period includes both its ends.
type Period struct{ From, To time.Time }

// Envelope is what an errand carries of a call.
type Envelope struct {
	Original
	Sealed          []byte
	TraceID, SpanID []byte
}

// CallResult is what an application may learn of a promised call.
type CallResult struct {
	ID           uuid.UUID // of the call asked about, or of the twin that carries it
	API          string
	State        call.State
	Reason       call.Reason
	MaybeApplied bool
	Status       uint16 // once it is delivered
	Sender       string // the workload whose agent delivered it by a retry, and sealed the reply
	SealedReply  []byte
}

// Owed is a call that waits for a retry.
type Owed struct {
	Line
	ID           uuid.UUID
	DueAt        time.Time
	Unauthorized bool // it waits for fresh credentials
}

// OwedFilter selects waiting calls. Every condition that is set must hold.
type OwedFilter struct {
	Queues          []Queue // any of these
	Lines           []Line  // in place of Queues
	OwedSince       time.Time
	OwedBefore      time.Time
	DueAfter, DueBy time.Time
	Unauthorized    *bool
}

// OpenAsk is a person's request for one call, whose result is yet to be written down.
type OpenAsk struct {
	AskID uuid.UUID
	Key
}
