package proxy

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/elazarl/goproxy"

	"github.com/outrigger-io/outrigger/agent/internal/pipeline"
	"github.com/outrigger-io/outrigger/agent/internal/upstream"
)

// exchange is one request on its way through goproxy. It is the request's
// context, and then the body that goproxy copies, which lets it flush, abort and
// switch protocols where goproxy would not.
type exchange struct {
	context.Context
	proxy    *Proxy
	writer   http.ResponseWriter // nil on the lean path
	resolved netip.AddrPort

	body    io.ReadCloser
	status  int
	length  int64 // -1 if unknown
	upgrade []string
	sized   bool // the application knows the end of the body by its length alone
}

type exchangeKey struct{}

func (p *Proxy) newForwarder() *goproxy.ProxyHttpServer {
	// Not NewProxyHttpServer, which takes an upstream proxy from the environment: often this one.
	forwarder := &goproxy.ProxyHttpServer{
		Logger:                 log.New(io.Discard, "", 0), // its warnings quote URLs
		KeepHeader:             true,
		KeepDestinationHeaders: true,
	}
	forwarder.OnRequest().DoFunc(func(request *http.Request, ctx *goproxy.ProxyCtx) (*http.Request, *http.Response) {
		ctx.RoundTripper = request.Context().Value(exchangeKey{}).(*exchange)
		return request, nil
	})
	hijack := &goproxy.ConnectAction{Action: goproxy.ConnectHijack, Hijack: p.detachConnect}
	forwarder.OnRequest().HandleConnectFunc(func(host string, _ *goproxy.ProxyCtx) (*goproxy.ConnectAction, string) {
		return hijack, host
	})
	return forwarder
}

// serveProxied takes a request that was addressed to the proxy.
func (p *Proxy) serveProxied(w http.ResponseWriter, r *http.Request) {
	p.active.Add(1)
	defer p.active.Add(-1)
	switch r.URL.Scheme {
	case "ws":
		r.URL.Scheme = "http"
	case "wss":
		r.URL.Scheme = "https"
	}
	switch {
	case r.Method == http.MethodConnect && r.URL.Hostname() != "" && r.URL.Port() != "":
		p.forwarder.ServeHTTP(wholeHijacker{w}, r)
	case r.Method == http.MethodConnect:
		badRequest(w, "CONNECT needs a host and a port")
	case p.options.Pipeline.AsksForResult(r):
		reply(w, p.options.Pipeline.Result(r))
	case r.URL.Hostname() == "" || r.URL.Scheme != "http" && r.URL.Scheme != "https":
		badRequest(w, "This is a proxy: ask for an absolute http or https URL, or set it as HTTP_PROXY and HTTPS_PROXY")
	default:
		p.forward(w, r, netip.AddrPort{})
	}
}

// serveOpened takes a request that was addressed to the API itself.
func (p *Proxy) serveOpened(w http.ResponseWriter, r *http.Request) {
	p.active.Add(1)
	defer p.active.Add(-1)
	if r.Method == http.MethodConnect {
		badRequest(w, "CONNECT is not supported inside an inspected connection")
		return
	}
	p.forward(w, r, r.Context().Value(routeKey{}).(*route).address(r))
}

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, resolved netip.AddrPort) {
	if r.ContentLength < 0 && r.Trailer == nil {
		r.Trailer = http.Header{} // so that copies of the request see trailers that were not announced
	}
	e := &exchange{Context: r.Context(), proxy: p, writer: w, resolved: resolved}
	p.forwarder.ServeHTTP(w, r.WithContext(e))
}

func badRequest(w http.ResponseWriter, title string) {
	reply(w, pipeline.Problem{Status: http.StatusBadRequest, Title: title, ProxyError: "http_request_error"}.Response())
}

func reply(w http.ResponseWriter, response *http.Response) {
	for name, values := range response.Header {
		w.Header()[name] = values
	}
	w.WriteHeader(response.StatusCode)
	_, _ = io.Copy(w, response.Body)
}

func (e *exchange) Value(key any) any {
	if key == (exchangeKey{}) {
		return e
	}
	return e.Context.Value(key)
}

// RoundTrip never fails: the pipeline answers for an API that does not.
func (e *exchange) RoundTrip(request *http.Request, _ *goproxy.ProxyCtx) (*http.Response, error) {
	response, closing := e.answer(request)
	// goproxy adds the response's header to this one. A nil entry keeps the server from inventing a value.
	header := e.writer.Header()
	header["Content-Type"], header["Date"] = nil, nil
	if response.StatusCode == http.StatusSwitchingProtocols {
		header["Connection"], header["Upgrade"] = []string{"Upgrade"}, e.upgrade
	}
	if closing {
		header["Connection"] = []string{"close"} // in HTTP/2, a GOAWAY
	}
	return response, nil
}

