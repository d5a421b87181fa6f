package model

import (
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/shared/call"
)

// Milli is a time in Unix milliseconds, where 0 is none, or a length of time.
type Milli int64

// Time is in UTC.
func (m Milli) Time() time.Time { return time.UnixMilli(int64(m)).UTC() }

// Causes of an outage that no attempt has.
const (
	CauseHealthCheck call.Cause = "health_check"
	CauseUnknown     call.Cause = "unknown" // its calls had passed retention when it was traced
)

// Toll is what a stretch of trouble did to an API's calls.
type Toll struct {
	Failures uint64 // attempts that the API failed, but for repeats
	Affected uint64 // calls that the API failed or a tripped breaker refused
	Saved    uint64 // of those, the ones delivered later
	Cause    call.Cause
	Status   uint16
}

// Sign is what the attempts that began in one second say of an API. The bad
// ones are its failures, and the refusals and repeats that echo them.
type Sign struct {
	Down              bool // most of its callers saw mostly failures
	FirstUp, LastUp   Milli
	FirstBad, LastBad Milli
	BadUntil          Milli    // when the last bad one ended
	Accounts          []uint32 // a few of the partitions that failed; 0 is the empty one
	Toll
}

// Stance is a state that an API's shared breaker or its health can shift to.
type Stance string

const (
	Tripped     Stance = "tripped"
	TrialPassed Stance = "passed"
	ForcedOpen  Stance = "forced"
	Reset       Stance = "reset" // closed, with no word from the API
	Unhealthy   Stance = "unhealthy"
	Healthy     Stance = "healthy"
	Unchecked   Stance = "unknown"
)

// Shift is one such change.
type Shift struct {
	At time.Time
	To Stance
}

// Ending says how a part of an outage ends. The values are stored.
type Ending uint8

const (
	Over      Ending = iota // or it will be, at Lapses
	Continued               // in the next hour
	Held                    // it lasts as long as health checks fail
)

// OutagePart is as much of an outage as lies within one hour.
type OutagePart struct {
	Began   Milli // the whole outage
	Through Milli
	Lapses  Milli
	Ending  Ending
	Toll
}

// Outage is an unbroken stretch in which an API was down.
type Outage struct {
	Start, DownUntil time.Time
	Ongoing          bool
	Cause            call.Cause
	Status           uint16
}

// Incident is an outage, with any that follow it closely.
type Incident struct {
	ID         uuid.UUID
	API, Owner string
	Outage
	DownSeconds     float64
	Affected, Saved int64
}

// MomentKind says where a line of an incident's timeline comes from.
type MomentKind string

const (
	MomentOutage   MomentKind = "outage"
	MomentBreaker  MomentKind = "breaker"
	MomentHealth   MomentKind = "health"
	MomentAlert    MomentKind = "alert"
	MomentAct      MomentKind = "act"
	MomentDelivery MomentKind = "delivery"
)

// Moment is one thing that happened round an incident.
type Moment struct {
	At                  time.Time
	Kind                MomentKind
	What, Detail, Actor string
}

// Recovery is how far the retries of an incident's calls have come.
type Recovery struct {
	Waiting     int64
	First, Last *time.Time // deliveries
}
