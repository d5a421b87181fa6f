// Package model holds the plain types that pass between the collector's
// packages. It does no I/O, knows no REST shape, and imports no sibling.
package model

import (
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/shared/call"
)

// Key names a call. The workload is part of it, so that one workload cannot
// touch another's call by repeating its id.
type Key struct {
	ID       uuid.UUID
	Workload string
}

// Row is a record with what the collector knows of it.
type Row struct {
	call.Record
	Workload  string // from the credential; for a retry, that of the call
	Agent     string
	Owner     string
	Attempt   uint32    // 0 for the live attempt
	RequestID uuid.UUID // the audit entry or bulk retry that asked for it
	Evidence  Evidence
	ParentID  uuid.UUID // of an edited copy
}

// Evidence is how an attempt is known.
type Evidence uint8

const (
	Witnessed Evidence = iota // its agent reported it
	Presumed                  // its agent went silent
	Voided                    // it was presumed, and then proved not to have been made
)

// Call is a call in its latest state.
type Call struct {
	Key
	API, Owner, Method, URL string
	Endpoint                string
	Labels, Fields          map[string]string // the fields are the latest attempt's
	FirstByteMS             *float64          // of the live attempt
	Status                  int               // the API's own latest; 0 when it gave none
	State                   call.State
	RetryCount              int
	NextRetryAt             *time.Time
	Outcome                 call.Outcome
	Reason                  call.Reason
	TraceID                 string
	DurationMS              float64 // of the live attempt
	CreatedAt, UpdatedAt    time.Time
	ParentID                *uuid.UUID
	DuplicateOf             *uuid.UUID
	Partition               call.Partition
	// The bodies are empty unless they were asked for. The response is the latest attempt's.
	RequestBody, ResponseBody string
}

// Attempt is one try at a call.
type Attempt struct {
	Number            int // 0 for the live attempt
	Kind              call.Kind
	StartedAt         time.Time
	DurationMS        float64
	FirstByteMS       *float64
	Fields            call.Pairs
	Workload, Agent   string
	Status            int
	Outcome           call.Outcome
	Cause             call.Cause
	Error             string
	RequestID         uuid.UUID // the audit entry or bulk retry that asked for it, if any did
	Request, Response call.Message
}

// Search selects calls. Every condition that is set must hold.
type Search struct {
	API, Owner, Workload, Method string
	Partition                    call.Partition
	States                       []call.State // any of these
	Statuses                     *StatusRange
	Reason                       call.Reason
	Endpoint                     string
	Labels                       map[string]string // an empty value selects calls without that label
	Bulk                         *uuid.UUID        // a bulk action or a preview that lists the call
	Since, Until                 time.Time
	Query                        string // a call id, a trace id, or text in the URL
	InBodies                     bool   // the text may also be in a body
	Scope, BodyScope             *Scope // of the calls, and of those whose bodies are searched
	Whole                        bool   // the text is not part of a longer word or id
}

// StatusRange includes both its ends.
type StatusRange struct{ Low, High int }
