// Package call is the vocabulary that agents and collectors share: what an
// attempt's outcome is, when a repeat is safe, and how a record travels as OTLP.
//
// Every string constant here is stored and shown to users, so none may be renamed.
package call

import "net/http"

// Outcome says what became of one attempt.
type Outcome string

const (
	Delivered    Outcome = "delivered"
	NotSent      Outcome = "not_sent"
	Transient    Outcome = "transient"
	Unknown      Outcome = "unknown"
	Unauthorized Outcome = "unauthorized"
	Permanent    Outcome = "permanent"
)

// Outcomes lists every outcome.
var Outcomes = []Outcome{Delivered, NotSent, Transient, Unknown, Unauthorized, Permanent}

// OutcomeOf is the outcome of a reply that no policy rule matched.
func OutcomeOf(status int) Outcome {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return Transient
	case http.StatusUnauthorized:
		return Unauthorized
	}
	switch {
	case status < 400:
		return Delivered
	case status < 500:
		return Permanent
	default:
		return Unknown
	}
}

// TripsBreaker reports whether a status counts against the API by default.
func TripsBreaker(status int) bool {
	return status == http.StatusRequestTimeout || status >= 500
}

// State is where a call stands, over all its attempts.
type State string

const (
	Success   State = "success"
	Retrying  State = "retrying"
	Failed    State = "failed"
	MaxedOut  State = "maxed_out"
	Skipped   State = "skipped"
	Cancelled State = "cancelled"
)

// States lists every state.
var States = []State{Success, Retrying, Failed, MaxedOut, Skipped, Cancelled}

// Cause says why one attempt was not delivered. It is empty for a clean delivery.
type Cause string

const (
	CauseStatus        Cause = "status" // the API answered, and the answer was not a delivery
	CauseBreakerOpen   Cause = "breaker_open"
	CauseForcedOpen    Cause = "forced_open" // a person holds the breaker open
	CauseDNS           Cause = "dns"
	CauseConnect       Cause = "connect"
	CauseTLS           Cause = "tls"
	CauseTimeout       Cause = "timeout"
	CauseReset         Cause = "reset"
	CauseCutBody       Cause = "cut_body"   // also set on a write that stays delivered
	CauseRedirected    Cause = "redirected" // a retry was sent elsewhere, and could not follow
	CauseCallerLeft    Cause = "caller_left"
	CauseTransform     Cause = "transform"
	CauseAgentLost     Cause = "agent_lost"
	CauseUnsealable    Cause = "unsealable"
	CauseErrandExpired Cause = "order_expired"
	CauseSameLogin     Cause = "same_credentials" // the API has already refused these credentials
	CauseAgentBusy     Cause = "agent_busy"       // draining, full, or without this API in its policy
	CauseDuplicate     Cause = "duplicate"        // a twin, held back
	CauseReplayed      Cause = "replayed"         // a twin, answered with the reply to its delivered first
	CauseOvertaken     Cause = "overtaken"        // the agent knows of a newer write to the resource
	CauseThrottled     Cause = "throttled"        // the API has just asked this agent to wait
	CauseRateLimited   Cause = "rate_limited"     // the account's limit had no room for it
	CauseInOrder       Cause = "in_order"         // an earlier call of its order key is owed
	CauseEdited        Cause = "edited"           // the first record of an edited copy, which no application made
	CauseUnmatched     Cause = "unmatched"        // the API's patterns no longer cover the call's address
)

// Reason says why a call is in its state.
type Reason string

// What a retrying call waits for.
const (
	ReasonBackoff      Reason = "backoff"
	ReasonRetryAfter   Reason = "retry_after"
	ReasonUnanswered   Reason = "unanswered"
	ReasonRequested    Reason = "requested"
	ReasonSending      Reason = "sending"
	ReasonBreakerOpen  Reason = "breaker_open" // also why a call was skipped
	ReasonForcedOpen   Reason = "forced_open"  // also why a call was skipped
	ReasonUnhealthy    Reason = "unhealthy"
	ReasonPaused       Reason = "paused"
	ReasonRateLimited  Reason = "rate_limited"
	ReasonInOrder      Reason = "in_order"
	ReasonRestored     Reason = "restored"
	ReasonNoAgent      Reason = "no_agent"
	ReasonUnauthorized Reason = "unauthorized" // also why a live call failed
)

// Why a call is not, or no longer, retried automatically.
const (
	ReasonRejected     Reason = "rejected"
	ReasonUnsafe       Reason = "unsafe_to_repeat"
	ReasonManualMode   Reason = "manual_mode"
	ReasonMethod       Reason = "method_not_retried"
	ReasonOptedOut     Reason = "caller_opted_out"
	ReasonCallerLeft   Reason = "caller_left"
	ReasonBodyTooLarge Reason = "body_too_large"
	ReasonNotSealed    Reason = "not_sealed"
	ReasonNotPromised  Reason = "could_not_promise"
	ReasonAnswered     Reason = "already_answered" // it failed after the reply had begun
	ReasonUnlisted     Reason = "unlisted"
	ReasonSuperseded   Reason = "superseded"
	ReasonDuplicate    Reason = "duplicate"
	ReasonRedirected   Reason = "redirected"
	ReasonUnsealable   Reason = "unsealable"
	ReasonRetryFailed  Reason = "manual_retry_failed"
	ReasonMaxRetries   Reason = "max_retries"
	ReasonMaxAge       Reason = "max_age"
	ReasonCancelled    Reason = "cancelled"
	ReasonEdited       Reason = "edited"
	ReasonCopyUnsent   Reason = "copy_not_sent"
	ReasonErased       Reason = "erased"
)

// Headers that the application sees or sends.
const (
	HeaderCallID      = "Outrigger-Call-Id"
	HeaderRetry       = "Outrigger-Retry"
	HeaderDuplicateOf = "Outrigger-Duplicate-Of"
	HeaderLabels      = "Outrigger-Labels"
	HeaderResult      = "Outrigger-Result"
)

// Redacted stands in a record wherever a secret was.
const Redacted = "[REDACTED]"
