package app

import (
	"log/slog"

	"github.com/outrigger-io/outrigger/collector/internal/kube"
)

// Options are the collector's flags.
type Options struct {
	HTTP        string            `name:"http" env:"OUTRIGGER_HTTP" default:"127.0.0.1:7400" help:"Address of the console, the REST API, the health checks and the metrics."`
	GRPC        string            `name:"grpc" env:"OUTRIGGER_GRPC" default:"127.0.0.1:4317" help:"Address for agents: OTLP and the control stream. Off loopback it needs --tls-cert."`
	URL         string            `name:"url" env:"OUTRIGGER_URL" help:"The console's address as people reach it, for links and sign-in (default: that of --http)."`
	Policy      string            `env:"OUTRIGGER_POLICY" required:"" placeholder:"FILE" help:"The policy, reloaded when it changes."`
	Keyring     string            `env:"OUTRIGGER_KEYRING" required:"" placeholder:"FILE" help:"The keys that seal failed calls, reloaded when they change."`
	ClickHouse  string            `name:"clickhouse" env:"OUTRIGGER_CLICKHOUSE" required:"" placeholder:"DSN" help:"clickhouse://USER:PASSWORD@HOST:9000/DATABASE"`
	Redis       string            `env:"OUTRIGGER_REDIS" required:"" placeholder:"URL" help:"redis://USER:PASSWORD@HOST:6379, or rediss://; add +sentinel or +cluster to the scheme."`
	RedisCA     string            `name:"redis-ca" env:"OUTRIGGER_REDIS_CA" placeholder:"FILE" help:"The CA that signed Redis's certificate."`
	AgentRedis  string            `env:"OUTRIGGER_AGENT_REDIS" placeholder:"URL" help:"A Redis login for agents (default: the collector makes one that reaches only breakers, limits and order)."`
	AgentTokens map[string]string `env:"OUTRIGGER_AGENT_TOKENS" mapsep:"," placeholder:"WORKLOAD=TOKEN,..." help:"Fixed tokens that agents sign in with."`
	TLSCert     string            `name:"tls-cert" env:"OUTRIGGER_TLS_CERT" and:"tls" placeholder:"FILE" help:"The certificate for --grpc."`
	TLSKey      string            `name:"tls-key" env:"OUTRIGGER_TLS_KEY" and:"tls" placeholder:"FILE" help:"Its key."`
	LogLevel    slog.Level        `env:"OUTRIGGER_LOG_LEVEL" default:"info" placeholder:"LEVEL" help:"debug, info, warn or error."`

	Operator operatorOptions `embed:""`
	Kube     kube.Options    `embed:""`
}
