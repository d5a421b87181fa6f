// Package proxy is the agent's front door. Calls come in as proxy requests,
// inside a CONNECT, or on redirected connections. Whatever turns out to be HTTP
// that the agent may read is forwarded by one goproxy handler, on an
// http.Server; everything else is tunnelled untouched. A connection that has
// carried an ordinary HTTP/1.1 request stays on a leaner path while more follow.
package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/elazarl/goproxy"

	"github.com/outrigger-io/outrigger/agent/internal/certs"
	"github.com/outrigger-io/outrigger/agent/internal/pipeline"
	"github.com/outrigger-io/outrigger/agent/internal/redirect"
	"github.com/outrigger-io/outrigger/agent/internal/trust"
)

// Limits bound what a client can make the agent hold. Zero means the default.
type Limits struct {
	HeaderBytes             int
	Header, Handshake, Idle time.Duration
}

const (
	// Limit: a request's line and headers, past which it gets 431.
	maxHeaderBytes = 256 << 10
	// Limit: the time to send them.
	headerTimeout = 30 * time.Second
	// Limit: a client's TLS handshake.
	handshakeTimeout = 10 * time.Second
	// Limit: idle time between requests. Tunnels, WebSockets and streams have no such limit.
	idleTimeout = 10 * time.Minute
)

// Options configure a Proxy.
type Options struct {
	Pipeline  *pipeline.Pipeline
	Authority *certs.Authority
	// Dir keeps, across restarts, which clients refuse the agent's certificate. It may be empty.
	Dir string
	// AllowedClients may connect from other hosts. Without any, Serve takes only a loopback listener.
	AllowedClients []netip.Prefix
	Limits         Limits
	Log            *slog.Logger
	// OriginalDestination finds where a redirected connection was bound; by default, by asking the kernel.
	OriginalDestination func(net.Conn) (netip.AddrPort, error)
}

// Proxy serves applications.
type Proxy struct {
	options   Options
	forwarder *goproxy.ProxyHttpServer
	tls       *tls.Config
	callers   callers
	doorbell  doorbell // of parked connections

	trust     *trust.Ledger
	refusals  trust.File
	inspected sync.Map // of *inspected
	tunnels   sync.Map // of *tunnel
	following sync.WaitGroup

	front  *http.Server // takes proxy requests
	inner  *http.Server // takes connections whose destination is known
	opened *handoff
	woken  *handoff // parked connections, on their way back to front
	start  sync.Once

	draining context.Context // ends when Shutdown begins
	drain    context.CancelFunc
	running  context.Context // ends when Shutdown stops waiting
	abort    context.CancelFunc
	active   atomic.Int64 // calls and connections that have yet to be recorded
	waiting  atomic.Int64 // see maxWaiting
}

// New returns a proxy that is not yet serving.
func New(options Options) *Proxy {
	options.Log = cmp.Or(options.Log, slog.Default())
	limits := &options.Limits
	limits.HeaderBytes = cmp.Or(limits.HeaderBytes, maxHeaderBytes)
	limits.Header = cmp.Or(limits.Header, headerTimeout)
	limits.Handshake = cmp.Or(limits.Handshake, handshakeTimeout)
	limits.Idle = cmp.Or(limits.Idle, idleTimeout)
	if options.OriginalDestination == nil {
		options.OriginalDestination = redirect.OriginalDestination
	}

	p := &Proxy{options: options, opened: newHandoff(), woken: newHandoff(), trust: trust.NewLedger()}
	p.loadRefusals()
	p.draining, p.drain = context.WithCancel(context.Background())
	p.running, p.abort = context.WithCancel(context.Background())
	p.forwarder = p.newForwarder()
	p.tls = p.newTLSConfig()

	p.front = p.newServer(p.serveProxied)
	p.inner = p.newServer(p.serveOpened)
	p.inner.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 256 << 10} // what an upload holds while its API does not read
	p.inner.Protocols = new(http.Protocols)
	p.inner.Protocols.SetHTTP1(true)
	p.inner.Protocols.SetHTTP2(true)
	p.inner.Protocols.SetUnencryptedHTTP2(true)
	p.inner.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return p.callers.arrive(withRoute(ctx, conn), conn)
	}
	return p
}

func (p *Proxy) newServer(handler http.HandlerFunc) *http.Server {
	return &http.Server{
		Handler:                      p.noteProtocol(handler),
		MaxHeaderBytes:               p.options.Limits.HeaderBytes,
		ReadHeaderTimeout:            p.options.Limits.Header,
		IdleTimeout:                  p.options.Limits.Idle,
		DisableGeneralOptionsHandler: true,
		BaseContext:                  func(net.Listener) context.Context { return p.running },
		ConnContext:                  p.callers.arrive,
		ConnState:                    p.watch,
		ErrorLog:                     slog.NewLogLogger(p.options.Log.Handler(), slog.LevelWarn),
	}
}

// Serve takes proxy requests. It returns nil after Shutdown.
func (p *Proxy) Serve(listener net.Listener) error {
	if !addressOf(listener.Addr()).Addr().IsLoopback() && len(p.options.AllowedClients) == 0 {
		listener.Close()
		return fmt.Errorf("the proxy would be open to the network on %s; listen on loopback, or name the clients with --allow-clients", listener.Addr())
	}
	p.options.Pipeline.ServeResultsAt(addressOf(listener.Addr()))
	if err := p.front.Serve(parking{p.listen(listener), p, p.woken}); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (p *Proxy) listen(listener net.Listener) net.Listener {
	p.options.Pipeline.Avoid(addressOf(listener.Addr()))
	p.start.Do(func() {
		p.doorbell.start(p.draining)
		// These end only by Shutdown.
		go func() { _ = p.inner.Serve(parking{p.opened, p, p.opened}) }()
		go func() { _ = p.front.Serve(p.woken) }()
		p.following.Go(p.follow)
	})
	return guarded{Listener: listener, allowed: p.options.AllowedClients}
}

// Shutdown stops accepting, and waits for calls and tunnels until ctx ends. It
// then cuts those that are left. When it returns, all have been recorded.
func (p *Proxy) Shutdown(ctx context.Context) error {
	p.drain()
	var servers sync.WaitGroup
	servers.Go(func() { _ = p.front.Shutdown(ctx) })
	servers.Go(func() { _ = p.inner.Shutdown(ctx) })
	servers.Wait()
	p.opened.Close()
	p.woken.Close()
	err := p.awaitIdle(ctx)

	p.abort()
	p.start.Do(func() {}) // nothing starts from here on
	p.following.Wait()
	p.front.Close()
	p.inner.Close()
	cutCtx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	_ = p.awaitIdle(cutCtx) // err already tells that calls were cut
	p.options.Pipeline.Close()
	return err
}

func (p *Proxy) awaitIdle(ctx context.Context) error {
	ticker := time.NewTicker(10 * time.Millisecond)
	defer ticker.Stop()
	for p.active.Load() > 0 {
		select {
		case <-ctx.Done():
			return fmt.Errorf("%d calls and tunnels were cut off: %w", p.active.Load(), ctx.Err())
		case <-ticker.C:
		}
	}
	return nil
}
