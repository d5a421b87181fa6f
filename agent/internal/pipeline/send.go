package pipeline

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/transform"
	"github.com/outrigger-io/outrigger/agent/internal/upstream"
	"github.com/outrigger-io/outrigger/shared/call"
)

// errTimeout is the cause of a context that one of the policy's timeouts ended.
var errTimeout = errors.New("the API did not answer in time")

// send sends under the API's timeout, which an upload that is still moving does not use up.
func (l *live) send(ctx context.Context) bool {
	l.withdraw = l.noteWrite()
	timeout := l.API.Timeout
	if timeout <= 0 {
		return l.transmit(ctx, 0)
	}
	ctx, l.cancel = context.WithCancelCause(ctx)
	var settled atomic.Bool
	var check func()
	check = func() {
		if left := timeout - l.upload.silence(); left > 0 && !settled.Load() {
			time.AfterFunc(left, check)
		} else if settled.CompareAndSwap(false, true) {
			l.cancel(errTimeout)
		}
	}
	defer time.AfterFunc(timeout, check).Stop()
	answered := l.transmit(ctx, 0)
	if !settled.CompareAndSwap(false, true) && answered {
		// The reply came as the time ran out, and its body is lost.
		l.response.Body.Close()
		l.response, l.Status = nil, 0
		<-ctx.Done()
		l.judgeFailure(ctx, &upstream.Error{Cause: call.CauseTimeout, Sent: true, Err: errTimeout})
		return false
	}
	return answered
}

// transmit takes the request through the transforms to the API. It reports whether
// there is a response; if not, the attempt has been judged. number is 0 for a live call.
func (a *attempt) transmit(ctx context.Context, number int) bool {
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
	a.Secrets = append(a.Secrets, secrets...)
	if err == nil {
		return response, nil
	}
	if failure, ok := errors.AsType[*upstream.Error](err); ok {
		return nil, failure
	}
	_, unsent := errors.AsType[*transform.Error](err)
	return nil, &upstream.Error{Cause: call.CauseTransform, Sent: !unsent, Err: err}
}
