package sdk

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/outrigger-io/outrigger/plugins/protocol"
)

// Version is what the plugin prints for --version. Left empty, it is the version
// of the plugin's module.
var Version string

// Serve runs the plugin T until the agent stops it or dies. Call it from main.
func Serve[T any, P interface {
	*T
	Transformer
}]() {
	if len(os.Args) == 2 && os.Args[1] == "--version" {
		if info, ok := debug.ReadBuildInfo(); ok && Version == "" {
			Version = info.Main.Version
		}
		fmt.Println(filepath.Base(os.Args[0]), Version)
		return
	}
	if os.Getenv(protocol.Handshake.MagicCookieKey) != protocol.Handshake.MagicCookieValue {
		fmt.Fprintln(os.Stderr, "This is an Outrigger plugin. Put it in the agent's plugin directory, and name it under transforms in the policy.")
		os.Exit(1)
	}
	go exitWithParent(os.Getppid())
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: protocol.Handshake,
		Plugins:         plugin.PluginSet{protocol.Name: &protocol.Plugin{Service: direct{NewServer(P(new(T)))}}},
		Logger:          hclog.NewNullLogger(),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options,
				grpc.MaxRecvMsgSize(protocol.MaxMessage),
				grpc.StaticStreamWindowSize(protocol.Window), grpc.StaticConnWindowSize(protocol.Window),
				// Two of the workers are held by go-plugin's own streams.
				grpc.NumStreamWorkers(uint32(2+runtime.GOMAXPROCS(0))))...)
		},
	})
}

// exitWithParent covers systems that have no parent-death signal.
func exitWithParent(parent int) {
	for range time.Tick(time.Second) {
		if os.Getppid() != parent {
			os.Exit(1)
		}
	}
}
