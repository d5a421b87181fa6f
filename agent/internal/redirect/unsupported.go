//go:build !linux

package redirect

import (
	"errors"
	"net"
	"net/netip"
)

var errUnsupported = errors.New("transparent mode needs Linux; use `outrigger exec` here")

// OriginalDestination always fails on this system.
func OriginalDestination(net.Conn) (netip.AddrPort, error) { return netip.AddrPort{}, errUnsupported }

func install(rules) error { return errUnsupported }

func remove() error { return errUnsupported }
