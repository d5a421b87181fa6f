package upstream

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	// Limit: connecting to an API.
	dialTimeout = 30 * time.Second
	// Limit: the TLS handshake with it.
	handshakeTimeout = 10 * time.Second
)

// dialer refuses the agent's own listeners. It checks the resolved address, so
// no name for them gets through.
type dialer struct {
	net.Dialer
	mu  sync.RWMutex
	own []netip.AddrPort
}

func newDialer() *dialer {
	d := &dialer{}
	d.Timeout = dialTimeout
	d.Control = func(_, address string, _ syscall.RawConn) error {
		if to, err := netip.ParseAddrPort(address); err == nil && d.isOwn(to) {
			return ErrLoop
		}
		return nil
	}
	return d
}

func (d *dialer) isOwn(to netip.AddrPort) bool {
	addr := to.Addr().Unmap().WithZone("")
	d.mu.RLock()
	defer d.mu.RUnlock()
	return slices.ContainsFunc(d.own, func(own netip.AddrPort) bool {
		if own.Port() != to.Port() {
			return false
		}
		listening := own.Addr().Unmap()
		return addr == listening || addr.IsUnspecified() || listening.IsUnspecified() && isLocal(addr)
	})
}

func isLocal(addr netip.Addr) bool {
	if addr.IsLoopback() {
		return true
	}
	local, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(local, func(a net.Addr) bool {
		prefix, err := netip.ParsePrefix(a.String())
		return err == nil && prefix.Addr() == addr
	})
}

// Avoid makes connections to one of the agent's own listeners fail with ErrLoop.
func (p *Pool) Avoid(listener netip.AddrPort) {
	p.dialer.mu.Lock()
	defer p.dialer.mu.Unlock()
	p.dialer.own = append(p.dialer.own, listener)
}

// Dial opens a bare connection to host:port, through the API's proxy if it has
// one. A valid resolved address spares the lookup of a direct connection.
func (p *Pool) Dial(ctx context.Context, api *policy.API, address string, resolved netip.AddrPort) (net.Conn, *Error) {
	var conn net.Conn
	var err error
	switch {
	case api != nil && api.Proxy != "":
		c, failure := p.client(api)
		if failure != nil {
			return nil, failure
		}
		conn, err = c.dialThrough(ctx, address)
	case resolved.IsValid():
		conn, err = p.dialer.DialContext(ctx, "tcp", resolved.String())
	default:
		conn, err = p.dialer.DialContext(ctx, "tcp", address)
	}
	if err != nil {
		return nil, unsent(err, false)
	}
	return conn, nil
}

func (c *client) dialProxy(ctx context.Context) (net.Conn, error) {
	conn, err := c.dialer.socket(ctx, net.JoinHostPort(c.via.Hostname(), policy.Port(c.via)))
	if err == nil && c.via.Scheme == "https" {
		config := c.tls.Clone()
		config.ServerName = c.via.Hostname()
		conn, err = handshake(ctx, conn, config)
	}
	if err != nil {
		return nil, fmt.Errorf("proxy %s: %w", c.via.Host, err)
	}
	return conn, nil
}

func (c *client) dialThrough(ctx context.Context, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := c.dialProxy(ctx)
	if err != nil {
		return nil, err
	}
	raw := socketOf(conn)
	stop := context.AfterFunc(ctx, func() { raw.Close() })
	err = connect(conn, c.via.User, address)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		raw.Close()
		return nil, fmt.Errorf("proxy %s: %w", c.via.Host, err)
	}
	return conn, nil
}

// withLogin returns the header, or a copy of it that signs in to a proxy.
func withLogin(header http.Header, login *url.Userinfo) http.Header {
	if login == nil {
		return header
	}
	password, _ := login.Password()
	header = maps.Clone(header)
	header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(login.Username()+":"+password)))
	return header
}

func connect(conn net.Conn, login *url.Userinfo, address string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: withLogin(http.Header{}, login)}
	if err := request.Write(conn); err != nil {
		return err
	}
	reply, err := http.ReadResponse(bufio.NewReader(byteReader{io.LimitReader(conn, maxHeaderBytes)}), request)
	if err != nil {
		return err
	}
	if reply.StatusCode/100 != 2 {
		return fmt.Errorf("CONNECT was answered %s", reply.Status)
	}
	return nil
}

// byteReader keeps a bufio.Reader from taking the first bytes of the tunnel.
type byteReader struct{ io.Reader }

func (r byteReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 1)]) }

// CloseWrite ends one direction of a connection, if it is of a kind that can.
func CloseWrite(conn io.Closer) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
