package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/plugins/protocol"
	"github.com/outrigger-io/outrigger/plugins/sdk"
)

// TestMain lets the test binary stand in for a plugin.
func TestMain(m *testing.M) {
	if os.Getenv(protocol.Handshake.MagicCookieKey) != "" {
		sdk.Serve[idle]()
		return
	}
	m.Run()
}

type idle struct{}

func (*idle) Configure(*sdk.Setup) error { return nil }

func (*idle) Request(context.Context, *sdk.Request) error { return nil }

// withChild gives its pid to a pipe that then stays open for as long as its child lives.
const withChild = `#!/bin/sh
exec 3>"$PIPE"
echo $$ >&3
sleep 60 >/dev/null 2>&1 &
exec "$PLUGIN" 3>&-
`

func TestStopKillsTheChildrenOfACrashedPlugin(t *testing.T) {
	dir := t.TempDir()
	self, err := os.Executable()
	require.NoError(t, err)
	path := filepath.Join(dir, "pipe")
	t.Setenv("PLUGIN", self)
	t.Setenv("PIPE", path)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "outrigger-plugin-parent"), []byte(withChild), 0o700))
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	pipe, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	require.NoError(t, err)
	defer pipe.Close()

	process, err := Start(t.Context(), Spec{
		Dir: dir, Name: "parent", Env: []string{"PATH", "PIPE", "PLUGIN"}, Output: io.Discard, Setup: &protocol.Setup{},
	})
	require.NoError(t, err)
	var pid int
	_, err = fmt.Fscanln(pipe, &pid)
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	<-process.Exited
	process.Stop()

	require.Eventually(t, func() bool {
		_ = pipe.SetReadDeadline(time.Now().Add(time.Second))
		_, err := pipe.Read(make([]byte, 1))
		return errors.Is(err, io.EOF)
	}, 10*time.Second, 10*time.Millisecond, "the child still runs")
}
