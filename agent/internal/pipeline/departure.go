package pipeline

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/upstream"
)

// departureInterval is how often the caller of an unfinished upload is looked for.
const departureInterval = 200 * time.Millisecond

var errCallerLeft = errors.New("the caller closed its connection")

// watchCaller returns the request with a context that ends when its caller leaves. An
// HTTP/1 server sees to that only once the body has been read to its end.
func watchCaller(request *http.Request, upload *tee) *http.Request {
	caller := upstream.CallerOf(request.Context())
	if caller == nil || request.ProtoMajor != 1 {
		return request
	}
	ctx, cancel := context.WithCancelCause(request.Context()) // freed with the request's, which for such a body ends with the call
	var look func()
	look = func() {
		switch ended, _ := upload.state(); {
		case ended || ctx.Err() != nil:
		case caller.Left():
			cancel(errCallerLeft)
		default:
			time.AfterFunc(departureInterval, look)
		}
	}
	time.AfterFunc(departureInterval, look)
	return request.WithContext(ctx)
}

// callerLeft asks the connection itself, since the context hears of it a moment later.
func (l *live) callerLeft() bool {
	ctx := l.request.Context()
	caller := upstream.CallerOf(ctx)
	return ctx.Err() != nil || caller != nil && caller.Left()
}
