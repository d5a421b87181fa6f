package pipeline

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/gate"
	"github.com/outrigger-io/outrigger/agent/internal/record"
	"github.com/outrigger-io/outrigger/agent/internal/transform"
	"github.com/outrigger-io/outrigger/agent/internal/upstream"
	"github.com/outrigger-io/outrigger/shared/call"
)

// errTimeout is the cause of a context that one of the policy's timeouts ended.
var errTimeout = errors.New("the API did not answer in time")

// attempt is one try at a call, from the gate to its record.
type attempt struct {
	record.Exchange
	pipeline *Pipeline
	config   *config

	request  *http.Request
	resolved netip.AddrPort // where the application was connecting, if it was redirected
	upload   *tee
	response *http.Response
	download tee
	failure  error // why there is no response

	permit   gate.Permit
	holding  bool // the permit has yet to be reported
	recorded bool
}

// admit asks the gate, and notes its refusal.
func (a *attempt) admit(ctx context.Context) bool {
	if a.Record.API == otherHosts {
		return true // unrelated hosts must not share a breaker
	}
	permit, refusal := a.pipeline.gate.Acquire(ctx, a.Record.API, a.API, a.Unlisted)
	if refusal != nil {
		a.Outcome, a.Cause, a.RetryAfter = call.NotSent, refusal.Cause, refusal.RetryAfter
		return false
	}
	a.permit, a.holding, a.WouldRefuse = permit, true, permit.WouldRefuse
	return true
}

// report tells the gate how the attempt went. Only the first call counts.
func (a *attempt) report() {
	if !a.holding {
		return
	}
	a.holding = false
	switch {
	case a.APIFailure:
		a.permit.Report(gate.Failure)
	case a.Status != 0 || a.Outcome == call.Delivered:
		a.permit.Report(gate.Success)
	default:
		a.permit.Report(gate.Neutral)
	}
}

// setBody gives the request a body that is in memory, which the transport then
// writes in one piece with the header.
func (a *attempt) setBody(body []byte) {
	a.upload = whole(body)
	a.request.GetBody = func() (io.ReadCloser, error) {
		if len(body) == 0 {
			return http.NoBody, nil
		}
		return io.NopCloser(bytes.NewReader(body)), nil
	}
	a.request.Body, _ = a.request.GetBody()
}

// send takes the request through the transforms to the API. It reports whether
// there is a response; if not, the attempt has been judged. number is 0 for a live call.
func (a *attempt) send(ctx context.Context, number int) bool {
	var failure *upstream.Error
	if len(a.API.Transforms) == 0 || a.Unlisted {
		a.response, failure = a.pipeline.upstream.Send(ctx, a.API, a.request, a.resolved)
	} else {
		a.response, failure = a.sendTransformed(ctx, number)
	}
	if failure != nil {
		a.judgeFailure(ctx, failure)
		return false
	}
	return true
}

type roundTripperFunc func(*http.Request) (*http.Response, error)

func (f roundTripperFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func (a *attempt) sendTransformed(ctx context.Context, number int) (*http.Response, *upstream.Error) {
	a.pipeline.recorder.Conceal(a.API, a.request.Header) // a plugin may log it
	next := roundTripperFunc(func(request *http.Request) (*http.Response, error) {
		request.Trailer = a.request.Trailer // a clone's would stay empty
		// By name: credentials that a plugin adds must not go to an address that the application chose.
		response, failure := a.pipeline.upstream.Send(request.Context(), a.API, request, netip.AddrPort{})
		if failure != nil {
			return nil, failure
		}
		return response, nil
	})
	request := a.request.WithContext(ctx)
	if path := upstream.Path(request.URL); path != request.URL.EscapedPath() {
		exact := *request.URL // a signature must cover the bytes that are sent
		exact.Opaque = "//" + exact.Host + path
		request.URL = &exact
	}
	response, secrets, err := a.pipeline.transforms.RoundTrip(a.API, transform.Attempt{CallID: a.ID, Number: number}, request, next)
	a.Secrets = secrets
	if err == nil {
		return response, nil
	}
	if failure, ok := errors.AsType[*upstream.Error](err); ok {
		return nil, failure
	}
	_, unsent := errors.AsType[*transform.Error](err)
	return nil, &upstream.Error{Cause: call.CauseTransform, Sent: !unsent, Err: err}
}

// exchange is the attempt as it stands, for the recorder.
func (a *attempt) exchange() *record.Exchange {
	a.Duration = time.Since(a.Start)
	if a.upload != nil {
		a.RequestBody = a.upload.capture(a.recordLimit())
		a.RequestBody.Size = max(a.RequestBody.Size, a.request.ContentLength)
	}
	if a.response != nil {
		a.ResponseHeader = a.response.Header
		a.ResponseBody = a.download.capture(a.recordLimit())
	}
	return &a.Exchange
}

// finish settles the permit and writes the record, unless that has been done.
func (a *attempt) finish() {
	a.report()
	if !a.recorded {
		a.recorded = true
		a.pipeline.recorder.Record(a.exchange())
	}
}
