// Package redirect is transparent mode's dealings with the Linux kernel: the
// nftables rules that turn outbound TCP towards the agent, and the lookup of
// where a turned connection was going.
//
// The kernel delivers a redirected connection to 127.0.0.1 or ::1, so the
// agent has to listen on both.
package redirect

import (
	"errors"
	"net/netip"
)

// ErrNotRedirected means that a client dialled the transparent listener itself.
// Forwarding such a connection would loop.
var ErrNotRedirected = errors.New("the connection was not redirected")

type rules struct {
	agentUID     uint32
	toPort       uint16
	ports        []uint16 // empty means all
	exemptPorts  []uint16
	exemptRanges []netip.Prefix
}

// alwaysExempt includes link-local addresses, where clouds hand out credentials.
func alwaysExempt() []netip.Prefix {
	return []netip.Prefix{
		netip.MustParsePrefix("127.0.0.0/8"),
		netip.MustParsePrefix("::1/128"),
		netip.MustParsePrefix("169.254.0.0/16"),
		netip.MustParsePrefix("fe80::/10"),
	}
}
