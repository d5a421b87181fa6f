package pipeline

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/upstream"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// smallBody is the size up to which a body of known length is read before it is sent.
const smallBody = 64 << 10

// live is the application's own attempt. It is also the body of the response
// that the application gets, since closing that ends the attempt.
type live struct {
	attempt
	shown    http.Response
	optedOut bool
	cancel   context.CancelCauseFunc // nil without a timeout
}

// Forward makes a live call, and returns the API's response or the agent's own.
// It takes over the request, whose URL must be absolute and whose hop-by-hop
// headers must be gone. resolved, if valid, is the address that the application
// was connecting to. The caller must close the body, which for status 101 is
// also an io.Writer.
func (p *Pipeline) Forward(request *http.Request, resolved netip.AddrPort) *http.Response {
	config := p.config.Load()
	optedOut := takeOwnHeaders(request.Header)
	if request.ContentLength == 0 {
		request.Body = http.NoBody
	}
	host, port := request.URL.Hostname(), policy.Port(request.URL)
	if config.policy.Bypassed(host, port) {
		return p.pass(request, resolved)
	}

	l := &live{optedOut: optedOut}
	l.pipeline, l.config, l.request, l.resolved = p, config, request, resolved
	l.Kind, l.ID, l.Start = call.KindLive, call.NewID(), time.Now()
	l.Method, l.URL, l.RequestHeader = request.Method, origin(request.URL)+target(request.URL), request.Header
	if l.API = config.policy.Match(request.URL); l.API != nil {
		l.Record.API = l.API.Name
		p.credentials.remember(l.API, request.Header, l.Start)
		l.addKey()
	} else {
		l.API, l.Unlisted = config.policy.Unlisted, true
		l.Record.API = p.unlisted.name(config.policy, host, port)
	}

	response := l.run()
	response.Header[call.HeaderCallID] = []string{l.ID.String()}
	return closeIfEarly(response, request, l.upload)
}

func (l *live) run() *http.Response {
	ctx := l.request.Context()
	if err := l.takeBody(); err != nil {
		l.judgeFailure(ctx, &upstream.Error{Cause: call.CauseCallerLeft, Err: err})
		return l.failed()
	}
	if !l.admit(ctx) || !l.sendInTime(ctx) {
		return l.failed()
	}
	l.show()
	l.judgeReply()
	if l.Outcome != call.Delivered {
		return l.failed()
	}
	return &l.shown
}

// takeBody arranges for the request's body to be kept as far as the record or a seal needs it.
func (l *live) takeBody() error {
	request := l.request
	switch length := request.ContentLength; {
	case length == 0:
		l.setBody(nil)
	case length > 0 && length <= smallBody && request.Header["Expect"] == nil:
		body := make([]byte, length+1) // one more, to read on to the end and the trailers
		n, err := readAll(request.Body, body)
		l.setBody(body[:n])
		if err != nil {
			l.upload.err = err
			return err
		}
	default:
		l.upload = &tee{source: request.Body, keep: l.recordLimit()}
		if l.sealable() && length <= l.API.Retry.MaxBody {
			l.upload.keep = max(l.upload.keep, l.API.Retry.MaxBody)
		}
		request.Body = io.NopCloser(l.upload)
	}
	return nil
}

// readAll reads to the end of a body that is shorter than the buffer.
func readAll(body io.Reader, buffer []byte) (int, error) {
	for n := 0; n < len(buffer); {
		m, err := body.Read(buffer[n:])
		if n += m; errors.Is(err, io.EOF) {
			return n, nil
		} else if err != nil {
			return n, err
		}
	}
	return len(buffer), errors.New("the body is longer than its Content-Length")
}

// sendInTime sends under the API's timeout, which an upload that is still moving does not use up.
func (l *live) sendInTime(ctx context.Context) bool {
	timeout := l.API.Timeout
	if timeout <= 0 {
		return l.send(ctx, 0)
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
	answered := l.send(ctx, 0)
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

// addKey gives a write the API's idempotency key, if the policy asks and the application gave none.
func (l *live) addKey() {
	key := l.API.Retry.Idempotency
	if key.Add && key.Header != "" && !upstream.IsRead(l.Method) && l.request.Header.Get(key.Header) == "" {
		l.request.Header.Set(key.Header, l.ID.String())
	}
}

// takeOwnHeaders removes the Outrigger-* headers, and reports whether one asked for no retry.
func takeOwnHeaders(header http.Header) (optedOut bool) {
	optedOut = strings.EqualFold(first(header, call.HeaderRetry), "none")
	for name := range header {
		if strings.HasPrefix(name, "Outrigger-") {
			delete(header, name)
		}
	}
	return optedOut
}

func origin(u *url.URL) string { return u.Scheme + "://" + u.Host }

// target is the path and query as they were received.
func target(u *url.URL) string {
	path := upstream.Path(u)
	if path == "" {
		path = "/"
	}
	if u.RawQuery != "" || u.ForceQuery {
		return path + "?" + u.RawQuery
	}
	return path
}
