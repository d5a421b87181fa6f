// Command outrigger-agent is the sidecar that carries an application's outbound HTTP calls.
package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/outrigger-io/outrigger/agent/internal/app"
	"github.com/outrigger-io/outrigger/agent/internal/redact"
	"github.com/outrigger-io/outrigger/agent/internal/redirect"
	"github.com/outrigger-io/outrigger/shared/version"
)

// headroomBytes spaces out garbage collections. The live heap is so small that they
// would come every few hundred calls; a higher GOGC would fix that too, but would
// also multiply the memory of an agent with thousands of connections. These bytes
// are never touched, so they count as live without being resident.
const headroomBytes = 6 << 20

type commands struct {
	Serve    serve            `cmd:"" default:"withargs" help:"Run the agent (the default)."`
	Redirect redirect.Command `cmd:"" help:"Install or remove the rules that send traffic to --transparent."`
	Version  kong.VersionFlag `help:"Print the version."`
}

type serve struct {
	app.Options
}

func (s *serve) Run() error {
	headroom := make([]byte, headroomBytes)
	defer runtime.KeepAlive(headroom)

	logs := new(redact.LogFilter)
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: s.LogLevel, ReplaceAttr: logs.ReplaceAttr}))
	slog.SetDefault(log) // libraries that use package log are filtered too

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	return app.Run(ctx, s.Options, log, logs)
}

func main() {
	command := kong.Parse(new(commands),
		kong.Name("outrigger-agent"),
		kong.Description("Carries an application's outbound HTTP calls: fails fast, records each call, and sends retries. See 'serve --help' for its flags."),
		kong.Vars{"version": version.Version},
	)
	command.FatalIfErrorf(command.Run())
}
