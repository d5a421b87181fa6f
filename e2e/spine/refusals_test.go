package spine

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

// requireOneLine wants a failure that is explained in its last line, and only there.
func requireOneLine(t *testing.T, result harness.Result, want ...string) {
	t.Helper()
	require.Equal(t, 1, result.Code, result.Stderr)
	_, message, found := strings.Cut(result.Stderr, "outrigger: ")
	require.True(t, found, result.Stderr)
	require.Equal(t, 1, strings.Count(message, "\n"), result.Stderr)
	for _, part := range want {
		require.Contains(t, message, part)
	}
}

func up(t *testing.T, env []string, args ...string) harness.Result {
	t.Helper()
	harness.Bin(t, "outrigger-agent")
	harness.Bin(t, "outrigger-collector")
	command := []string{harness.Bin(t, "outrigger"), "up", "--dir", t.TempDir(), "--http", "127.0.0.1:0"}
	return harness.Run(t, env, append(command, args...)...)
}

func TestUpSaysWhyItCannotStart(t *testing.T) {
	t.Parallel()
	t.Run("a taken port", func(t *testing.T) {
		taken, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer taken.Close()
		requireOneLine(t, up(t, nil, "--proxy", taken.Addr().String()), taken.Addr().String()+" is already in use", "--proxy")
	})
	t.Run("not an address", func(t *testing.T) {
		requireOneLine(t, up(t, nil, "--proxy", "localhost"), "--proxy", "HOST:PORT")
	})
	t.Run("no agents", func(t *testing.T) {
		requireOneLine(t, up(t, nil, "--agents", "0"), "--agents")
	})
	t.Run("a mistake in the policy", func(t *testing.T) {
		requireOneLine(t, up(t, nil, "--policy", harness.PolicyFile(t, "version: 1\napsi: []\n")), "policy.yaml:2", "apsi")
	})
	t.Run("no npm", func(t *testing.T) {
		requireOneLine(t, up(t, []string{"PATH=" + t.TempDir(), "OUTRIGGER_CACHE_DIR=" + t.TempDir()}), "npm is not on PATH", "--clickhouse")
	})
	t.Run("a failed download", func(t *testing.T) {
		testenv.Tool(t, "npm", "npm")
		registry := httptest.NewServer(http.NotFoundHandler())
		defer registry.Close()
		cache := t.TempDir()
		result := up(t, []string{
			"OUTRIGGER_CACHE_DIR=" + cache, "npm_config_registry=" + registry.URL, "NPM_CONFIG_REGISTRY=" + registry.URL,
			"npm_config_noproxy=127.0.0.1",
		})
		requireOneLine(t, result, "could not fetch the ClickHouse engine", "404")
		left, _ := filepath.Glob(filepath.Join(cache, "*", "partial"))
		require.Empty(t, left)
	})
	t.Run("no Redis there", func(t *testing.T) {
		result := up(t, nil, "--redis", "redis://:hunter2@"+harness.Addr(t))
		requireOneLine(t, result, "--redis", "refused")
		require.Equal(t, 1, strings.Count(result.Stderr, "\n"), result.Stderr)
		require.NotContains(t, result.Stderr, "hunter2")
	})
	t.Run("no ClickHouse there", func(t *testing.T) {
		result := up(t, nil, "--clickhouse", "clickhouse://u:hunter2@"+harness.Addr(t))
		requireOneLine(t, result, "--clickhouse", "refused")
		require.NotContains(t, result.Stderr, "hunter2")
	})
	t.Run("too old a ClickHouse", func(t *testing.T) {
		requireOneLine(t, up(t, nil, "--clickhouse", olderClickHouse(t, "23.3.1.1")), "23.3.1.1", "oldest supported")
	})
}

// olderClickHouse returns the DSN of the real engine behind a relay that makes it give another version.
func olderClickHouse(t *testing.T, version string) string {
	engine := harness.StartClickHouse(t)
	target, err := url.Parse(engine.HTTP)
	require.NoError(t, err)
	relay := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		query, _ := io.ReadAll(r.In.Body)
		query = bytes.ReplaceAll(query, []byte("version()"), []byte("'"+version+"'"))
		r.Out.Body, r.Out.ContentLength = io.NopCloser(bytes.NewReader(query)), int64(len(query))
	}})
	t.Cleanup(relay.Close)
	dsn, err := url.Parse(engine.DSN)
	require.NoError(t, err)
	dsn.Scheme, dsn.Host = "http", relay.Listener.Addr().String()
	return dsn.String()
}
