package proxy

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/rawio"
	"github.com/outrigger-io/outrigger/agent/internal/upstream"
)

// maxWaiting is how many HTTP/1 connections may wait for their next request in a server
// or on the lean path, where each holds a deep stack and buffers. Any more are parked.
// Limit: idle connections that keep their buffers. The rest stay open without them.
const maxWaiting = 256

// serverBuffer is how much net/http reads into an empty buffer.
const serverBuffer = 4 << 10

// parkable is an HTTP/1 connection that can be taken from its server between
// requests. The server is told that it has ended, and is given it again, as a
// new one, when the application next speaks.
type parkable struct {
	net.Conn
	waiting *atomic.Int64 // the connections that wait inside servers
	back    *handoff      // to its server

	http1 atomic.Bool  // a request has shown it
	step  atomic.Int32 // how far the server is into its wait for a request
	plain atomic.Bool  // its last request was ordinary

	posted bool   // its last request was a POST
	unread []byte // has been read, and not passed on
	first  [1]byte
}

// The steps of a server between two requests. Only the read that waits for the next request may be
// ended: it follows the idle deadline, and the header's deadline follows it.
const (
	serving int32 = iota
	answered
	awaiting
	parked
)

func (c *parkable) SetReadDeadline(t time.Time) error {
	if !c.step.CompareAndSwap(answered, awaiting) {
		c.step.CompareAndSwap(awaiting, serving)
	}
	return c.Conn.SetReadDeadline(t)
}

func (c *parkable) Read(p []byte) (int, error) {
	if len(c.unread) > 0 {
		n := copy(p, c.unread)
		if c.unread = c.unread[n:]; len(c.unread) == 0 {
			c.unread = nil
		}
		return n, nil
	}
	// A shorter read means that the server already has the start of a request.
	if c.step.CompareAndSwap(awaiting, serving) && len(p) == serverBuffer {
		defer c.waiting.Add(-1)
		if c.waiting.Add(1) > maxWaiting || c.plain.Load() {
			c.step.Store(parked)
			return 0, io.EOF
		}
	}
	return c.Conn.Read(p)
}

func (c *parkable) Close() error {
	if c.step.Load() == parked {
		return nil
	}
	return c.Conn.Close()
}

func (c *parkable) NetConn() net.Conn { return c.Conn }
func (c *parkable) CloseWrite() error { return upstream.CloseWrite(c.Conn) }

// sleep waits, under the server's idle deadline, for the next request or for ctx to end.
func (c *parkable) sleep(ctx context.Context, under *peeked) (spoke bool) {
	stop := context.AfterFunc(ctx, func() { c.Conn.Close() })
	if under != nil {
		n, _ := under.Read(c.first[:])
		under.head = c.first[:n]
		return stop() && n == 1
	}
	n, _ := c.Conn.Read(c.first[:])
	c.unread = c.first[:n]
	return stop() && n == 1
}

// skipBlankLine drops the line end that some clients send after a POST's body, as a server does.
func (c *parkable) skipBlankLine(reader *bufio.Reader) (skipped bool) {
	if !c.posted {
		return false
	}
	start, _ := reader.Peek(min(len(endOfHead), reader.Buffered()))
	n, _ := reader.Discard(len(start) - len(bytes.TrimLeft(start, "\r\n")))
	c.posted = string(start) == "\r" // its other half is still to come
	return n > 0
}

// beneathTLS returns the connection under an idle TLS one, on which a wait takes no buffer and little stack; or nil.
func (c *parkable) beneathTLS() *peeked {
	secure, ok := c.Conn.(*tls.Conn)
	if !ok {
		return nil
	}
	if under, ok := secure.NetConn().(*peeked); ok && len(under.head) == 0 && shedBuffers(secure) {
		return under
	}
	return nil
}

// parking makes the connections of a listener parkable.
type parking struct {
	net.Listener
	proxy *Proxy
	back  *handoff
}

func (l parking) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if _, already := conn.(*parkable); err != nil || already || negotiatedHTTP2(conn) {
		return conn, err
	}
	return &parkable{Conn: conn, waiting: &l.proxy.waiting, back: l.back}, nil
}

type parkableKey struct{}

// noteProtocol keeps HTTP/2 without TLS, whose state is in its server, from being parked, and finds the connections for the lean path.
func (p *Proxy) noteProtocol(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if conn, ok := r.Context().Value(parkableKey{}).(*parkable); ok {
			conn.http1.Store(r.ProtoMajor == 1)
			if r.ProtoMajor == 1 {
				conn.plain.Store(p.ordinary(r, routeOf(conn)))
				conn.posted = r.Method == http.MethodPost
			}
		}
		next(w, r)
	}
}

// watch follows a connection through its server's states.
func (p *Proxy) watch(conn net.Conn, state http.ConnState) {
	c, ok := conn.(*parkable)
	switch {
	case ok && state == http.StateIdle && c.http1.Load():
		c.step.Store(answered)
		p.watchOpened(conn, state)
	case ok && state == http.StateClosed && c.step.Load() == parked && c.plain.Load():
		go p.serveLean(c)
	case ok && state == http.StateClosed && c.step.Load() == parked:
		p.park(c)
	default:
		p.callers.watch(conn, state)
		p.watchOpened(conn, state)
	}
}

func (p *Proxy) park(c *parkable) {
	under, wake := c.beneathTLS(), p.options.Pipeline.Rest(p.callers.of(c))
	resume := func() { p.resume(c, under, wake) }
	socket := bareSocket(c.Conn)
	if under != nil {
		socket = bareSocket(under)
	}
	if socket == nil || !p.doorbell.await(socket, time.Now().Add(p.options.Limits.Idle), resume) {
		go resume()
	}
}

// bareSocket is nil if bytes may be waiting above the socket.
func bareSocket(conn net.Conn) *rawio.Conn {
	switch c := conn.(type) {
	case *rawio.Conn:
		return c
	case *peeked:
		if len(c.head) == 0 {
			return bareSocket(c.Conn)
		}
	case *parkable:
		if len(c.unread) == 0 {
			return bareSocket(c.Conn)
		}
	}
	return nil
}

func (p *Proxy) resume(c *parkable, under *peeked, wake func()) {
	spoke := c.sleep(p.draining, under)
	wake()
	if spoke {
		p.giveBack(c)
	} else {
		p.end(c)
	}
}

func (p *Proxy) giveBack(c *parkable) {
	if c.step.Store(serving); !c.back.give(c) {
		p.end(c)
	}
}

// end closes a connection that no server holds.
func (p *Proxy) end(c *parkable) {
	c.Conn.Close()
	p.callers.watch(c, http.StateClosed)
	p.watchOpened(c, http.StateClosed)
}

func negotiatedHTTP2(conn net.Conn) bool {
	secure, ok := conn.(*tls.Conn)
	return ok && secure.ConnectionState().NegotiatedProtocol == "h2"
}
