package rawio

import (
	"os/exec"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// The byte comes from another process, since a timer or a system call of this one would wake the monitor.
func TestWorkThatFollowsAnIdleReadIsPreempted(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	near, far := pair(t)
	socket, err := far.File()
	require.NoError(t, err)
	defer socket.Close()
	sender := exec.Command("sh", "-c", "sleep 0.3; echo")
	sender.Stdout = socket
	require.NoError(t, sender.Start())
	defer func() { require.NoError(t, sender.Wait()) }()

	_, err = Wrap(near).Read(make([]byte, 1))
	require.NoError(t, err)
	var ran atomic.Bool
	go ran.Store(true)
	for hang := time.Now().Add(20 * time.Second); !ran.Load() && time.Now().Before(hang); {
		continue
	}
	require.True(t, ran.Load(), "another goroutine had a turn")
}
