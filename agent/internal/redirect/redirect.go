// Package redirect is transparent mode's dealings with the Linux kernel: the
// nftables rules that turn outbound TCP towards the agent, and the lookup of
// where a turned connection was going.
//
// The kernel delivers a redirected connection to 127.0.0.1 or ::1, so the
// agent has to listen on both.
package redirect

import (
	"errors"
	"fmt"
	"net/netip"
	"os/user"
	"strconv"
)

// ErrNotRedirected means that a client dialled the transparent listener itself.
// Forwarding such a connection would loop.
var ErrNotRedirected = errors.New("the connection was not redirected")

// Command is `outrigger-agent redirect`.
type Command struct {
	Install installCommand `cmd:"" help:"Redirect outbound TCP to the agent, replacing earlier rules. Needs CAP_NET_ADMIN."`
	Remove  removeCommand  `cmd:"" help:"Remove the rules, if there are any."`
}

type installCommand struct {
	AgentUser    string         `required:"" env:"OUTRIGGER_REDIRECT_AGENT_USER" help:"Name or uid that the agent runs as. Its traffic is exempt, so applications need another."`
	ToPort       uint16         `default:"7481" env:"OUTRIGGER_REDIRECT_TO_PORT" help:"Port of the agent's transparent listener."`
	Ports        []uint16       `env:"OUTRIGGER_REDIRECT_PORTS" help:"Redirect only these destination ports (default: all)."`
	ExemptPorts  []uint16       `env:"OUTRIGGER_REDIRECT_EXEMPT_PORTS" help:"Destination ports to leave alone."`
	ExemptRanges []netip.Prefix `env:"OUTRIGGER_REDIRECT_EXEMPT_RANGES" placeholder:"CIDR" help:"Destinations to leave alone. Loopback and link-local addresses always are."`
}

func (c *installCommand) Run() error {
	uid, err := lookupUID(c.AgentUser)
	if err != nil {
		return err
	}
	if c.ToPort == 0 {
		return errors.New("--to-port must be the port of the agent's transparent listener, not 0")
	}
	return install(rules{
		agentUID:     uid,
		toPort:       c.ToPort,
		ports:        c.Ports,
		exemptPorts:  c.ExemptPorts,
		exemptRanges: append(alwaysExempt(), c.ExemptRanges...),
	})
}

type removeCommand struct{}

func (removeCommand) Run() error { return remove() }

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

func lookupUID(name string) (uint32, error) {
	if uid, err := strconv.ParseUint(name, 10, 32); err == nil {
		return uint32(uid), nil
	}
	u, err := user.Lookup(name)
	if err != nil {
		return 0, fmt.Errorf("--agent-user: %w", err)
	}
	uid, err := strconv.ParseUint(u.Uid, 10, 32)
	return uint32(uid), err
}
