// Package rawio reads and writes TCP connections without telling Go's scheduler of each system call.
//
// A socket never blocks, so the scheduler need not know of each. Told, it wakes its monitor
// thread, which then polls every 20 µs and hands the processor from thread to thread.
package rawio

import (
	"net"
	"syscall"
)

// Conn behaves as the connection that it wraps, errors included.
type Conn struct {
	net.Conn // not the concrete type, whose ReadFrom and WriteTo would go round a wrapper's Read and Write
	raw      syscall.RawConn
}

// Wrap takes an open connection.
func Wrap(conn *net.TCPConn) *Conn {
	raw, _ := conn.SyscallConn() // fails only for the zero value
	return &Conn{Conn: conn, raw: raw}
}

// NetConn is the connection beneath, as for TLS.
func (c *Conn) NetConn() net.Conn { return c.Conn }

// CloseWrite ends the sending side.
func (c *Conn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

// SyscallConn makes it a syscall.Conn.
func (c *Conn) SyscallConn() (syscall.RawConn, error) { return c.raw, nil }
