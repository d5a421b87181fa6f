package main

import (
	"log/slog"
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/agent/internal/app"
	"github.com/outrigger-io/outrigger/agent/internal/redact"
)

// The agent runs beside every application, so it links nothing that only the collector needs.
func TestBannedImports(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	packages := strings.Fields(string(out))
	require.Contains(t, packages, "github.com/elazarl/goproxy")
	for _, imported := range packages {
		for _, banned := range []string{
			"github.com/outrigger-io/outrigger/collector", "github.com/ClickHouse/", "k8s.io/", "sigs.k8s.io/",
			"github.com/ebitengine/purego", "github.com/alicebob/miniredis", "github.com/stretchr/testify",
		} {
			require.False(t, strings.HasPrefix(imported, banned), "the agent imports %s", imported)
		}
	}
}

func parse(t *testing.T, args ...string) (app.Options, error) {
	var cli commands
	parser, err := kong.New(&cli, kong.Vars{"version": "test"})
	require.NoError(t, err)
	_, err = parser.Parse(args)
	return cli.Serve.Options, err
}

func TestFlags(t *testing.T) {
	t.Setenv("OUTRIGGER_TRANSPARENT", "127.0.0.1:7481,[::1]:7481")
	options, err := parse(t, "--allow-clients=10.0.0.0/8,::ffff:192.0.2.1", "--log-level=debug")
	require.NoError(t, err)
	require.EqualValues(t, 256<<20, options.SpoolSize)
	require.Equal(t, []string{"127.0.0.1:7481", "[::1]:7481"}, options.Transparent)
	require.Equal(t, "192.0.2.1/32", options.AllowClients[1].String())
	require.Equal(t, slog.LevelDebug, options.LogLevel)

	for text, want := range map[string]app.Size{"512Mi": 512 << 20, "1.5 GB": 1_500_000_000, "2097152": 2 << 20} {
		options, err = parse(t, "--spool-size="+text)
		require.NoError(t, err)
		require.Equal(t, want, options.SpoolSize)
	}
}

func TestMistakesGetAClearError(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	for flag, want := range map[string]string{
		"--spool-size=lots":                "is not a size",
		"--spool-size=256":                 "not between 1MiB and 1TiB",
		"--allow-clients=everyone":         "not an address or a range",
		"--token=":                         "give --token or --token-file",
		"--token-file=absent":              "--token-file: open absent",
		"--collector=localhost":            "want HOST:PORT",
		"--collector-ca=main.go":           "holds no PEM certificate",
		"--proxy=:0":                       "--allow-clients",
		"--transparent=0.0.0.0:0":          "--allow-clients",
		"--admin=" + taken.Addr().String(): "address already in use",
		"--copy-records=otel:4317":         "must be a URL",
		"--shutdown-timeout=0s":            "at least 1s",
	} {
		options, err := parse(t, "--dir="+t.TempDir(), "--token=t", "--proxy=127.0.0.1:0", "--admin=127.0.0.1:0", flag)
		if err == nil {
			err = app.Run(t.Context(), options, slog.New(slog.DiscardHandler), new(redact.LogFilter))
		}
		require.ErrorContains(t, err, want, flag)
	}
}
