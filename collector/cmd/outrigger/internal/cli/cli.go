// Package cli is the outrigger command: one file for each subcommand.
//
// A subcommand's Run may take a context.Context, which ends at SIGINT or
// SIGTERM. Its error is printed as one message, and chooses the exit code by
// implementing kong.ExitCoder.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/outrigger-io/outrigger/shared/version"
)

type root struct {
	Version kong.VersionFlag `help:"Print the version."`

	Up      upCommand      `cmd:"" group:"local" help:"Run the whole system on this machine."`
	Exec    execCommand    `cmd:"" group:"local" help:"Run a command with its calls going through the agent."`
	Demo    demoCommand    `cmd:"" group:"local" help:"Watch the real system carry an application through an outage."`
	Check   checkCommand   `cmd:"" group:"local" help:"Validate a policy file and its plugins."`
	Presets presetsCommand `cmd:"" group:"local" help:"List the vendor presets, or print one."`

	Status      statusCommand      `cmd:"" group:"operate" help:"Show each API's breaker, health and backlog, and the agents."`
	Agents      agentsCommand      `cmd:"" group:"operate" help:"List the agents, and the settings that any cannot honour."`
	Undelivered undeliveredCommand `cmd:"" group:"operate" help:"Group the writes that ended undelivered and that nobody has dealt with."`
	Calls       callsCommand       `cmd:"" group:"operate" help:"Search the calls, follow them, or show one."`
	Retry       retryCommand       `cmd:"" group:"operate" help:"Retry calls, by id or by filter."`
	Cancel      cancelCommand      `cmd:"" group:"operate" help:"Give calls up or dismiss them, by id or by filter."`
	Breaker     breakerCommand     `cmd:"" group:"operate" help:"Hold an API's breaker open or closed, or hand it back."`
	Pause       pauseCommand       `cmd:"" group:"operate" help:"Hold an API's retries."`
	Resume      resumeCommand      `cmd:"" group:"operate" help:"Release an API's retries."`
	Restore     restoreCommand     `cmd:"" group:"operate" help:"After the database was restored, see what would be sent, and release it."`
	Erase       eraseCommand       `cmd:"" group:"operate" help:"Remove a person's e-mail address or id from all that is stored."`
	Audit       auditCommand       `cmd:"" group:"operate" help:"Show who did what, and why."`
	Report      reportCommand      `cmd:"" group:"operate" help:"Print the vendor SLA table for a period."`
	Incidents   incidentsCommand   `cmd:"" group:"operate" help:"List the APIs' outages, or print one's timeline."`
	Usage       usageCommand       `cmd:"" group:"operate" help:"Group calls by endpoint, label or field, and add up their tokens."`
	Token       tokenCommand       `cmd:"" group:"operate" help:"Create, list, revoke and reinstate tokens."`

	Partitions partitionsCommand `cmd:"" group:"operate" help:"List an API's partitions that are open, held or owed calls."`
	Suggest    suggestCommand    `cmd:"" group:"operate" help:"Print policy that is drawn from the recorded traffic."`

	Completion completionCommand `cmd:"" help:"Print the completion script for a shell."`

	Complete  completeCommand  `cmd:"" hidden:"" passthrough:""`
	Engine    engineCommand    `cmd:"" hidden:""`
	Miniredis miniredisCommand `cmd:"" hidden:""`
}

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
		fmt.Fprintln(os.Stderr, "outrigger:", plainLines(message))
	}
	return exitCode(err)
}
