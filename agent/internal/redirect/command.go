package redirect

import (
	"errors"
	"fmt"
	"os/user"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/outrigger-io/outrigger/agent/internal/cidr"
)

// Command is `outrigger-agent redirect`.
func Command() *cobra.Command {
	command := &cobra.Command{
		Use: "redirect", Short: "Install or remove the rules that send traffic to --transparent.", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return errors.New(`expected "install" or "remove"`) },
	}
	command.AddCommand(installCommand(), &cobra.Command{
		Use: "remove", Short: "Remove the rules, if there are any.", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return remove() },
	})
	return command
}

func installCommand() *cobra.Command {
	var agentUser string
	r := rules{exemptRanges: alwaysExempt()}
	command := &cobra.Command{
		Use: "install", Short: "Redirect outbound TCP to the agent, replacing earlier rules. Needs CAP_NET_ADMIN.", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) (err error) {
			if r.agentUID, err = lookupUID(agentUser); err != nil {
				return err
			}
			if r.toPort == 0 {
				return errors.New("--to-port must be the port of the agent's transparent listener, not 0")
			}
			return install(r)
		},
	}
	f := command.Flags()
	f.StringVar(&agentUser, "agent-user", "", "The `USER`, by name or uid, that the agent runs as. Its traffic is exempt, so applications need another. Required.")
	f.Uint16Var(&r.toPort, "to-port", 7481, "The `PORT` of the agent's transparent listener.")
	f.Func("ports", "Redirect only these destination `PORTS`. (default all)", addPorts(&r.ports))
	f.Func("exempt-ports", "Destination `PORTS` to leave alone.", addPorts(&r.exemptPorts))
	f.Func("exempt-ranges", "Each destination `CIDR` to leave alone. Loopback and link-local addresses always are.", (*cidr.List)(&r.exemptRanges).Add)
	return command
}

func addPorts(ports *[]uint16) func(string) error {
	return func(text string) error {
		for value := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == ',' }) {
			port, err := strconv.ParseUint(strings.TrimSpace(value), 10, 16)
			if err != nil {
				return fmt.Errorf("%q is not a port", value)
			}
			*ports = append(*ports, uint16(port))
		}
		return nil
	}
}

func lookupUID(name string) (uint32, error) {
	if name == "" {
		return 0, errors.New("--agent-user is missing; give the name or uid that the agent runs as")
	}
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
