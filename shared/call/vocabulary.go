// Package call is the vocabulary that agents and collectors share: what an
// attempt's outcome is, when a repeat is safe, and how a record travels as OTLP.
//
// Every string constant here is stored and shown to users, so none may be renamed.
package call

import "net/http"

// Outcome says what became of one attempt.
type Outcome string

const (
	Delivered    Outcome = "delivered"    // the API took it; by default, a status under 400
	NotSent      Outcome = "not_sent"     // it never reached the API: a refusal by the agent, or a failure of DNS, connecting, TLS or a transform
	Transient    Outcome = "transient"    // the API did not apply it, and may later; by default 408, 425, 429 and 503
	Unknown      Outcome = "unknown"      // the API may have applied it: a timeout or reset after sending, any other 5xx, or an agent lost meanwhile
	Unauthorized Outcome = "unauthorized" // a 401. A live call is not retried, and a retry waits for new credentials
	Permanent    Outcome = "permanent"    // the API would refuse it again; by default, any other 4xx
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
	Success   State = "success"   // delivered, at once or by a retry
	Retrying  State = "retrying"  // owed a retry
	Failed    State = "failed"    // ended undelivered
	MaxedOut  State = "maxed_out" // ended undelivered, at retry.max_retries or retry.max_age
	Skipped   State = "skipped"   // a breaker refused it, and it was promised no retry
	Cancelled State = "cancelled" // given up, dismissed, edited, erased, or a duplicate
)

// States lists every state.
var States = []State{Success, Retrying, Failed, MaxedOut, Skipped, Cancelled}

// Cause says why one attempt was not delivered. It is empty for a clean delivery.
type Cause string

const (
	CauseStatus        Cause = "status"           // the API answered, and the answer was not a delivery
	CauseBreakerOpen   Cause = "breaker_open"     // a tripped breaker refused it
	CauseForcedOpen    Cause = "forced_open"      // a person holds the breaker open
	CauseDNS           Cause = "dns"              // the API's name did not resolve
	CauseConnect       Cause = "connect"          // no connection could be made
	CauseTLS           Cause = "tls"              // the handshake with the API failed
	CauseTimeout       Cause = "timeout"          // the reply did not come in time
	CauseReset         Cause = "reset"            // the connection broke, or the reply was not HTTP
	CauseCutBody       Cause = "cut_body"         // the reply was cut off, or a live stream's last event was `error` (seen through compression only with `record.extract`). A write stays delivered, since the API took it
	CauseRedirected    Cause = "redirected"       // a retry was sent elsewhere, and could not follow
	CauseCallerLeft    Cause = "caller_left"      // the application hung up
	CauseTransform     Cause = "transform"        // a plugin failed or refused it
	CauseAgentLost     Cause = "agent_lost"       // its agent never reported the attempt
	CauseUnsealable    Cause = "unsealable"       // the sealed request did not open
	CauseErrandExpired Cause = "order_expired"    // the agent got the errand too late to start it
	CauseSameLogin     Cause = "same_credentials" // the API has already refused these credentials
	CauseAgentBusy     Cause = "agent_busy"       // the agent is stopping, full, or without this API in its policy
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
	ReasonRejected       Reason = "rejected"
	ReasonUnsafe         Reason = "unsafe_to_repeat"
	ReasonManualMode     Reason = "manual_mode"
	ReasonMethod         Reason = "method_not_retried"
	ReasonOptedOut       Reason = "caller_opted_out"
	ReasonCallerLeft     Reason = "caller_left"
	ReasonBodyTooLarge   Reason = "body_too_large"
	ReasonNotSealed      Reason = "not_sealed"
	ReasonNotPromised    Reason = "could_not_promise"
	ReasonAnswered       Reason = "already_answered" // it failed after the reply had begun
	ReasonUnlisted       Reason = "unlisted"
	ReasonSuperseded     Reason = "superseded"
	ReasonDuplicate      Reason = "duplicate"
	ReasonMaybeDuplicate Reason = "maybe_duplicate"
	ReasonRedirected     Reason = "redirected"
	ReasonUnsealable     Reason = "unsealable"
	ReasonRetryFailed    Reason = "manual_retry_failed"
	ReasonMaxRetries     Reason = "max_retries"
	ReasonMaxAge         Reason = "max_age"
	ReasonCancelled      Reason = "cancelled"
	ReasonEdited         Reason = "edited"
	ReasonCopyUnsent     Reason = "copy_not_sent"
	ReasonErased         Reason = "erased"
)

// Headers that the application sees or sends.
const (
	HeaderCallID      = "Outrigger-Call-Id"      // the id of the call, on the reply to every recorded one
	HeaderRetry       = "Outrigger-Retry"        // on a failed reply, "scheduled" if Outrigger owns delivery, else "none". On a request, "none" opts out of automatic retries
	HeaderDuplicateOf = "Outrigger-Duplicate-Of" // on the reply to a twin, the id of the call that it repeats
	HeaderLabels      = "Outrigger-Labels"       // on a request, its labels, as in "team=search,version=v41". It is not forwarded
	HeaderResult      = "Outrigger-Result"       // on the reply to a promised call or its twin, the URL that says what became of it
)

// Redacted stands in a record wherever a secret was.
const Redacted = "[REDACTED]"
