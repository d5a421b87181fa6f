package pipeline

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/redact"
	"github.com/outrigger-io/outrigger/agent/internal/transform"
	"github.com/outrigger-io/outrigger/agent/internal/upstream"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	// ruleBodyLimit is how much of a reply the policy's outcome rules see.
	ruleBodyLimit = 64 << 10
	// replyPatience is how long a reply is held back so that its body can be read first.
	replyPatience = 2 * time.Second
	// maxRetryAfter keeps an absurd Retry-After from overflowing.
	maxRetryAfter = 365 * 24 * time.Hour
)

func (a *attempt) recordLimit() int64 {
	if a.Unlisted || a.API.Record.Bodies == policy.BodiesNone {
		return 0
	}
	return a.API.Record.MaxBody
}

// judgeFailure judges an attempt that has no response.
func (a *attempt) judgeFailure(ctx context.Context, failure *upstream.Error) {
	a.failure = failure
	a.Outcome, a.Cause = call.NotSent, failure.Cause
	if failure.Sent {
		a.Outcome = call.Unknown
	}
	uploaded, uploadErr := true, error(nil)
	if a.upload != nil {
		uploaded, uploadErr = a.upload.state()
	}
	lost, answered := errors.AsType[*transform.ResponseError](failure)
	refusal, refused := errors.AsType[*transform.Error](failure)
	switch {
	case answered:
		// The API's answer stands, though nobody will see it.
		a.ResponseHeader, a.RetryAfter = lost.Header, retryAfter(lost.Header, time.Now())
		a.judgeStatus(lost.Status)
		a.applyRule(a.API.Rule(lost.Status, lost.Header, nil))
	case errors.Is(context.Cause(ctx), errTimeout):
		a.Cause, a.failure, a.APIFailure = call.CauseTimeout, errTimeout, failure.Cause != call.CauseTransform
	case ctx.Err() != nil && a.Kind == call.KindRetry:
		a.Cause = call.CauseAgentLost
	case ctx.Err() != nil || uploadErr != nil:
		a.Cause = call.CauseCallerLeft
		// Time that the caller spent uploading says nothing about the API.
		waited := time.Since(a.Start)
		if a.upload != nil {
			waited = min(waited, a.upload.silence())
		}
		limit := a.API.Breaker.AbandonedAfter
		a.APIFailure = limit > 0 && waited >= limit && (uploaded || !failure.Sent) && failure.Cause != call.CauseTransform
	case refused && refusal.Permanent:
		a.Outcome = call.Permanent
	default:
		a.APIFailure = failure.Cause != call.CauseTransform && !errors.Is(failure, upstream.ErrLoop)
	}
	a.Error = a.failure.Error()
	a.report()
}

// judgeReply judges a response by its header, and by the start of its body if a
// rule asks. The end of the body may still change the verdict.
func (a *attempt) judgeReply() {
	response := a.response
	a.download.source, a.download.keep = response.Body, a.recordLimit()
	a.judgeStatus(response.StatusCode)
	if code := first(response.Header, "Grpc-Status"); code != "" && a.isGRPC() {
		a.judgeGRPC(code)
	}
	if len(a.API.Outcomes) > 0 {
		a.applyRule(a.API.Rule(a.Status, response.Header, a.bodyForRules()))
	}
	if a.Outcome != call.Delivered {
		a.Cause = call.CauseStatus
		a.RetryAfter = retryAfter(response.Header, time.Now())
	}
	// A stream may never end, and would hold a half-open trial for as long.
	if a.APIFailure || isStream(response) && !a.isGRPC() {
		a.report()
	}
}

func (a *attempt) judgeStatus(status int) {
	a.Status, a.Outcome, a.APIFailure = status, call.OutcomeOf(status), call.TripsBreaker(status)
}

func (a *attempt) bodyForRules() []byte {
	if !a.API.RulesNeedBody(a.Status) || isStream(a.response) {
		return nil
	}
	a.download.readAhead(ruleBodyLimit, replyPatience, replyPatience)
	body := a.download.capture(ruleBodyLimit).Data
	return redact.Inflated(body, first(a.response.Header, "Content-Encoding"), ruleBodyLimit)
}

func (a *attempt) applyRule(rule *policy.OutcomeRule) {
	if rule == nil {
		return
	}
	a.Outcome = rule.Outcome
	if rule.TripsBreaker != nil {
		a.APIFailure = *rule.TripsBreaker
	}
}

// judgeEnd judges the end of the reply's body. gone tells that the reader's context has ended.
func (a *attempt) judgeEnd(gone bool) {
	ended, err := a.download.state()
	awaitsStatus := a.isGRPC() && a.Outcome == call.Delivered && first(a.response.Header, "Grpc-Status") == ""
	switch {
	case ended && awaitsStatus:
		a.judgeGRPC(first(a.response.Trailer, "Grpc-Status"))
	case err != nil && !gone:
		a.Cause, a.Error, a.APIFailure = call.CauseCutBody, "the reply was cut off: "+err.Error(), true
		if a.Outcome == call.Delivered && (awaitsStatus || upstream.IsRead(a.Method)) {
			a.Outcome = call.Unknown
		}
	case awaitsStatus:
		a.Outcome, a.Cause = call.Unknown, call.CauseCallerLeft
	}
}

func (a *attempt) isGRPC() bool {
	return a.response.StatusCode == http.StatusOK && isGRPC(a.response.Header)
}

// judgeGRPC gives each gRPC status the outcome of its nearest HTTP status.
func (a *attempt) judgeGRPC(code string) {
	switch code {
	case "0":
		return
	case "14": // UNAVAILABLE
		a.Outcome, a.APIFailure = call.Transient, true
	case "8": // RESOURCE_EXHAUSTED
		a.Outcome = call.Transient
	case "16": // UNAUTHENTICATED
		a.Outcome = call.Unauthorized
	case "1": // CANCELLED
		a.Outcome = call.Unknown
	case "", "2", "4", "13", "15": // none, UNKNOWN, DEADLINE_EXCEEDED, INTERNAL, DATA_LOSS
		a.Outcome, a.APIFailure = call.Unknown, true
	default:
		a.Outcome = call.Permanent
	}
	a.Cause, a.Error = call.CauseStatus, "grpc-status "+strconv.Quote(code)
}

// isGRPC leaves out gRPC-Web, whose status is inside the body.
func isGRPC(header http.Header) bool {
	rest, ok := strings.CutPrefix(first(header, "Content-Type"), "application/grpc")
	return ok && !strings.HasPrefix(rest, "-")
}

// isStream reports whether a reply is of a kind that is read while it is being made.
func isStream(response *http.Response) bool {
	kind := first(response.Header, "Content-Type")
	return response.StatusCode == http.StatusSwitchingProtocols || response.ContentLength < 0 &&
		(strings.HasPrefix(kind, "text/event-stream") || strings.Contains(kind, "ndjson") || strings.HasPrefix(kind, "application/grpc"))
}

// retryAfter reads Retry-After. A date is measured from the API's own Date, if
// it gave one, so that its clock need not agree with ours.
func retryAfter(header http.Header, now time.Time) time.Duration {
	value := first(header, "Retry-After")
	if value == "" {
		return 0
	}
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	if date, err := http.ParseTime(first(header, "Date")); err == nil {
		now = date
	}
	return min(max(at.Sub(now), 0), maxRetryAfter)
}

// first is Header.Get for a name that is already canonical.
func first(header http.Header, name string) string {
	if values := header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}
