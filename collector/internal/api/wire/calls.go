package wire

import (
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/shared/call"
)

// Call is a call in its latest state.
type Call struct {
	ID          uuid.UUID      `json:"id"`
	API         string         `json:"api"`
	Partition   call.Partition `json:"partition" doc:"The account, by partition_by."`
	Owner       string         `json:"owner"`
	Workload    string         `json:"workload"`
	Method      string         `json:"method"`
	URL         string         `json:"url"`
	Endpoint    string         `json:"endpoint" doc:"The name that the policy gave it, or else the URL's path, with its ids shown as {id}."`
	Status      int            `json:"status" doc:"The API's own latest status; 0 when it gave none."`
	State       call.State     `json:"state" enum:"success,retrying,failed,maxed_out,skipped,cancelled"`
	RetryCount  int            `json:"retry_count"`
	NextRetryAt *time.Time     `json:"next_retry_at"`
	Outcome     call.Outcome   `json:"outcome"`
	Reason      call.Reason    `json:"reason"`
	TraceID     string         `json:"trace_id"`
	DurationMS  float64        `json:"duration_ms" doc:"How long the application's own attempt took."`
	CreatedAt   time.Time      `json:"created_at"`
	UpdatedAt   time.Time      `json:"updated_at"`
	Match       *Match         `json:"match,omitempty" doc:"In a search with q, the first place that matched."`
	ParentID    *uuid.UUID     `json:"parent_id" doc:"The call that this one is an edited copy of."`
	DuplicateOf *uuid.UUID     `json:"duplicate_of" doc:"The other call of the same operation, if this is a twin."`

	Labels      map[string]string `json:"labels"`
	Fields      map[string]string `json:"fields" doc:"What record.extract kept of the latest reply."`
	FirstByteMS *float64          `json:"first_byte_ms" doc:"Of the application's own attempt: to the reply's header, or to the first byte of a stream's body."`
	Bodies
}

// Bodies are the recorded bodies of a call or an attempt. They are absent for
// a viewer, and from lists unless asked for.
type Bodies struct {
	RequestBody          *string `json:"request_body,omitempty"`
	RequestBodyEncoding  string  `json:"request_body_encoding,omitempty" doc:"base64 when the body is not UTF-8."`
	ResponseBody         *string `json:"response_body,omitempty"`
	ResponseBodyEncoding string  `json:"response_body_encoding,omitempty" doc:"base64 when the body is not UTF-8."`
}

// Base64 is the encoding of a body that is not UTF-8.
const Base64 = "base64"

// CallDetail is a call with its history.
type CallDetail struct {
	Call
	Explanation Explanation  `json:"explanation"`
	CanRetry    bool         `json:"can_retry" doc:"A retry would be accepted, with allow_duplicate if unsafe is set and allow_overwrite if superseded is."`
	Unsafe      bool         `json:"unsafe" doc:"The API may already have applied this write, or will be sent its twin."`
	Superseded  bool         `json:"superseded" doc:"A newer write has replaced this one."`
	Behind      *Behind      `json:"behind" doc:"What a waiting call is behind, by retry.order_by."`
	ChildID     *uuid.UUID   `json:"child_id" doc:"The edited copy that has replaced it."`
	CanCancel   bool         `json:"can_cancel" doc:"It can be given up or, if it has ended, dismissed."`
	Attempts    []Attempt    `json:"attempts" nullable:"false" doc:"Oldest first; the first is the application's own."`
	Twins       []Call       `json:"twins" nullable:"false" doc:"The other calls of its operation, oldest first; 50 at most."`
	Audit       []AuditEntry `json:"audit" nullable:"false" doc:"Who retried or cancelled it, bulk retries included; newest first."`

	MaybeApplied bool `json:"maybe_applied" doc:"It is an undelivered write that the API may have applied, whether or not it is safe to repeat."`
}

// Behind is the call that must end before a waiting one can be sent: the first that is owed of its order key.
type Behind struct {
	ID      uuid.UUID `json:"id"`
	Arrived bool      `json:"arrived" doc:"False while its record is still with its agent."`
}

// Explanation says in plain words where a call stands.
type Explanation struct {
	Why  string `json:"why"`
	Next string `json:"next"`
}

// Attempt is one try at a call.
type Attempt struct {
	Number     int          `json:"number" doc:"0 for the application's own attempt."`
	Kind       call.Kind    `json:"kind"`
	StartedAt  time.Time    `json:"started_at"`
	DurationMS float64      `json:"duration_ms"`
	Workload   string       `json:"workload"`
	Agent      string       `json:"agent"`
	Status     int          `json:"status"`
	Outcome    call.Outcome `json:"outcome"`
	Cause      call.Cause   `json:"cause"`
	Error      string       `json:"error"`
	RequestID  *uuid.UUID   `json:"request_id" doc:"The audit entry or bulk retry that asked for it."`
	Request    Message      `json:"request"`
	Response   Message      `json:"response"`

	Fields      map[string]string `json:"fields" doc:"What record.extract kept of its reply."`
	FirstByteMS *float64          `json:"first_byte_ms"`
	Bodies
}

// Message describes one side of an attempt.
type Message struct {
	Headers     []Header `json:"headers,omitempty" doc:"Absent for a viewer."`
	ContentType string   `json:"content_type"`
	Size        int64    `json:"size" doc:"Bytes of body on the wire."`
	Truncated   bool     `json:"truncated" doc:"Only the start of the body was recorded."`
}

// Header is one value of a header, with secrets removed.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Action is the body of a retry, a cancel, a pause or a resume.
type Action struct {
	Note           string `json:"note,omitempty" doc:"Why; kept in the audit log."`
	AllowDuplicate bool   `json:"allow_duplicate,omitempty" doc:"Send once although the API may already have applied the call."`
	AllowOverwrite bool   `json:"allow_overwrite,omitempty" doc:"Send once although a newer write has replaced this one."`
}

// Acted answers a retry or a cancel with the call as it then stands.
type Acted struct {
	Call
	AuditID uuid.UUID `json:"audit_id"`
	Fix     *Fix      `json:"fix,omitempty" doc:"With jq: what changes."`
	Warning string    `json:"warning,omitempty" doc:"Set when a cancel came while an attempt was on its way."`
}

// MayBeTooLate is the warning of a cancel that cannot call an attempt back.
const MayBeTooLate = "The cancel may be too late: an attempt was already on its way, and can still deliver the call."
