package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"net/url"

	"golang.org/x/net/http/httpguts"

	"github.com/outrigger-io/outrigger/shared/policy"
)

// Limit: an API's response headers.
const maxHeaderBytes = 1 << 20

// client makes connections with one API's TLS and proxy settings.
type client struct {
	dialer *dialer
	tls    *tls.Config
	via    *url.URL
}

// target is all that makes a connection fit for a request.
type target struct {
	client     *client
	host, port string
	resolved   netip.AddrPort
	secure     bool
	// http2 is set only for a call made in HTTP/2: none is moved to a newer protocol.
	http2 bool
}

// wire is an open connection that speaks HTTP.
type wire interface {
	// roundTrip calls done once, when the call needs the connection no more. That
	// is before it returns a failure, and at the latest when the reply's body is closed.
	roundTrip(request *http.Request, done func(reusable bool)) (*http.Response, *Error)
	// multiplexed reports whether calls can share the connection at one time.
	multiplexed() bool
	// takes reports, without waiting, whether one more call can start beside so many.
	takes(calls int) bool
	close()
}

func (c *client) target(request *http.Request, resolved netip.AddrPort) target {
	to := target{client: c, host: request.URL.Hostname(), port: policy.Port(request.URL), secure: request.URL.Scheme == "https"}
	if c.via == nil {
		to.resolved = resolved
	}
	to.http2 = request.ProtoMajor == 2 && !to.forwarded()
	return to
}

// forwarded reports whether requests are addressed to a proxy, and not tunnelled through it.
func (to target) forwarded() bool { return to.client.via != nil && !to.secure }

func (to target) open(ctx context.Context) (wire, *Error) {
	host, err := httpguts.PunycodeHostPort(to.host)
	if err != nil {
		return nil, unsent(err, false)
	}
	raw, err := to.reach(ctx, net.JoinHostPort(host, to.port))
	if err != nil {
		return nil, unsent(err, false)
	}
	link, http2 := &link{Conn: raw, socket: socketOf(raw)}, to.http2
	if to.secure {
		config := to.client.tls.Clone()
		config.ServerName, config.NextProtos = host, []string{"http/1.1"}
		if to.http2 {
			config.NextProtos = []string{"h2", "http/1.1"}
		}
		secure, err := handshake(ctx, raw, config)
		if err != nil {
			return nil, unsent(err, true)
		}
		link.Conn, http2 = secure, secure.ConnectionState().NegotiatedProtocol == "h2"
	}
	if http2 {
		return newHTTP2(link)
	}
	if to.forwarded() {
		return newHTTP1(link, to.client.via), nil
	}
	return newHTTP1(link, nil), nil
}

// reach returns a socket, or TLS to a proxy over one.
func (to target) reach(ctx context.Context, address string) (net.Conn, error) {
	c := to.client
	switch {
	case to.forwarded():
		return c.dialProxy(ctx)
	case c.via != nil:
		return c.dialThrough(ctx, address)
	case to.resolved.IsValid():
		address = to.resolved.String()
	}
	return c.dialer.socket(ctx, address)
}

// handshake closes the connection if it fails.
func handshake(ctx context.Context, conn net.Conn, config *tls.Config) (*tls.Conn, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, handshakeTimeout, errSlowHandshake)
	defer cancel()
	secure := tls.Client(conn, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return secure, nil
}
