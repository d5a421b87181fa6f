package proxy

import (
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/pipeline"
	"github.com/outrigger-io/outrigger/agent/internal/rawio"
	"github.com/outrigger-io/outrigger/agent/internal/upstream"
)

// guarded turns away the clients that are not allowed.
type guarded struct {
	net.Listener
	allowed []netip.Prefix
}

func (g guarded) Accept() (net.Conn, error) {
	for {
		conn, err := g.Listener.Accept()
		if tcp, ok := conn.(*net.TCPConn); ok {
			conn = rawio.Wrap(tcp)
		}
		if err != nil || admits(g.allowed, addressOf(conn.LocalAddr()).Addr(), addressOf(conn.RemoteAddr()).Addr()) {
			return conn, err
		}
		go refuse(conn, pipeline.Problem{
			Status:     http.StatusForbidden,
			Title:      "This client is not in the agent's --allow-clients",
			ProxyError: "http_request_denied",
		}.Response())
	}
}

// admits looks at both ends, since a redirected connection arrives on loopback from the host's outer address.
func admits(allowed []netip.Prefix, local, remote netip.Addr) bool {
	return local.IsLoopback() || remote.IsLoopback() ||
		slices.ContainsFunc(allowed, func(prefix netip.Prefix) bool { return prefix.Contains(remote) })
}

func addressOf(addr net.Addr) netip.AddrPort {
	tcp, ok := addr.(*net.TCPAddr)
	if !ok {
		return netip.AddrPort{}
	}
	at := tcp.AddrPort()
	return netip.AddrPortFrom(at.Addr().Unmap().WithZone(""), at.Port())
}

// refuse answers on a bare connection and closes it.
func refuse(conn net.Conn, response *http.Response) {
	defer conn.Close()
	response.Close = true
	// Clients drop an answer that comes before their request.
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = conn.Read(make([]byte, 1))
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	if response.Write(conn) == nil && upstream.CloseWrite(conn) == nil {
		// Closing on unread bytes would reset the connection, and could lose the answer.
		_, _ = io.CopyN(io.Discard, conn, 64<<10)
	}
}

// handoff is a listener that yields the connections given to it.
type handoff struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newHandoff() *handoff {
	return &handoff{conns: make(chan net.Conn), closed: make(chan struct{})}
}

// give closes the connection if it is not taken.
func (h *handoff) give(conn net.Conn) (taken bool) {
	select {
	case h.conns <- conn:
		return true
	case <-h.closed:
		conn.Close()
		return false
	}
}

func (h *handoff) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *handoff) Close() error {
	h.once.Do(func() { close(h.closed) })
	return nil
}

func (h *handoff) Addr() net.Addr { return &net.TCPAddr{} }
