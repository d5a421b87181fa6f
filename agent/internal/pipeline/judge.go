package pipeline

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/agent/internal/transform"
	"github.com/outrigger-io/outrigger/agent/internal/twins"
	"github.com/outrigger-io/outrigger/agent/internal/upstream"
	"github.com/outrigger-io/outrigger/agent/internal/verdict"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/identity"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/redact"
)

const (
	// Limit: how much of a reply an outcomes rule sees.
	ruleBodyLimit = 64 << 10
	// Limit: how long a reply is held back while a rule or a promise needs its body.
	replyPatience = 2 * time.Second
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
		a.ResponseHeader, a.Status = lost.Header, lost.Status
		a.accept(a.verdictOn(verdict.Reply{Status: lost.Status, Header: lost.Header}))
		a.Cause = failure.Cause
	case errors.Is(context.Cause(ctx), errTimeout):
		a.Cause, a.failure, a.APIFailure = call.CauseTimeout, errTimeout, failure.Cause != call.CauseTransform
	case ctx.Err() != nil && a.Kind == call.KindRetry:
		a.Cause = call.CauseAgentLost
	case ctx.Err() != nil || uploadErr != nil:
		a.Cause = call.CauseCallerLeft
		// Time that the caller spent uploading says nothing about the API.
		waited := time.Since(a.Start) - a.LimitWait
		if a.upload != nil {
			waited = min(waited, a.upload.silence())
		}
		a.APIFailure = (uploaded || !failure.Sent) && failure.Cause != call.CauseTransform && !failure.Local &&
			a.permit.Abandoned(waited, a.API.Breaker.AbandonedAfter)
	case refused && refusal.Permanent:
		a.Outcome = call.Permanent
	default:
		a.APIFailure = failure.Cause != call.CauseTransform && !failure.Local && !errors.Is(failure, upstream.ErrLoop)
	}
	a.Error = a.failure.Error()
	a.report()
}

// judge takes the API's reply to a live call.
func (l *live) judge() {
	l.show()
	l.repeated = l.twin.Found() || l.response.StatusCode == http.StatusInternalServerError && identity.MarkedAsRetry(l.request.Header)
	l.download.keep = l.recordLimit()
	if l.judgeReply().Unproven {
		l.identified, l.Identity, l.twin, l.DuplicateOf = false, call.Identity{}, twins.Match{}, uuid.Nil // so it settles nothing
	}
}

// judgeReply judges a response by its header, and by the start of its body where
// that matters. The end of the body may still change the verdict.
func (a *attempt) judgeReply() verdict.Verdict {
	response := a.response
	a.download.source, a.Status = response.Body, response.StatusCode
	a.FirstByte, a.streams = time.Since(a.Start), isStream(response)
	if isEventStream(response.Header) && first(response.Header, "Content-Encoding") == "" {
		a.events = new(verdict.Events)
		a.download.source = io.TeeReader(a.download.source, a.events)
	}
	if len(a.API.Record.Extract) > 0 {
		a.searchReply()
	}
	a.download.start = a.pipeline.budget.Buffer(min(response.ContentLength, a.download.keep))
	v := a.verdictOn(verdict.Reply{Status: a.Status, Header: response.Header, Body: a.startOfReply})
	a.accept(v)
	// A stream may never end, and would hold a half-open trial for as long.
	if a.APIFailure || a.streams && !a.isGRPC() {
		a.report()
	}
	return v
}

func (a *attempt) verdictOn(reply verdict.Reply) verdict.Verdict {
	request := a.request
	return verdict.Of(a.API, verdict.Call{
		Method: request.Method, URL: request.URL, Header: request.Header,
		Retry: a.Kind == call.KindRetry, MaybeApplied: a.maybeApplied, Keyed: hasKey(a.API, request.Header),
	}, reply, time.Now())
}

func (a *attempt) accept(v verdict.Verdict) {
	a.Outcome, a.Cause, a.APIFailure, a.RetryAfter, a.Error = v.Outcome, v.Cause, v.APIFailure, v.RetryAfter, v.Detail
}

func (a *attempt) startOfReply() []byte {
	if isStream(a.response) {
		return nil
	}
	a.download.readAhead(ruleBodyLimit, replyPatience, replyPatience)
	body := a.download.capture(ruleBodyLimit).Data
	return redact.Inflated(body, first(a.response.Header, "Content-Encoding"), ruleBodyLimit)
}

// judgeEnd judges the end of the reply's body. gone tells that the reader's context has ended.
func (a *attempt) judgeEnd(gone bool) {
	ended, err := a.download.state()
	awaitsStatus := a.isGRPC() && a.Outcome == call.Delivered && first(a.response.Header, "Grpc-Status") == ""
	switch {
	case ended && awaitsStatus:
		a.accept(verdict.OfGRPC(first(a.response.Trailer, "Grpc-Status")))
	case err != nil && !gone:
		a.judgeCut("the reply was cut off: "+err.Error(), awaitsStatus)
	case a.Outcome == call.Delivered && a.endsInError(): // on which an SDK hangs up
		a.judgeCut("the stream ended with an error event", false)
	case awaitsStatus:
		a.Outcome, a.Cause = call.Unknown, call.CauseCallerLeft
	}
}

func (a *attempt) judgeCut(detail string, awaitsStatus bool) {
	a.Cause, a.Error, a.APIFailure = call.CauseCutBody, detail, true
	if a.Outcome == call.Delivered && (awaitsStatus || upstream.IsRead(a.Method)) {
		a.Outcome = call.Unknown
	}
}

func (a *attempt) isGRPC() bool {
	return a.response.StatusCode == http.StatusOK && verdict.IsGRPC(a.response.Header)
}

// isStream reports whether a reply is of a kind that is read while it is being made.
func isStream(response *http.Response) bool {
	kind := first(response.Header, "Content-Type")
	return response.StatusCode == http.StatusSwitchingProtocols || response.ContentLength < 0 &&
		(isEventStream(response.Header) || strings.Contains(kind, "ndjson") || strings.HasPrefix(kind, "application/grpc"))
}

func isEventStream(header http.Header) bool {
	return strings.HasPrefix(first(header, "Content-Type"), "text/event-stream")
}

// first is Header.Get for a name that is already canonical.
func first(header http.Header, name string) string {
	if values := header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}
