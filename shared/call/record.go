package call

import (
	"encoding/binary"
	"time"

	"github.com/google/uuid"
)

// Kind says what a record describes.
type Kind string

const (
	KindLive       Kind = "live"       // the application's own attempt
	KindRetry      Kind = "retry"      // the answer to a retry errand
	KindTunnel     Kind = "tunnel"     // one unopened connection; Method is CONNECT
	KindProbe      Kind = "probe"      // the answer to a probe errand
	KindTransition Kind = "transition" // a change of one agent's own copy of a breaker
)

// Record is one attempt, with its secrets already removed. It names no
// workload: the collector takes that from the sender's credential.
type Record struct {
	Kind     Kind
	ID       uuid.UUID // UUIDv7 of the call; a new one for a probe or a transition
	ErrandID uuid.UUID // the errand that a retry or a probe answers
	API      string
	Unlisted bool
	Start    time.Time
	Duration time.Duration
	// FirstByte is the time from Start to the reply's header, or to the first byte of a stream's body; 0 with no reply.
	FirstByte time.Duration

	Endpoint string // the name that the policy gave it, if it gave one
	Labels   Pairs
	Fields   Pairs // what record.extract kept of the reply

	Method   string
	URL      string // any bytes
	Status   int    // the API's own; 0 when it gave none
	Request  Message
	Response Message

	Outcome     Outcome
	Cause       Cause
	Error       string        // for people; redacted
	APIFailure  bool          // it counts against the API's breaker
	WouldRefuse bool          // an observing breaker was open
	RetryAfter  time.Duration // the API's Retry-After or its spent quota's reset; or until a breaker or limit has room
	LimitWait   time.Duration // how long it waited for its turn under the API's limit
	Declined    bool          // a retry errand that was never tried, and so uses no attempt
	Credentials string        // keyed fingerprint of the refresh_headers that a retry carried
	Promised    bool          // the application was told that Outrigger owns delivery
	Reason      Reason        // why a failed live call was not promised
	Keyed       bool          // the sealed request carries the API's idempotency key
	Sealed      []byte        // the request of a failed live call, or the reply to a delivered retry
	Identity    Identity
	Partition   Partition
	OrderKey    Hash      // covers the partition; zero if the call keeps no order
	Place       Place     // of a live call among those of its order key
	DuplicateOf uuid.UUID // the earlier call that this one is a twin of
	TraceID     [16]byte
	SpanID      [8]byte
	Transition  Transition
}

// Message is the recorded side of a request or a reply.
type Message struct {
	Headers     []byte // "Name: value\n" for each value; any bytes
	ContentType string
	Body        []byte // inflated and redacted; empty when not recorded
	Size        int64  // bytes on the wire
	Truncated   bool   // Body is only the start
}

// Transition is set on records of KindTransition; Record.Start is its time.
type Transition struct {
	From, To, Reason string
	OfPartition      bool // the breaker is that of Record.Partition, which may be the empty one
}

// State is the state of a call that has had no attempt but this live one.
func (r *Record) State() (State, Reason) {
	switch {
	case r.Outcome == Delivered:
		return Success, ""
	case r.Promised:
		return Retrying, ReasonBackoff
	case r.Reason == ReasonDuplicate:
		return Cancelled, ReasonDuplicate
	case r.Cause == CauseBreakerOpen:
		return Skipped, ReasonBreakerOpen
	case r.Cause == CauseForcedOpen:
		return Skipped, ReasonForcedOpen
	default:
		return Failed, r.Reason
	}
}

// NewID returns a call id.
func NewID() uuid.UUID { return uuid.Must(uuid.NewV7()) }

// CreatedAt is the millisecond in which the id was made. Storage is ordered by
// it, so an id alone finds its call.
func CreatedAt(id uuid.UUID) time.Time {
	return time.UnixMilli(int64(binary.BigEndian.Uint64(id[:8]) >> 16)).UTC()
}
