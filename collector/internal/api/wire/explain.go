package wire

import (
	"maps"
	"slices"

	"github.com/outrigger-io/outrigger/shared/call"
)

const (
	noAttemptUsed = " Waiting uses up no retries."
	byHand        = "It is sent again only if someone retries it."
	cannotResend  = "Outrigger cannot send it again; the application has to."
)

var explanations = map[call.Reason]Explanation{
	call.ReasonBackoff:      {"The last attempt failed in a way that may pass.", "It is retried when its backoff ends."},
	call.ReasonRetryAfter:   {"The API asked for a pause, with Retry-After or a spent quota.", "It is retried when that time has passed. A retry of this one call does not wait."},
	call.ReasonUnanswered:   {"The API took the last retries and did not answer them.", "One is tried after each rest. A write that the API takes, live or retried by hand, ends the rest." + noAttemptUsed},
	call.ReasonRateLimited:  {"Its account's rate limit had no room for it.", "It is retried when live calls leave room." + noAttemptUsed},
	call.ReasonRequested:    {"Someone asked for a retry.", "It is sent as soon as the breaker and the API's retry rate allow."},
	call.ReasonSending:      {"An agent is sending it now.", "The result appears when the agent reports it."},
	call.ReasonBreakerOpen:  {"The breaker of its API or its partition is open, because its recent calls failed.", "It is retried once the breaker closes." + noAttemptUsed},
	call.ReasonForcedOpen:   {"Someone is holding the breaker of its API or its partition open.", "It is retried once the override ends." + noAttemptUsed},
	call.ReasonUnhealthy:    {"The API is failing its health checks.", "It is retried once the API is healthy." + noAttemptUsed},
	call.ReasonPaused:       {"Someone paused the retries of its API or its partition.", "It is retried once they are resumed." + noAttemptUsed},
	call.ReasonRestored:     {"The database was restored from a backup, so the API may already have this call.", "It is retried once an admin releases the hold. Cancel it first if the API has it." + noAttemptUsed},
	call.ReasonInOrder:      {"An earlier call of its order key had not ended.", "It is sent when those before it have ended. Cancel one to let the next go." + noAttemptUsed},
	call.ReasonNoAgent:      {"No agent of its workload is connected.", "It is retried when one connects, or through the workload named in retry.via." + noAttemptUsed},
	call.ReasonUnauthorized: {"The API refused the credentials on the last retry.", "It waits for fresh ones, from retry.refresh_headers or a transform."},

	call.ReasonRejected:       {"The API rejected the request, and would most likely reject it again.", "Read the response, and retry it once the cause is fixed."},
	call.ReasonUnsafe:         {"The request may have reached the API, and repeating it could apply it twice.", "Check with the API. If it did not arrive, retry it and allow a duplicate."},
	call.ReasonManualMode:     {"It failed, and this API's retry.mode is manual.", byHand},
	call.ReasonMethod:         {"It failed, and its method is not among this API's retry.methods.", byHand},
	call.ReasonOptedOut:       {"It failed, and the application had sent Outrigger-Retry: none.", byHand},
	call.ReasonCallerLeft:     {"The application hung up before the answer, so it was promised no retry.", "The application may have tried again by itself; check before you retry it."},
	call.ReasonBodyTooLarge:   {"Its body is larger than retry.max_body, so no copy was kept.", cannotResend},
	call.ReasonNotSealed:      {"No sealed copy of the request was kept.", cannotResend},
	call.ReasonNotPromised:    {"The agent could not store it safely, so the application was given the failure.", "The application may have tried again by itself; check before you retry it."},
	call.ReasonAnswered:       {"It failed after the reply had begun to reach the application.", byHand},
	call.ReasonUnlisted:       {"Its host is not in the policy, so no copy was kept.", "List the host in the policy to make later calls retryable."},
	call.ReasonSuperseded:     {"A newer write has replaced all of this one, which would undo it.", "It is sent only if someone retries it and allows it to overwrite."},
	call.ReasonDuplicate:      {"It repeats another call, which carries the operation.", "If it was meant as a write of its own, retry it and allow a duplicate."},
	call.ReasonMaybeDuplicate: {"It is identical to an earlier call, but another write of its order key came between them, so it was not sent.", "If it was meant as a write of its own, retry it and allow a duplicate. Otherwise dismiss it."},
	call.ReasonRedirected:     {"The API sent its retry to another address, where it could not follow.", "Point the application at the new address, and make the call again."},
	call.ReasonUnsealable:     {"Its sealed copy could not be opened, most likely because its key has left the key ring.", "Put the key back in the ring. A call that is still waiting then goes out by itself."},
	call.ReasonRetryFailed:    {"The retry that someone asked for failed too.", byHand},
	call.ReasonMaxRetries:     {"It used all of retry.max_retries.", byHand},
	call.ReasonMaxAge:         {"It was still undelivered after retry.max_age.", byHand},
	call.ReasonEdited:         {"Someone fixed its body, and a copy has taken its place.", "It is never sent. Follow the copy."},
	call.ReasonCopyUnsent:     {"It is a fixed copy of another call, and was taken back before it was sent.", byHand},
	call.ReasonErased:         {"An admin erased a person's data from it before it was delivered.", cannotResend},
	call.ReasonCancelled:      {"Someone cancelled it.", byHand},
}

var unmatched = Explanation{"No API in the policy matches it any more.", "Its request is kept, and is sent if one does again within retry.max_age."}

// Reasons lists every reason, in alphabetical order.
func Reasons() []call.Reason { return slices.Sorted(maps.Keys(explanations)) }

// Explain says why a call is in its state, and what happens next.
func Explain(state call.State, reason call.Reason) Explanation {
	switch {
	case state == call.Success:
		return Explanation{"The API accepted it.", "Nothing more happens."}
	case state == call.Skipped && reason == call.ReasonForcedOpen:
		return Explanation{"It was never sent, because someone was holding the API's breaker open.", byHand}
	case state == call.Skipped:
		return Explanation{"It was never sent, because the API's breaker was open.", byHand}
	case state != call.Retrying && reason == call.ReasonRateLimited:
		return Explanation{"It was never sent, because its account's rate limit had no room for it.", byHand}
	case state == call.Retrying && reason == call.ReasonUnlisted:
		return unmatched
	case state != call.Retrying && reason == call.ReasonInOrder:
		return Explanation{"Its last attempt was not reported in time, so later calls of its order key were let go. That attempt did not deliver it.", byHand}
	case state != call.Retrying && reason == call.ReasonUnauthorized:
		return Explanation{"The API refused its credentials.", "Fix the credentials. A retry sends the old ones unless retry.refresh_headers or a transform replaces them."}
	}
	if e, ok := explanations[reason]; ok {
		return e
	}
	return Explanation{"It was not delivered.", byHand}
}

// ExplainUnmatched is Explain for a call that is kept, and that no API in the policy matches any more.
func ExplainUnmatched(state call.State, reason call.Reason) Explanation {
	if state == call.Retrying {
		return unmatched
	}
	return Explanation{Explain(state, reason).Why, "Its request is kept, but it can be retried only once an API in the policy matches it again."}
}
