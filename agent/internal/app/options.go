package app

import (
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/spool"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Options are the agent's flags.
type Options struct {
	Collector   []string `env:"OUTRIGGER_COLLECTOR" default:"127.0.0.1:4317" placeholder:"HOST:PORT" help:"The collector's gRPC address; of several, the first that answers. TLS is used off loopback. Default: ${default}."`
	CollectorCA string   `env:"OUTRIGGER_COLLECTOR_CA" name:"collector-ca" placeholder:"FILE" help:"PEM roots for the collector's certificate, in place of the system's."`
	Token       string   `env:"OUTRIGGER_TOKEN" help:"The token of this agent's workload."`
	TokenFile   string   `env:"OUTRIGGER_TOKEN_FILE" placeholder:"FILE" help:"A file that holds the token; read at each use, and preferred to --token."`

	Dir       string `env:"OUTRIGGER_DIR" default:"/var/lib/outrigger-agent" help:"Private directory for the spool, the last policy and the CA's key."`
	TrustDir  string `env:"OUTRIGGER_TRUST_DIR" placeholder:"DIR" help:"Where to publish ca-bundle.pem and truststore.p12. Default: --dir."`
	SpoolSize Size   `env:"OUTRIGGER_SPOOL_SIZE" default:"256MiB" help:"The most disk that the spool may use."`
	Ephemeral bool   `env:"OUTRIGGER_EPHEMERAL" help:"--dir dies with the agent: promise retries only while the collector is reachable."`

	Proxy        string    `env:"OUTRIGGER_PROXY" default:"127.0.0.1:7480" help:"Address of the proxy."`
	Transparent  []string  `env:"OUTRIGGER_TRANSPARENT" placeholder:"ADDR" help:"Addresses for redirected connections, usually 127.0.0.1:7481,[::1]:7481."`
	Admin        string    `env:"OUTRIGGER_ADMIN" default:"127.0.0.1:7482" help:"Address of /healthz, /readyz, /startupz and /metrics."`
	AllowClients []Network `env:"OUTRIGGER_ALLOW_CLIENTS" placeholder:"CIDR" help:"Who may use the proxy besides loopback. Required to listen off loopback."`

	PluginDir  string `env:"OUTRIGGER_PLUGIN_DIR" placeholder:"DIR" help:"Where to look for plugins, before the agent's own directory."`
	CACert     string `env:"OUTRIGGER_CA_CERT" name:"ca-cert" placeholder:"FILE" help:"A CA certificate to inspect HTTPS with, in place of the agent's own."`
	CAKey      string `env:"OUTRIGGER_CA_KEY" name:"ca-key" placeholder:"FILE" help:"The key of --ca-cert."`
	ExtraRoots string `env:"OUTRIGGER_EXTRA_ROOTS" placeholder:"FILE" help:"PEM roots for both the application and the agent to trust."`

	CopyRecords string            `env:"OUTRIGGER_COPY_RECORDS" placeholder:"URL" help:"An OTLP endpoint that gets a copy of the records, without sealed requests."`
	CopyHeaders map[string]string `env:"OUTRIGGER_COPY_HEADERS" mapsep:"," placeholder:"NAME=VALUE" help:"Headers for --copy-records."`

	StartupWait     time.Duration `env:"OUTRIGGER_STARTUP_WAIT" default:"10s" help:"How long /startupz waits for a policy."`
	ShutdownTimeout time.Duration `env:"OUTRIGGER_SHUTDOWN_TIMEOUT" default:"25s" help:"How long to finish calls and ship records after SIGTERM."`
	LogLevel        slog.Level    `env:"OUTRIGGER_LOG_LEVEL" default:"info" help:"debug, info, warn or error."`
	Pprof           bool          `env:"OUTRIGGER_PPROF" help:"Serve CPU and heap profiles under /debug/pprof/ on --admin."`
}

// Size is the spool's cap in bytes.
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

// Network is a range of clients.
type Network struct{ netip.Prefix }

// UnmarshalText reads a CIDR range or a single address.
func (n *Network) UnmarshalText(text []byte) (err error) {
	value := strings.TrimSpace(string(text))
	if address, err := netip.ParseAddr(value); err == nil {
		n.Prefix = netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen())
		return nil
	}
	if n.Prefix, err = netip.ParsePrefix(value); err != nil {
		return fmt.Errorf("%q is not an address or a range such as 10.0.0.0/24", text)
	}
	return nil
}
