// Command outrigger-agent is the sidecar that carries an application's outbound HTTP calls.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/agent/internal/app"
	"github.com/outrigger-io/outrigger/shared/redact"
)

// headroomBytes spaces out garbage collections. The live heap is so small that they
// would come every few hundred calls; a higher GOGC would fix that too, but would
// also multiply the memory of an agent with thousands of connections. These bytes
// are never touched, so they count as live without being resident.
const headroomBytes = 6 << 20

func serve(options app.Options) error {
	headroom := make([]byte, headroomBytes)
	defer runtime.KeepAlive(headroom)

	logs := new(redact.LogFilter)
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: options.LogLevel, ReplaceAttr: logs.ReplaceAttr}))
	slog.SetDefault(log) // libraries that use package log are filtered too

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	return app.Run(ctx, options, log, logs)
}

func main() {
	uuid.EnableRandPool() // ids are no secrets, and each call takes one
	if err := newCommand(serve).Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "outrigger-agent:", err)
		os.Exit(1)
	}
}
