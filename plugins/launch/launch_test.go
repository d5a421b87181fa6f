package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outrigger-io/outrigger/plugins/protocol"
	"github.com/outrigger-io/outrigger/plugins/sdk"
)

// TestMain lets the test binary stand in for a plugin.
func TestMain(m *testing.M) {
	if os.Getenv(protocol.Handshake.MagicCookieKey) != "" {
		sdk.Serve[crowded]()
		return
	}
	m.Run()
}

// crowded holds each call of /crowd until there are more than the direct socket takes.
type crowded struct{ arrived atomic.Int32 }

func (c *crowded) Request(ctx context.Context, r *sdk.Request) error {
	if r.URL.Path == "/unsendable" {
		r.Header["\xff"] = []string{"x"}
		return nil
	}
	for c.arrived.Add(1); c.arrived.Load() < 2*maxLines && ctx.Err() == nil; {
		time.Sleep(time.Millisecond)
	}
	r.Body = []byte(r.CallID)
	return ctx.Err()
}

func TestEachOfACrowdGetsItsOwnAnswer(t *testing.T) {
	dir := t.TempDir()
	self, err := os.Executable()
	require.NoError(t, err)
	require.NoError(t, os.Symlink(self, filepath.Join(dir, "outrigger-plugin-crowded")))
	process, err := Start(t.Context(), Spec{Dir: dir, Name: "crowded", Output: io.Discard, Setup: &protocol.Setup{}})
	require.NoError(t, err)
	defer process.Stop()
	ask := func(path, id string) (*protocol.Change, error) {
		return process.Request(t.Context(), &protocol.Call{Id: id, Origin: "http://a.test", Target: []byte(path), TimeoutMs: 60_000})
	}

	_, err = ask("/unsendable", "")
	require.Equal(t, codes.Unknown, status.Code(err), "the call fails, and the process is not taken for broken")
	var crowd sync.WaitGroup
	for i := range 2 * maxLines {
		crowd.Go(func() {
			change, err := ask("/crowd", fmt.Sprint(i))
			assert.NoError(t, err)
			assert.Equal(t, fmt.Sprint(i), string(change.GetBody()))
		})
	}
	crowd.Wait()
	require.Len(t, process.TransformClient.(*direct).idle, maxLines)
}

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
