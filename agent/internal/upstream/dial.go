package upstream

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	dialTimeout      = 30 * time.Second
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
		via, parseErr := url.Parse(api.Proxy)
		if parseErr != nil {
			return nil, &Error{Cause: call.CauseConnect, Err: errBadProxy}
		}
		conn, err = p.dialThrough(ctx, api, via, address)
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

func (p *Pool) dialThrough(ctx context.Context, api *policy.API, via *url.URL, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	var config *tls.Config
	port := "80"
	if via.Scheme == "https" {
		var err error
		if config, _, err = p.tlsConfig(api.TLS); err != nil {
			return nil, err
		}
		config.ServerName, port = via.Hostname(), "443"
	}
	raw, err := p.dialer.DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), port)))
	if err != nil {
		return nil, fmt.Errorf("proxy %s: %w", via.Host, err)
	}
	conn := raw
	if config != nil {
		conn = tls.Client(raw, config)
	}
	stop := context.AfterFunc(ctx, func() { raw.Close() })
	err = connect(conn, via.User, address)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		raw.Close()
		return nil, fmt.Errorf("proxy %s: %w", via.Host, err)
	}
	return conn, nil
}

func connect(conn net.Conn, login *url.Userinfo, address string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if login != nil {
		password, _ := login.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(login.Username()+":"+password)))
	}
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
