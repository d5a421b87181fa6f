package proxy

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/elazarl/goproxy"

	"github.com/outrigger-io/outrigger/agent/internal/pipeline"
	"github.com/outrigger-io/outrigger/agent/internal/trust"
)

const (
	// Limit: in transparent mode, a client's silence after which its server may speak first.
	clientHeadStart = 100 * time.Millisecond
	// lateClientGrace is how much longer it gets when the server is not there, since a call can still be queued.
	lateClientGrace = 2 * time.Second

	established = "HTTP/1.1 200 Connection established\r\n\r\n"
)

// serveConnect takes a hijacked CONNECT.
func (p *Proxy) serveConnect(request *http.Request, conn net.Conn, _ *goproxy.ProxyCtx) {
	to := pipeline.Destination{Host: strings.ToLower(request.URL.Hostname()), Port: request.URL.Port()}
	pol := p.options.Pipeline.Policy()
	if pol.Inspects(to.Host, to.Port) || pol.InspectsPlain(to.Host, to.Port) {
		_, _ = io.WriteString(conn, established) // a failure shows in the first read
		p.intercept(conn.(*peeked), to)
		return
	}
	tunnel, refusal := p.options.Pipeline.Open(p.running, to, nil)
	if refusal != nil {
		refuse(conn, refusal)
		return
	}
	_, _ = io.WriteString(conn, established)
	p.carry(conn, tunnel, to, pol, trust.Visit{})
}

// ServeTransparent takes redirected connections. It returns nil after Shutdown.
func (p *Proxy) ServeTransparent(listener net.Listener) error {
	listener = p.listen(listener)
	defer context.AfterFunc(p.draining, func() { listener.Close() })()
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			p.active.Add(1)
			go p.serveRedirected(conn)
		case p.draining.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default: // out of descriptors, most likely
			p.options.Log.Warn("cannot accept a redirected connection", "error", err)
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func (p *Proxy) serveRedirected(conn net.Conn) {
	defer p.active.Add(-1)
	original, err := p.options.OriginalDestination(conn)
	if err != nil || original == addressOf(conn.LocalAddr()) {
		refuse(conn, pipeline.Problem{
			Status:     http.StatusBadRequest,
			Title:      "This port takes only connections that were redirected to it",
			ProxyError: "proxy_loop_detected",
		}.Response())
		return
	}
	to := pipeline.Destination{Host: original.Addr().Unmap().String(), Port: strconv.Itoa(int(original.Port())), Resolved: original}
	p.intercept(&peeked{Conn: conn}, to)
}

// intercept serves a connection as HTTP if it is HTTP that the agent may read, and tunnels it if not.
func (p *Proxy) intercept(client *peeked, to pipeline.Destination) {
	stop := context.AfterFunc(p.running, func() { client.Close() })
	defer stop()
	server, ok := p.awaitFirstWord(client, to)
	if !ok {
		client.Close()
		return
	}
	hello := greeting{protocol: opaque}
	if len(client.head) > 0 && (server == nil || len(server.head) == 0) {
		hello = sniff(client, p.options.Limits.Handshake)
	}
	name := strings.ToLower(hello.serverName)
	if name != "" && to.Resolved.IsValid() {
		to.Host = name
	}

	pol := p.options.Pipeline.Policy()
	var visit trust.Visit
	var serve func(*peeked, pipeline.Destination)
	switch hello.protocol {
	case secureHTTP:
		// A client that asks for another name than it connected to would refuse our certificate.
		if (name == "" || name == strings.TrimSuffix(to.Host, ".")) && pol.Inspects(to.Host, to.Port) {
			if visit = p.meet(client, to, hello, pol); visit.Tunnelled {
				to.Aside = p.trust.Opened(to.Host, to.Port, time.Now())
			} else {
				serve = func(client *peeked, to pipeline.Destination) { p.inspect(client, to, visit) }
			}
		}
	case plainHTTP:
		if !to.Resolved.IsValid() && to.Port == "443" && !pol.InspectsPlain(to.Host, to.Port) {
			// Python's urllib does this when it sends a request again through a proxy, credentials and all.
			refuse(client, pipeline.Problem{
				Status: http.StatusBadRequest, Title: "This API is listed for HTTPS, and the request came in clear", ProxyError: "http_request_error",
			}.Response())
			return
		}
		serve = p.servePlain
	case plainHTTP2:
		if pol.InspectsPlain(to.Host, to.Port) {
			serve = p.servePlain
		}
	}

	var dialled net.Conn
	if server != nil {
		dialled = server
	}
	if serve != nil {
		if dialled != nil {
			dialled.Close()
		}
		serve(client, to)
		return
	}
	tunnel, refusal := p.options.Pipeline.Open(p.running, to, dialled)
	if refusal != nil {
		client.Close() // it does not speak a language in which we could say why
		return
	}
	if hello.protocol == secureHTTP {
		p.carry(client, tunnel, to, pol, visit)
	} else {
		relay(p.running, client, tunnel) // no policy would have it opened
	}
}

// awaitFirstWord returns once either side has spoken, or the server has proved
// absent; false means that the client has gone. A silent client may be slow, or
// may be waiting for a greeting as in SMTP, so the server is dialled and both are
// heard. That connection, if made, is returned with what it said.
func (p *Proxy) awaitFirstWord(client *peeked, to pipeline.Destination) (server *peeked, ok bool) {
	if len(client.head) > 0 {
		return nil, true
	}
	defer func() { _ = client.SetReadDeadline(time.Time{}) }()
	_ = client.SetReadDeadline(time.Now().Add(clientHeadStart))
	if err := client.fill(); !errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, err == nil || errors.Is(err, io.EOF) && to.Resolved.IsValid()
	}

	_ = client.SetReadDeadline(time.Time{})
	ctx, cancel := context.WithCancel(p.running)
	heard := make(chan *peeked)
	go func() { heard <- p.listenToServer(ctx, client, to) }()
	err := client.fill()
	cancel()
	server = <-heard
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) && !errors.Is(err, io.EOF) {
		if server != nil {
			server.Close()
		}
		return nil, false
	}
	return server, true
}

// listenToServer dials, and reads until ctx ends. It interrupts the client's read when there is no more to wait for.
func (p *Proxy) listenToServer(ctx context.Context, client net.Conn, to pipeline.Destination) *peeked {
	if !to.Resolved.IsValid() {
		// A CONNECT gets here only for a listed host, so it is HTTP, in which the client speaks first.
		_ = client.SetReadDeadline(time.Now().Add(p.options.Limits.Handshake))
		return nil
	}
	conn, err := p.options.Pipeline.Dial(ctx, to)
	if err != nil {
		_ = client.SetReadDeadline(time.Now().Add(lateClientGrace))
		return nil
	}
	server := &peeked{Conn: conn}
	interrupted := make(chan struct{})
	context.AfterFunc(ctx, func() {
		_ = conn.SetReadDeadline(time.Now())
		close(interrupted)
	})
	_ = server.fill() // an error shows again in the tunnel
	_ = client.SetReadDeadline(time.Now())
	<-interrupted
	_ = conn.SetReadDeadline(time.Time{})
	return server
}
