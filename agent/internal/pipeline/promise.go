package pipeline

import (
	"slices"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/record"
	"github.com/outrigger-io/outrigger/agent/internal/verdict"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// promise makes the call durable, or leaves it to the application.
func (l *live) promise() {
	if l.response != nil && !isStream(l.response) {
		// The record is written before the application reads the reply.
		limit := l.recordLimit()
		if l.searchesBody() {
			limit = max(limit, ruleBodyLimit)
		}
		l.download.readAhead(limit, replyPatience, replyPatience)
		l.judgeEnd(l.request.Context().Err() != nil)
	}
	l.report()
	l.withRecord(l.storePromise)
}

func (l *live) storePromise(exchange *record.Exchange) {
	switch {
	case l.callerLeft():
		l.Reason = call.ReasonCallerLeft
		return
	case l.Sealed == nil:
		l.Reason, l.envelope = call.ReasonNotPromised, envelope{}
		return
	}
	l.Promised = true
	if err := l.promiseInChain(exchange); err != nil {
		l.pipeline.log.Debug("a retry could not be promised", "api", l.Record.API, "call", l.ID, "error", err)
		l.Promised, l.Reason = false, call.ReasonNotPromised
		return
	}
	l.recorded = true
}

// whyNotPromised is empty for a failed call that is owed a retry. unsealed is why it has no seal, if it has none.
func (l *live) whyNotPromised(unsealed call.Reason) call.Reason {
	retry := &l.API.Retry
	switch {
	case l.Unlisted:
		return call.ReasonUnlisted
	case l.Outcome == call.Permanent:
		return call.ReasonRejected
	case l.Outcome == call.Unauthorized:
		return call.ReasonUnauthorized
	case l.Cause == call.CauseCallerLeft:
		return call.ReasonCallerLeft
	case unsealed != "":
		return unsealed
	case retry.Mode == policy.Manual:
		return l.unqueuedReason(call.ReasonManualMode)
	case !slices.Contains(retry.Methods, l.Method) || verdict.IsGRPC(l.request.Header):
		return l.unqueuedReason(call.ReasonMethod) // a gRPC client could not read the promise
	case l.optedOut:
		return l.unqueuedReason(call.ReasonOptedOut)
	case (l.Outcome == call.Unknown || l.maybeApplied) && !l.safeToRepeat(max(retry.Backoff.Initial, l.RetryAfter)):
		return call.ReasonUnsafe
	}
	return ""
}

// safeToRepeat reports whether a retry that begins after the wait cannot apply the call twice.
func (l *live) safeToRepeat(wait time.Duration) bool {
	retry, began := &l.API.Retry, l.Start
	if l.twin.Found() {
		began = l.twin.Began
	}
	return call.Repeat{
		Method:          l.Method,
		Keyed:           l.Keyed && (!l.maybeApplied || l.addedKey != l.ID.String()), // or an earlier twin had another key
		Age:             time.Since(began) + wait + control.StartWithin + retry.Timeout,
		KeyTTL:          retry.Idempotency.TTL,
		AllowDuplicates: retry.AllowDuplicates,
	}.Safe()
}
