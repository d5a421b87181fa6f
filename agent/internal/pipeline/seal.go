package pipeline

import (
	"net/http"
	"slices"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/upstream"
	"github.com/outrigger-io/outrigger/agent/internal/verdict"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/seal"
)

// How long a failed call waits for the rest of its request, in order to seal it.
const (
	// Limit: silence in the rest of a failed call's body, after which it is not sealed.
	uploadPatience = 2 * time.Second
	// Limit: the whole wait for that body.
	uploadTotal = 30 * time.Second
	// A gRPC stream may be waiting for the answer before it ends.
	grpcPatience = 100 * time.Millisecond
)

// sealable leaves out upgrades, which are of no use without the application at the other end.
func (l *live) sealable() bool {
	return !l.Unlisted && l.API.Record.Seal && l.request.Header["Upgrade"] == nil
}

// finishUpload reads what the API did not of a request that could be sealed.
func (l *live) finishUpload(patience time.Duration) {
	limit := l.API.Retry.MaxBody
	switch {
	case !l.sealable() || l.request.ContentLength > limit:
	case verdict.IsGRPC(l.request.Header):
		l.upload.readAhead(limit, grpcPatience, grpcPatience)
	default:
		l.upload.readAhead(limit, patience, uploadTotal)
	}
}

// worthSendingAgain is false for a read that the API refused or that its caller
// no longer wants. Its credentials are then not kept.
func (l *live) worthSendingAgain() bool {
	over := l.Outcome == call.Permanent || l.Outcome == call.Unauthorized || l.Cause == call.CauseCallerLeft
	return !over || !upstream.IsRead(l.Method) || slices.Contains(l.API.Retry.Methods, l.Method)
}

// seal arranges for the exact request to be in the record, or says why it cannot be.
func (l *live) seal() call.Reason {
	if !l.sealable() || !l.worthSendingAgain() {
		return call.ReasonNotSealed
	}
	request, retry := l.request, &l.API.Retry
	size, whole := l.upload.kept()
	if max(size, request.ContentLength) > retry.MaxBody {
		return call.ReasonBodyTooLarge
	}
	if !whole || len(l.config.keys.Keys) == 0 {
		return call.ReasonNotSealed
	}
	l.envelope, l.Keyed = envelope{body: l.upload, seal: l.sealRequest}, hasKey(l.API, request.Header)
	return ""
}

func (l *live) sealRequest(body []byte) ([]byte, error) {
	request := l.request
	return l.config.keys.Seal(l.ID, &seal.Request{
		API:     l.API.Name,
		Method:  request.Method,
		Origin:  origin(request.URL),
		Target:  target(request.URL),
		Host:    request.Host,
		Header:  request.Header,
		Trailer: request.Trailer,
		Body:    body,
		HTTP2:   request.ProtoMajor == 2,

		PartitionBy: l.API.PartitionBy,
	})
}

func hasKey(api *policy.API, header http.Header) bool {
	name := api.Retry.Idempotency.Header
	return name != "" && header.Get(name) != ""
}
