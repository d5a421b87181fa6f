package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/pipeline"
	"github.com/outrigger-io/outrigger/agent/internal/trust"
)

// route is where the requests of an opened connection go.
type route struct {
	pipeline.Destination
	scheme string
	fixed  string // the URL's host; empty if each request's Host header names it

	inspected *inspected // nil for plain HTTP
}

type routeKey struct{}

func withRoute(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, routeKey{}, routeOf(conn))
}

// routeOf is nil for a connection to the front server.
func routeOf(conn net.Conn) *route {
	if p, ok := conn.(*parkable); ok {
		conn = p.Conn
	}
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if c, ok := conn.(*peeked); ok {
		return c.route
	}
	return nil
}

// address makes a request's URL absolute, and returns the address that the application was connecting to.
func (r *route) address(request *http.Request) netip.AddrPort {
	request.URL.Scheme, request.URL.Host = r.scheme, r.authority(request.Host)
	return r.Resolved
}

// authority is the host of a request's URL. The port is always the one that was connected to.
func (r *route) authority(hostHeader string) string {
	if r.fixed != "" {
		return r.fixed
	}
	host := (&url.URL{Host: hostHeader}).Hostname()
	if host == "" {
		host = r.Host
	}
	return joinAuthority(r.scheme, host, r.Port)
}

func joinAuthority(scheme, host, port string) string {
	if scheme == "https" {
		return strings.TrimSuffix(net.JoinHostPort(host, port), ":443")
	}
	return strings.TrimSuffix(net.JoinHostPort(host, port), ":80")
}

func (p *Proxy) servePlain(client *peeked, to pipeline.Destination) {
	client.route = &route{Destination: to, scheme: "http"}
	if !to.Resolved.IsValid() {
		client.route.fixed = joinAuthority("http", to.Host, to.Port)
	}
	p.opened.give(client)
}

// newTLSConfig is shared by all connections, and so are its session tickets.
func (p *Proxy) newTLSConfig() *tls.Config {
	config := &tls.Config{
		MinVersion: tls.VersionTLS12,
		NextProtos: []string{"h2", "http/1.1"},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return p.options.Authority.Leaf(strings.TrimSuffix(hello.Conn.(*peeked).route.Host, "."))
		},
	}
	config.WrapSession = func(state tls.ConnectionState, session *tls.SessionState) ([]byte, error) {
		ticket, err := config.EncryptTicket(state, session)
		return append([]byte(ticketMark), ticket...), err
	}
	config.UnwrapSession = func(ticket []byte, state tls.ConnectionState) (*tls.SessionState, error) {
		return config.DecryptTicket(bytes.TrimPrefix(ticket, []byte(ticketMark)), state)
	}
	return config
}

// inspect answers the client's handshake in the API's name. Its requests go to
// that name, whatever their Host header says.
func (p *Proxy) inspect(client *peeked, to pipeline.Destination, visit trust.Visit) {
	client.route = &route{Destination: to, scheme: "https", fixed: joinAuthority("https", to.Host, to.Port)}
	ctx, cancel := context.WithTimeout(p.running, p.options.Limits.Handshake)
	defer cancel()
	secure := tls.Server(client, p.tls)
	err := secure.HandshakeContext(ctx)
	if err == nil {
		client.route.inspected = &inspected{conn: secure, to: to, visit: visit, shaken: time.Now()}
		p.opened.give(secure)
		return
	}
	if !errors.Is(err, ctx.Err()) {
		p.noteRefusal(to, visit, signOf(err))
	}
	client.Close()
}
