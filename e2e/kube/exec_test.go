//go:build linux

package kube

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

// This is `outrigger exec` as a host's units use it, with no `outrigger up`.
func TestExecOnAHost(t *testing.T) {
	t.Parallel()
	trust, own := filepath.Join(t.TempDir(), "a directory"), filepath.Join(t.TempDir(), "own.pem")
	run(t, "mkdir", trust)
	harness.WriteFile(t, filepath.Join(trust, "ca-bundle.pem"), "the agent's\n")
	harness.WriteFile(t, own, "the user's")
	exec := []string{harness.Bin(t, "outrigger"), "exec", "--agent", "http://127.0.0.1:1", "--trust-dir", trust, "--no-proxy", "db", "--"}
	env := []string{"SSL_CERT_FILE=" + own, "NO_PROXY=cache", "no_proxy=", "https_proxy=http://127.0.0.1:2"}

	// Twice over, as when a script that was started this way does the same.
	script := []string{"sh", "-c", `cat "$SSL_CERT_FILE"; echo "$https_proxy $no_proxy $1"; exit 7`, "sh", "--help"}
	result := harness.Run(t, env, append(append(exec, exec...), script...)...)
	require.Equal(t, "the user's\nthe agent's\nhttp://127.0.0.1:1 cache,db,169.254.169.254,169.254.170.2,169.254.170.23,metadata.google.internal --help\n", result.Stdout)
	require.Equal(t, 7, result.Code)
	require.Equal(t, 1, strings.Count(result.Stderr, "https_proxy now names the agent"))

	require.Equal(t, 127, harness.Run(t, nil, append(exec, "no-such-program")...).Code)
	require.Equal(t, 126, harness.Run(t, nil, append(exec, own)...).Code)
	require.Equal(t, 2, harness.Run(t, nil, exec...).Code)
	require.Contains(t, harness.Run(t, nil, exec[0], "exec", "--dir", trust, "--", "true").Stderr, "is not running")
}
