package main

import (
	"log/slog"
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/agent/internal/app"
	"github.com/outrigger-io/outrigger/shared/redact"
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

func parse(args ...string) (options app.Options, err error) {
	command := newCommand(func(parsed app.Options) error {
		options = parsed
		return nil
	})
	command.SetArgs(args)
	err = command.Execute()
	return options, err
}

func TestVariables(t *testing.T) {
	t.Setenv("OUTRIGGER_COLLECTOR", "127.0.0.1:1")
	t.Setenv("OUTRIGGER_COPY_HEADERS", "Authorization=Basic YQ==,Team=sales")
	t.Setenv("OUTRIGGER_EPHEMERAL", "true")
	t.Setenv("OUTRIGGER_PROXY", "")
	t.Setenv("OUTRIGGER_VERSION", "1.2.3") // an application's own
	options, err := parse("--collector=127.0.0.1:2,127.0.0.1:3")
	require.NoError(t, err)
	require.Equal(t, []string{"127.0.0.1:2", "127.0.0.1:3"}, options.Collector)
	require.Equal(t, []string{"Authorization=Basic YQ==,Team=sales"}, options.CopyHeaders)
	require.True(t, options.Ephemeral)
	require.Equal(t, "127.0.0.1:7480", options.Proxy)

	t.Setenv("OUTRIGGER_REDIRECT_PORTS", "443,https")
	_, err = parse("redirect", "install")
	require.EqualError(t, err, `OUTRIGGER_REDIRECT_PORTS: "https" is not a port`)
}

func TestFlags(t *testing.T) {
	t.Setenv("OUTRIGGER_TRANSPARENT", "127.0.0.1:7481,[::1]:7481")
	options, err := parse("--allow-clients=10.0.0.0/8,::ffff:192.0.2.1", "--log-level=debug")
	require.NoError(t, err)
	require.EqualValues(t, 256<<20, options.SpoolSize)
	require.Equal(t, []string{"127.0.0.1:7481", "[::1]:7481"}, options.Transparent)
	require.Equal(t, "192.0.2.1/32", options.AllowClients[1].String())
	require.Equal(t, slog.LevelDebug, options.LogLevel)

	for text, want := range map[string]app.Size{"512Mi": 512 << 20, "1.5 GB": 1_500_000_000, "2097152": 2 << 20} {
		options, err = parse("--spool-size=" + text)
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
		options, err := parse("--dir="+t.TempDir(), "--token=t", "--proxy=127.0.0.1:0", "--admin=127.0.0.1:0", flag)
		if err == nil {
			err = app.Run(t.Context(), options, slog.New(slog.DiscardHandler), new(redact.LogFilter))
		}
		require.ErrorContains(t, err, want, flag)
	}
}