// answer takes a request through the pipeline, on either path, and tells whether the connection should end with the reply.
func (e *exchange) answer(request *http.Request) (response *http.Response, closing bool) {
	cleanRequest(request.Header)
	if route, ok := e.Value(routeKey{}).(*route); ok && e.proxy.outdated(route.inspected) {
		request = pipeline.OnceListed(request, route.inspected.under.Load())
	}
	response = e.proxy.options.Pipeline.Forward(request, e.resolved)
	closing = response.Close && request.ProtoMajor == 1 || e.shouldReconnect(request, response)
	if response.StatusCode == http.StatusUnauthorized && e.Value(routeKey{}) == nil && upstream.SignsIn(response.Header["Www-Authenticate"]) {
		// Without this, a client that knows of the proxy must not sign in (RFC 4559, 6).
		response.Header["Proxy-Support"] = []string{"Session-Based-Authentication"}
	}
	e.upgrade = response.Header["Upgrade"]
	removeHopByHop(response.Header)

	e.body, e.status, e.length = response.Body, response.StatusCode, response.ContentLength
	if request.Method == http.MethodHead {
		e.length = 0
	}
	e.sized = request.ProtoMajor == 1 && response.Header["Content-Length"] != nil
	response.Body = e
	return response, closing
}

// shouldReconnect reports whether the host is no longer opened, or a redirected application
// should look the API's name up again, which it does only for a new connection. For that a
// GOAWAY takes more reason, because many HTTP/2 clients fail the calls that cross one.
func (e *exchange) shouldReconnect(request *http.Request, response *http.Response) bool {
	if response.StatusCode == http.StatusSwitchingProtocols {
		return false
	}
	if route, ok := e.Value(routeKey{}).(*route); ok && e.proxy.outdated(route.inspected) {
		return true
	}
	if !e.resolved.IsValid() {
		return false
	}
	caller := upstream.CallerOf(e)
	if request.ProtoMajor == 2 {
		return caller.Stranded() && caller.Old(time.Now())
	}
	return caller.Stranded() || caller.Old(time.Now())
}

func (e *exchange) Read(p []byte) (int, error) { return e.body.Read(p) }
func (e *exchange) Close() error               { return e.body.Close() }

// WriteTo sends the body to the application. If the API cuts it off, the application sees it cut off too.
func (e *exchange) WriteTo(io.Writer) (int64, error) {
	if e.status == http.StatusSwitchingProtocols {
		return 0, e.switchProtocols()
	}
	control := http.NewResponseController(e.writer)
	total, err := e.copyBody(e.writer, func() { _ = control.Flush() }) // a failure shows in the next write
	if errors.Is(err, errCutOff) {
		panic(http.ErrAbortHandler)
	}
	return total, err
}

// copyBody passes the body on as it arrives. It returns errCutOff if the API breaks off.
func (e *exchange) copyBody(to io.Writer, flush func()) (total int64, _ error) {
	if e.length < 0 {
		flush() // a stream's header must not wait for its first event
	}
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	for {
		n, err := e.body.Read(buffer[:])
		if n > 0 {
			if _, err := to.Write(buffer[:n]); err != nil {
				return total, err
			}
			total += int64(n)
		}
		switch {
		case err == nil && total != e.length:
			flush()
		case errors.Is(err, io.EOF):
			if e.sized {
				flush() // so that the application does not wait for the call to be recorded
			}
			return total, nil
		case err != nil:
			flush()
			return total, errCutOff
		}
	}
}

func (e *exchange) switchProtocols() error {
	api, ok := e.body.(io.ReadWriteCloser)
	if !ok {
		panic(http.ErrAbortHandler)
	}
	client, _, err := wholeHijacker{e.writer}.Hijack()
	if err != nil {
		return err
	}
	relay(e.proxy.running, client, api)
	return nil
}

// cleanRequest removes what was meant for the proxy, and keeps the two hop-by-hop
// headers that only the API can answer.
func cleanRequest(header http.Header) {
	upgrade, trailers := header["Upgrade"], hasToken(header["Te"], "trailers")
	// Declining h2c is always allowed, and keeps the later calls of the connection in view.
	upgrading := upgrade != nil && hasToken(header["Connection"], "upgrade") && !hasToken(upgrade, "h2c")
	removeHopByHop(header)
	if upgrading {
		header["Connection"], header["Upgrade"] = []string{"Upgrade"}, upgrade
	}
	if trailers {
		header["Te"] = []string{"trailers"}
	}
}

var hopByHop = [...]string{"Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection", "Te", "Upgrade"}

func removeHopByHop(header http.Header) {
	for _, value := range header["Connection"] {
		for name := range strings.SplitSeq(value, ",") {
			if name = strings.TrimSpace(name); name != "keep-alive" { // the usual value, and removed below
				header.Del(name)
			}
		}
	}
	for _, name := range hopByHop {
		delete(header, name)
	}
}

func hasToken(values []string, token string) bool {
	for _, value := range values {
		for part := range strings.SplitSeq(value, ",") {
			if strings.EqualFold(strings.TrimSpace(part), token) {
				return true
			}
		}
	}
	return false
}
