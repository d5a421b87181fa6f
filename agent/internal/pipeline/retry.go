package pipeline

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/seal"
)

// maxRetryReply is how much of the reply to a retry is read. Nobody waits for the rest.
const maxRetryReply = 8 << 20

// Retry carries out an order and records the result. It reports whether the gate refused it.
func (p *Pipeline) Retry(ctx context.Context, order *control.Retry) (gated bool) {
	a := p.ordered(order)
	defer a.finish()

	sealed, err := a.config.keys.Open(a.ID, order.Sealed)
	if err == nil {
		a.request, err = unsealedRequest(sealed)
	}
	if err != nil {
		a.decline(call.CauseUnsealable, err.Error())
		return false
	}
	api := a.config.policy.API(sealed.API)
	if api == nil || ctx.Err() != nil {
		a.decline(call.CauseAgentBusy, "the agent is stopping, or its policy lacks this API")
		return false
	}

	// The sender of other workloads' retries must not be a way to reach other addresses.
	if api.Retry.Via == a.config.keys.Workload && !staysWithin(api, a.request) {
		a.decline(call.CauseUnsealable, "the sealed request is for an address that this API does not match")
		return false
	}

	header := a.request.Header
	a.RequestHeader, a.Replaced = header, p.credentials.refresh(api, header, call.CreatedAt(a.ID))
	a.API, a.Record.API = api, api.Name
	a.Method, a.URL, a.Keyed = sealed.Method, sealed.Origin+sealed.Target, hasKey(api, header)
	a.Credentials = fingerprint(a.config.keys.Keys[0], api, header)
	// A request transform may bring credentials of its own, which only sending can test.
	if a.Credentials == order.RejectedCredentials && !api.TransformsRequests() {
		a.decline(call.CauseSameLogin, "")
		return false
	}

	timeout := time.Duration(order.TimeoutMs) * time.Millisecond
	if timeout <= 0 {
		timeout = api.Retry.Timeout
	}
	attemptCtx, cancel := context.WithTimeoutCause(ctx, timeout, errTimeout)
	defer cancel()
	if !a.admit(attemptCtx) {
		a.Declined = true
		return true
	}
	a.setBody(sealed.Body)
	if !a.send(attemptCtx, int(order.Attempt)) {
		a.Declined = a.Outcome == call.NotSent && a.Cause == call.CauseAgentLost
		return false
	}
	defer a.response.Body.Close()
	a.judgeReply()
	if !isStream(a.response) || a.isGRPC() {
		_, _ = io.CopyN(io.Discard, &a.download, maxRetryReply) // the tee keeps the error
		a.judgeEnd(ctx.Err() != nil)
	}
	return false
}

// Decline records that an order was not tried.
func (p *Pipeline) Decline(order *control.Retry, cause call.Cause) {
	a := p.ordered(order)
	a.decline(cause, "")
	a.finish()
}

func (p *Pipeline) ordered(order *control.Retry) *attempt {
	a := p.answer(call.KindRetry, order.OrderId, order.Api)
	copy(a.ID[:], order.CallId)
	copy(a.TraceID[:], order.TraceId)
	copy(a.SpanID[:], order.SpanId)
	return a
}

// answer begins the record of an order. An API that the policy lacks gets the settings of unlisted hosts.
func (p *Pipeline) answer(kind call.Kind, orderID []byte, api string) *attempt {
	a := &attempt{pipeline: p, config: p.config.Load()}
	a.Kind, a.Start, a.Record.API = kind, time.Now(), api
	copy(a.OrderID[:], orderID)
	if a.API = a.config.policy.API(api); a.API == nil {
		a.API = a.config.policy.Unlisted
	}
	return a
}

func (a *attempt) decline(cause call.Cause, detail string) {
	a.Declined, a.Outcome, a.Cause, a.Error = true, call.NotSent, cause, detail
}

// staysWithin looks at the Host header too, which a corporate proxy routes by.
func staysWithin(api *policy.API, request *http.Request) bool {
	named := *request.URL
	named.Host = cmp.Or(request.Host, named.Host)
	return api.Covers(request.URL) && api.Covers(&named)
}

func unsealedRequest(sealed *seal.Request) (*http.Request, error) {
	u, err := url.ParseRequestURI(sealed.Origin + sealed.Target)
	if err != nil {
		return nil, errors.New("the sealed request has no valid URL") // err would quote it
	}
	request := &http.Request{
		Method:        sealed.Method,
		URL:           u,
		ProtoMajor:    1,
		ProtoMinor:    1,
		Host:          sealed.Host,
		Header:        sealed.Header,
		ContentLength: int64(len(sealed.Body)),
	}
	if len(sealed.Trailer) > 0 && len(sealed.Body) > 0 {
		request.Trailer, request.ContentLength = sealed.Trailer, -1
	}
	if isGRPC(sealed.Header) {
		request.ProtoMajor, request.ProtoMinor = 2, 0
	}
	return request, nil
}
