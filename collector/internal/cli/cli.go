// Package cli is the outrigger command: one file for each subcommand.
//
// A subcommand's Run may take a context.Context, which ends at SIGINT or
// SIGTERM. Its error is printed as one message, and chooses the exit code by
// implementing kong.ExitCoder.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/outrigger-io/outrigger/shared/version"
)

type root struct {
	Version kong.VersionFlag `help:"Print the version."`

	Up upCommand `cmd:"" group:"local" help:"Run the whole system on this machine."`

	Engine    engineCommand    `cmd:"" hidden:""`
	Miniredis miniredisCommand `cmd:"" hidden:""`
}

// Exit codes, as docs/cli.md lists them.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// Main runs the command line and returns the exit code.
func Main(args []string) int {
	parser := kong.Must(&root{},
		kong.Name("outrigger"),
		kong.Description("Outrigger keeps an application upright when the APIs it calls go down."),
		kong.Vars{"version": version.Version},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.ExplicitGroups([]kong.Group{{Key: "local", Title: "On this machine:"}, {Key: "operate", Title: "Operating a collector:"}}),
	)
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "outrigger: %v (see --help)\n", err)
		return exitUsage
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	command.BindTo(ctx, (*context.Context)(nil))

	err = command.Run()
	if err == nil {
		return 0
	}
	if ctx.Err() != nil {
		return exitInterrupted
	}
	if message := err.Error(); message != "" {
		fmt.Fprintln(os.Stderr, "outrigger:", message)
	}
	var coded kong.ExitCoder
	if errors.As(err, &coded) {
		return coded.ExitCode()
	}
	return exitFailed
}
