package app

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/pflag"

	"github.com/outrigger-io/outrigger/agent/internal/budget"
	"github.com/outrigger-io/outrigger/agent/internal/cidr"
	"github.com/outrigger-io/outrigger/agent/internal/spool"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Options are the agent's flags. Bind describes each.
type Options struct {
	Collector                     []string
	CollectorCA, Token, TokenFile string

	Dir, TrustDir string
	TrustHelper   bool
	SpoolSize     Size
	Memory        Size // 0 takes the container's limit
	Ephemeral     bool

	Proxy, Admin string
	Transparent  []string
	AllowClients cidr.List

	PluginDir, CACert, CAKey, ExtraRoots string

	Labels      call.Pairs
	CopyRecords string
	CopyHeaders []string

	StartupWait, ShutdownTimeout time.Duration
	LogLevel                     slog.Level
	Pprof                        bool
}

// Bind declares the flags, and sets their defaults.
func (o *Options) Bind(f *pflag.FlagSet) {
	f.StringSliceVar(&o.Collector, "collector", []string{"127.0.0.1:4317"}, "The collector's gRPC `HOST:PORT`; of several, the first that answers. TLS is used off loopback.")
	f.StringVar(&o.CollectorCA, "collector-ca", "", "A PEM `FILE` of roots for the collector's certificate, in place of the system's.")
	f.StringVar(&o.Token, "token", "", "The `TOKEN` of this agent's workload.")
	f.StringVar(&o.TokenFile, "token-file", "", "A `FILE` that holds the token; read at each use, and preferred to --token.")

	f.StringVar(&o.Dir, "dir", "/var/lib/outrigger-agent", "A private `DIR` for the spool, the last policy and the CA's key.")
	f.StringVar(&o.TrustDir, "trust-dir", "", "The `DIR` to publish the trust files and the hooks in. (default --dir)")
	f.BoolVar(&o.TrustHelper, "trust-helper", false, "Copy this program to --trust-dir, so that a container of the application's image can run its command roots.")
	f.TextVar(&o.SpoolSize, "spool-size", Size(256<<20), "The `SIZE` of disk that the spool may use.")
	f.Func("memory", "The `SIZE` of memory to stay within, at least 48MiB. (default the container's limit, or else 256MiB)", o.setMemory)
	f.BoolVar(&o.Ephemeral, "ephemeral", false, "--dir dies with the agent: promise retries only while the collector is reachable.")

	f.StringVar(&o.Proxy, "proxy", "127.0.0.1:7480", "The `ADDR` of the proxy.")
	f.StringSliceVar(&o.Transparent, "transparent", nil, "Each `ADDR` for redirected connections, usually 127.0.0.1:7481,[::1]:7481.")
	f.StringVar(&o.Admin, "admin", "127.0.0.1:7482", "The `ADDR` of /healthz, /readyz, /startupz and /metrics.")
	f.Func("allow-clients", "Each `CIDR` that may use the proxy besides loopback. Required to listen off loopback.", o.AllowClients.Add)

	f.StringVar(&o.PluginDir, "plugin-dir", "", "A `DIR` to look for plugins in, before the agent's own.")
	f.StringVar(&o.CACert, "ca-cert", "", "The `FILE` of a CA certificate to inspect HTTPS with, in place of the agent's own.")
	f.StringVar(&o.CAKey, "ca-key", "", "The key `FILE` of --ca-cert.")
	f.StringVar(&o.ExtraRoots, "extra-roots", "", "A PEM `FILE` of roots for both the application and the agent to trust.")

	f.Func("label", "Each `NAME=VALUE` to label every call with, such as team=search.", o.addLabels)
	f.StringVar(&o.CopyRecords, "copy-records", "", "The `URL` of an OTLP endpoint that gets a copy of the records, without sealed requests.")
	f.StringArrayVar(&o.CopyHeaders, "copy-headers", nil, "Headers for --copy-records, each `NAME=VALUE`.")

	f.DurationVar(&o.StartupWait, "startup-wait", 10*time.Second, "How long /startupz waits for a policy.")
	f.DurationVar(&o.ShutdownTimeout, "shutdown-timeout", 25*time.Second, "How long to finish calls and ship records after SIGTERM.")
	f.TextVar(&o.LogLevel, "log-level", slog.LevelInfo, "The least `LEVEL` that is logged: debug, info, warn or error.")
	f.BoolVar(&o.Pprof, "pprof", false, "Serve CPU and heap profiles under /debug/pprof/ on --admin.")
}

func (o *Options) setMemory(text string) error {
	if err := o.Memory.UnmarshalText([]byte(text)); err != nil {
		return err
	}
	if o.Memory < budget.Min {
		return fmt.Errorf("%q is less than the %dMiB that the agent needs", text, budget.Min>>20)
	}
	return nil
}

// Size is a number of bytes.
type Size int64

// UnmarshalText reads a number of bytes, or one with a unit such as MB or MiB.
func (s *Size) UnmarshalText(text []byte) error {
	bytes, err := policy.ParseSize(string(text))
	if err != nil {
		return err
	}
	if bytes < spool.MinSize || bytes > 1<<40 {
		return fmt.Errorf("%q is not between 1MiB and 1TiB", text)
	}
	*s = Size(bytes)
	return nil
}

// MarshalText writes whole mebibytes, for the help.
func (s Size) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%dMiB", s>>20), nil }
