package pipeline

import (
	"net/http"
	"slices"
	"time"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/seal"
)

// How long a failed call waits for the rest of its request, in order to seal it.
const (
	uploadPatience = 2 * time.Second
	uploadTotal    = 30 * time.Second
	// A gRPC stream may be waiting for the answer before it ends.
	grpcPatience = 100 * time.Millisecond
)

// failed answers a live call that was not delivered, once it is settled who owns
// it, or one whose reply was lost in a transform.
func (l *live) failed() *http.Response {
	if l.Outcome != call.Delivered {
		l.finishUpload()
		if l.Reason = l.whyNotPromised(l.seal()); l.Reason == "" {
			l.promise()
		}
	}

	var response *http.Response
	switch {
	case l.Promised && l.API.Retry.Mode == policy.AcceptAndQueue:
		l.release()
		response = accepted(l.ID)
	case l.response != nil:
		response = &l.shown // closing it writes the record
	default:
		l.finish()
		l.release()
		problem := problemOf(l.Cause, l.failure, l.RetryAfter)
		problem.API, problem.ID = l.Record.API, l.ID.String()
		response = problem.Response()
	}
	owner := "none"
	if l.Promised {
		owner = "scheduled"
	}
	response.Header[call.HeaderRetry] = []string{owner}
	return response
}

// promise makes the call durable, or leaves it to the application.
func (l *live) promise() {
	if l.response != nil && !isStream(l.response) {
		// The record is written before the application reads the reply.
		l.download.readAhead(l.recordLimit(), replyPatience, replyPatience)
		l.judgeEnd(l.request.Context().Err() != nil)
	}
	l.report()
	ctx := l.request.Context()
	if ctx.Err() != nil {
		l.Reason = call.ReasonCallerLeft
		return
	}
	l.Promised = true
	if err := l.pipeline.recorder.Promise(ctx, l.exchange()); err != nil {
		l.pipeline.log.Debug("a retry could not be promised", "api", l.Record.API, "call", l.ID, "error", err)
		l.Promised, l.Reason = false, call.ReasonNotPromised
		return
	}
	l.recorded = true
}

// whyNotPromised is empty for a failed call that is owed a retry. unsealed is why it has no seal, if it has none.
func (l *live) whyNotPromised(unsealed call.Reason) call.Reason {
	retry := &l.API.Retry
	repeat := call.Repeat{
		Method:          l.Method,
		Keyed:           l.Keyed,
		Age:             time.Since(l.Start) + max(retry.Backoff.Initial, l.RetryAfter) + retry.Timeout,
		KeyTTL:          retry.Idempotency.TTL,
		AllowDuplicates: retry.AllowDuplicates,
	}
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
		return call.ReasonManualMode
	case !slices.Contains(retry.Methods, l.Method) || isGRPC(l.request.Header):
		return call.ReasonMethod // a gRPC client could not read the promise
	case l.optedOut:
		return call.ReasonOptedOut
	case l.Outcome == call.Unknown && !repeat.Safe():
		return call.ReasonUnsafe
	}
	return ""
}

// sealable leaves out upgrades, which are of no use without the application at the other end.
func (l *live) sealable() bool {
	return !l.Unlisted && l.API.Record.Seal && l.request.Header["Upgrade"] == nil
}

// finishUpload reads what the API did not of a request that could be sealed.
func (l *live) finishUpload() {
	limit := l.API.Retry.MaxBody
	switch {
	case !l.sealable() || l.request.ContentLength > limit:
	case isGRPC(l.request.Header):
		l.upload.readAhead(limit, grpcPatience, grpcPatience)
	default:
		l.upload.readAhead(limit, uploadPatience, uploadTotal)
	}
}

// seal keeps the exact request in the record, or says why it cannot.
func (l *live) seal() call.Reason {
	if !l.sealable() {
		return call.ReasonNotSealed
	}
	request, retry := l.request, &l.API.Retry
	body := l.upload.capture(retry.MaxBody)
	if max(body.Size, request.ContentLength) > retry.MaxBody {
		return call.ReasonBodyTooLarge
	}
	if !body.Complete {
		return call.ReasonNotSealed
	}
	sealed, err := l.config.keys.Seal(l.ID, &seal.Request{
		API:     l.API.Name,
		Method:  request.Method,
		Origin:  origin(request.URL),
		Target:  target(request.URL),
		Host:    request.Host,
		Header:  request.Header,
		Trailer: request.Trailer,
		Body:    body.Data,
	})
	if err != nil {
		return call.ReasonNotSealed
	}
	l.Sealed, l.Keyed = sealed, hasKey(l.API, request.Header)
	return ""
}

func hasKey(api *policy.API, header http.Header) bool {
	name := api.Retry.Idempotency.Header
	return name != "" && header.Get(name) != ""
}
