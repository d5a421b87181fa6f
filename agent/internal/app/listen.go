package app

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"syscall"
)

type listeners struct {
	proxy, admin net.Listener
	transparent  []net.Listener
}

func listen(options Options, log *slog.Logger) (_ *listeners, err error) {
	l := new(listeners)
	defer func() {
		if err != nil {
			l.close()
		}
	}()
	forClients := func(flag, address string) (net.Listener, error) {
		resolved, err := clientAddress(address, len(options.AllowClients) > 0)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		listener, err := net.Listen("tcp", resolved.String())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		return listener, nil
	}
	if l.proxy, err = forClients("--proxy", options.Proxy); err != nil {
		return nil, err
	}
	for _, address := range options.Transparent {
		listener, err := forClients("--transparent", address)
		switch host, _, _ := net.SplitHostPort(address); {
		case host == "::1" && (errors.Is(err, syscall.EADDRNOTAVAIL) || errors.Is(err, syscall.EAFNOSUPPORT)):
			log.Warn("this host has no IPv6, so only IPv4 is redirected", "error", err)
		case err != nil:
			return nil, err
		default:
			l.transparent = append(l.transparent, listener)
		}
	}
	if l.admin, err = net.Listen("tcp", options.Admin); err != nil {
		return nil, fmt.Errorf("--admin: %w", err)
	}
	return l, nil
}

// clientAddress refuses to make an open proxy: the agent adds credentials to calls, and calls from its host's network.
func clientAddress(address string, clientsListed bool) (*net.TCPAddr, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err == nil && !resolved.IP.IsLoopback() && !clientsListed {
		return nil, fmt.Errorf("%q is not a loopback address; say who may use it with --allow-clients", address)
	}
	return resolved, err
}

func (l *listeners) close() {
	for _, listener := range append([]net.Listener{l.proxy, l.admin}, l.transparent...) {
		if listener != nil {
			_ = listener.Close() // its server may have closed it already
		}
	}
}
