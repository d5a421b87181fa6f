// Command outrigger-collector stores agents' records, retries failed calls, and serves the console.
package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/outrigger-io/outrigger/collector/internal/app"
	"github.com/outrigger-io/outrigger/collector/internal/inject"
	"github.com/outrigger-io/outrigger/collector/internal/kube"
	"github.com/outrigger-io/outrigger/shared/version"
)

type serveCommand struct {
	app.Options `embed:""`
}

func (c *serveCommand) Run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: c.LogLevel}))
	slog.SetDefault(log)
	return app.Run(ctx, c.Options, log)
}

func main() {
	var commands struct {
		Version kong.VersionFlag `help:"Print the version."`
		Serve   serveCommand     `cmd:"" default:"withargs" help:"Run the collector (the default)."`
		Inject  inject.Command   `cmd:"" help:"Run the Kubernetes webhook that adds agents to pods."`
		Keep    kube.Keeper      `cmd:"" help:"Make the Helm chart's Secrets once, and keep its webhook trusted."`
	}
	command := kong.Parse(&commands, kong.Name("outrigger-collector"), kong.Vars{"version": "outrigger-collector " + version.Version})
	command.FatalIfErrorf(command.Run())
}
