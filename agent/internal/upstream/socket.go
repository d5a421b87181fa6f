package upstream

import (
	"context"
	"crypto/tls"
	"net"
	"sync/atomic"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/rawio"
)

// farewellWait bounds the write of TLS's closing alert to a peer that does not read.
const farewellWait = 250 * time.Millisecond

// socket is a TCP connection, beneath any TLS, that can be read without waiting.
type socket struct {
	*rawio.Conn
	// polling makes a read that would wait fail with os.ErrDeadlineExceeded, which TLS survives.
	polling     bool
	written     atomic.Int64
	writeFailed atomic.Bool
}

func (d *dialer) socket(ctx context.Context, address string) (net.Conn, error) {
	conn, err := d.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &socket{Conn: rawio.Wrap(conn.(*net.TCPConn))}, nil
}

func socketOf(conn net.Conn) *socket {
	if secure, ok := conn.(*tls.Conn); ok {
		return socketOf(secure.NetConn())
	}
	return conn.(*socket)
}

func (s *socket) Read(p []byte) (int, error) {
	if s.polling {
		return s.Poll(p)
	}
	return s.Conn.Read(p)
}

func (s *socket) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	s.written.Add(int64(n))
	if err != nil {
		s.writeFailed.Store(true)
	}
	return n, err
}

// link is the stream that HTTP is spoken on, and the socket beneath it.
type link struct {
	net.Conn
	socket *socket
}

func (l *link) Close() error {
	defer time.AfterFunc(farewellWait, l.cut).Stop()
	return l.Conn.Close()
}

// cut ends reads and writes at once.
func (l *link) cut() { l.socket.Close() }
