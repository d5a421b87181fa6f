// Package hangup tells whether an application is still at the other end of its
// connection, without reading from it. A read finds the end only behind all the
// bytes that came before, which may be waiting for an API that takes none.
package hangup

import "net"

// State is what is known of the other end.
type State int

const (
	Present    State = iota // or nothing is known
	HalfClosed              // it sends no more, and may still be listening
	Gone
)

// Check never waits. It sees through wrappers that have a NetConn method, as TLS does.
func Check(conn net.Conn) State {
	if tcp := tcpOf(conn); tcp != nil {
		return check(tcp)
	}
	return Present
}

func tcpOf(conn net.Conn) *net.TCPConn {
	for {
		switch c := conn.(type) {
		case *net.TCPConn:
			return c
		case interface{ NetConn() net.Conn }:
			conn = c.NetConn()
		default:
			return nil
		}
	}
}
