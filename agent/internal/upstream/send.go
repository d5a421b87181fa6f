package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// maxRefusals bounds the tries of a request that HTTP/2 servers turn away unprocessed.
const maxRefusals = 3

var identity = []string{"identity"}

// send follows one request through the transport.
type send struct {
	resolved netip.AddrPort
	allowed  int32 // how often it may be written
	trace    httptrace.ClientTrace

	written     atomic.Int32
	connected   atomic.Bool
	handshaking atomic.Bool
}

type sendKey struct{}

func sendOf(ctx context.Context) *send { return ctx.Value(sendKey{}).(*send) }

func (s *send) spent() bool { return s.written.Load() >= s.allowed }

// IsRead reports whether the method is one that RFC 9110 calls safe.
func IsRead(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions || method == http.MethodTrace
}

// Send makes one attempt at a request, and follows no redirect. A valid
// resolved address is where a direct connection goes, instead of the URL's host.
//
// A request is written again in two cases only: a read whose kept-alive
// connection turns out to be dead, and a request with GetBody that an HTTP/2
// server declared unprocessed. Send may add an empty User-Agent to the header.
func (p *Pool) Send(ctx context.Context, api *policy.API, request *http.Request, resolved netip.AddrPort) (*http.Response, *Error) {
	c, failure := p.client(api)
	if failure != nil {
		return nil, failure
	}
	body := request.Body
	for try := 1; ; try++ {
		response, failure := c.send(ctx, request, body, resolved)
		if failure == nil || request.ProtoMajor != 2 || !unprocessed(failure.Err) {
			return response, failure
		}
		failure.Sent = false
		if request.GetBody == nil || try == maxRefusals {
			return nil, failure
		}
		var err error
		if body, err = request.GetBody(); err != nil {
			return nil, failure
		}
	}
}

func (c *client) send(ctx context.Context, request *http.Request, body io.ReadCloser, resolved netip.AddrPort) (*http.Response, *Error) {
	s := &send{resolved: resolved, allowed: 1}
	if IsRead(request.Method) {
		s.allowed = 2
	}
	s.trace.WroteHeaders = func() { s.written.Add(1) }
	s.trace.GotConn = func(httptrace.GotConnInfo) { s.connected.Store(true) }
	if request.URL.Scheme == "https" {
		s.trace.TLSHandshakeStart = func() { s.handshaking.Store(true) }
		s.trace.TLSHandshakeDone = func(_ tls.ConnectionState, err error) { s.handshaking.Store(err != nil) }
	}
	empty := body == nil || body == http.NoBody
	if request.ProtoMajor == 2 && empty && !IsRead(request.Method) {
		// HTTP/2 repeats an empty request in a loop of its own, which only cancelling stops.
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(ctx)
		s.trace.GotConn = func(httptrace.GotConnInfo) {
			s.connected.Store(true)
			if s.spent() {
				cancel(errNoResend)
			}
		}
	}

	out := request.WithContext(httptrace.WithClientTrace(context.WithValue(ctx, sendKey{}, s), &s.trace))
	out.Body, out.GetBody, out.Close, out.RequestURI = body, nil, false, ""
	out.Host = cmp.Or(request.Host, request.URL.Host)
	out.URL = c.wireURL(out, resolved)
	if _, ok := out.Header["User-Agent"]; !ok {
		out.Header["User-Agent"] = nil
	}
	if empty && out.Header["Content-Length"] != nil {
		out.Body, out.TransferEncoding = http.NoBody, identity // keeps "Content-Length: 0" on a DELETE
	}

	response, err := c.transport(out).RoundTrip(out)
	switch {
	case err == nil:
		return response, nil
	case errors.Is(context.Cause(ctx), errNoResend):
		return nil, &Error{Cause: call.CauseReset, Sent: true, Err: errNoResend}
	case s.connected.Load():
		return nil, broken(err)
	default:
		return nil, unsent(err, s.handshaking.Load())
	}
}

// wireURL is the URL that makes the transport write the target as it was received.
func (c *client) wireURL(request *http.Request, resolved netip.AddrPort) *url.URL {
	u := request.URL
	reescaped := u.RawPath != "" && u.EscapedPath() != u.RawPath && Path(u) == u.RawPath
	// Without a certificate to vouch for the name, a connection is only as good as its address.
	byAddress := resolved.IsValid() && u.Scheme == "http" && c.via == nil
	if !reescaped && !byAddress {
		return u
	}
	wire := *u
	if byAddress {
		wire.Host = resolved.String()
	}
	if reescaped {
		wire.Opaque = u.RawPath
		if strings.HasPrefix(u.RawPath, "//") || c.via != nil && u.Scheme == "http" {
			wire.Opaque = "//" + request.Host + u.RawPath
		}
	}
	return &wire
}

// Path is the URL's path as it was received, even where net/url would escape it otherwise.
func Path(u *url.URL) string {
	if u.RawPath != "" {
		if decoded, err := url.PathUnescape(u.RawPath); err == nil && decoded == u.Path {
			return u.RawPath
		}
	}
	return u.EscapedPath()
}

// unprocessed reports whether an HTTP/2 server promised that it did nothing with
// the request (RFC 9113, 8.7). net/http gives this as text only; if the text
// changes, such calls count as possibly sent, which is safe.
func unprocessed(err error) bool {
	text := err.Error()
	return strings.HasPrefix(text, "http2: Transport: cannot retry err [") &&
		(strings.Contains(text, "graceful shutdown GOAWAY") || strings.Contains(text, "REFUSED_STREAM"))
}
