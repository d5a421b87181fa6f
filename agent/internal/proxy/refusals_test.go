package proxy

import (
	"bufio"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

// program starts a real client, and returns what has it make one call.
type program func(t *testing.T, r *rig, v *vendor, roots string, pins bool) (fate func() string)

func curl(t *testing.T, r *rig, v *vendor, roots string, pins bool) func() string {
	args := []string{"-qsSi", "--proxy", r.front, "--noproxy", "", "--cacert", roots, "--data", "a write", v.URL}
	if pins {
		args = append(args, "--pinnedpubkey", "sha256//"+v.pin())
	}
	path := testenv.Tool(t, "curl", "curl")
	return func() string {
		switch out, err := exec.CommandContext(t.Context(), path, args...).CombinedOutput(); {
		case err != nil:
			return lost
		case strings.Contains(strings.ToLower(string(out)), "outrigger-call-id"):
			return opened
		}
		return tunnelled
	}
}

func scripted(tool, debian, file string) program {
	return func(t *testing.T, r *rig, v *vendor, roots string, pins bool) func() string {
		args := []string{file, r.front, v.URL, roots}
		if pins {
			args = append(args, fmt.Sprintf("%x", sha256.Sum256(v.Certificate().Raw)))
		}
		command := exec.CommandContext(t.Context(), testenv.Tool(t, tool, debian), args...)
		command.Stderr = os.Stderr
		in, err := command.StdinPipe()
		require.NoError(t, err)
		out, err := command.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, command.Start())
		t.Cleanup(func() { _ = command.Wait() })
		lines := bufio.NewScanner(out)
		return func() string {
			_, _ = io.WriteString(in, "\n")
			require.True(t, lines.Scan())
			return lines.Text()
		}
	}
}

var (
	python = scripted("python3", "python3", "testdata/client.py")
	node   = scripted("node", "nodejs", "testdata/client.cjs")
)

func (r *rig) awaitRefusal(t *testing.T) {
	t.Helper()
	require.Eventually(t, func() bool { return len(r.Problems()) == 1 }, 20*time.Second, time.Millisecond)
}

func TestRealClientsThatRefuseAreTunnelled(t *testing.T) {
	for name, c := range map[string]struct {
		start program
		pins  bool
		loses int
	}{
		"curl distrusts": {curl, false, 1}, "curl pins": {curl, true, 2},
		"Python distrusts": {python, false, 1}, "Python pins": {python, true, 2},
		"Node distrusts": {node, false, 2}, "Node pins": {node, true, 2},
	} {
		t.Run(name, func(t *testing.T) {
			v, r := newVendor(t, true), newRig(t, Limits{}, nil)
			r.list(t, v)
			roots := v.caFile
			if c.pins {
				roots = r.bundle(t, v)
			}
			fate := c.start(t, r, v, roots, c.pins)
			for range c.loses {
				require.Equal(t, lost, fate())
			}
			r.awaitRefusal(t)
			for range 3 {
				require.Equal(t, tunnelled, fate())
			}
			trusting, _ := r.client(t, r.bundle(t, v))
			require.Equal(t, opened, fateOf(trusting, v.URL), "another client keeps its protection")
			require.Equal(t, tunnelled, fate())

			problem := r.Problems()[0]
			require.Equal(t, "crm", problem.GetApi())
			require.True(t, problem.GetCallsPass())
			require.Contains(t, problem.GetMessage(), "ca-bundle.pem")
		})
	}
}

func TestAnAPIThatInsistsIsNeverTunnelled(t *testing.T) {
	for _, keys := range []string{"inspect: true", "transforms: [{plugin: sign}]"} {
		v, r := newVendor(t, false), newRig(t, Limits{}, nil)
		r.list(t, v, keys)
		distrustful, _ := r.client(t, v.caFile)
		require.Equal(t, lost, fateOf(distrustful, v.URL))
		r.awaitRefusal(t)
		require.Equal(t, lost, fateOf(distrustful, v.URL))
		require.False(t, r.Problems()[0].GetCallsPass())
	}
}

func TestARefusalOutlastsARestart(t *testing.T) {
	v, dir := newVendor(t, false), t.TempDir()
	for _, want := range []string{lost, tunnelled} {
		t.Run(want, func(t *testing.T) {
			r := newRigIn(t, dir, Limits{}, nil)
			r.list(t, v)
			distrustful, _ := r.client(t, v.caFile)
			require.Equal(t, want, fateOf(distrustful, v.URL))
			r.awaitRefusal(t)
		})
	}
}

func TestATunnelledClientStillMeetsTheBreaker(t *testing.T) {
	v, r := newVendor(t, false), newRig(t, Limits{}, nil)
	r.list(t, v, "breaker: {failure_threshold: 2}")
	distrustful, _ := r.client(t, v.caFile)
	require.Equal(t, lost, fateOf(distrustful, v.URL))
	r.awaitRefusal(t)
	v.Close()
	for range 3 {
		require.Equal(t, lost, fateOf(distrustful, v.URL))
	}
	<-r.records
	<-r.records
	require.Equal(t, call.CauseBreakerOpen, (<-r.records).Cause)
}

func TestATunnelDoesNotKeepAnotherClientsBreakerClosed(t *testing.T) {
	v, r := newVendor(t, false), newRig(t, Limits{}, nil)
	v.HandleFunc("/down/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	r.list(t, v, "breaker: {failure_threshold: 2}")
	distrustful := curl(t, r, v, v.caFile, false)
	require.Equal(t, lost, distrustful())
	r.awaitRefusal(t)
	trusting, _ := r.client(t, r.bundle(t, v))
	require.Equal(t, opened, fateOf(trusting, v.URL+"/down/1"))
	require.Equal(t, tunnelled, distrustful())
	require.Equal(t, opened, fateOf(trusting, v.URL+"/down/2"))
	require.Equal(t, lost, distrustful(), "the breaker is open")
}

func TestAPoolsSpareConnectionsAreNoRefusal(t *testing.T) {
	v, r := newVendor(t, true), newRig(t, Limits{}, nil)
	r.list(t, v)
	trusting, transport := r.client(t, r.bundle(t, v))
	var calls sync.WaitGroup
	for range 20 {
		calls.Go(func() { fateOf(trusting, v.URL) })
	}
	calls.Wait()
	transport.CloseIdleConnections()
	require.Equal(t, opened, fateOf(trusting, v.URL))
	require.Empty(t, r.Problems())
}

func TestATicketSetsApartATrustingClientThatLooksTheSame(t *testing.T) {
	v, r := newVendor(t, false), newRig(t, Limits{}, nil)
	r.list(t, v)
	trusting, first := r.client(t, r.bundle(t, v))
	distrustful, second := r.client(t, v.caFile)
	for _, transport := range []*http.Transport{first, second} {
		transport.DisableKeepAlives, transport.TLSClientConfig.ClientSessionCache = true, tls.NewLRUClientSessionCache(1)
	}
	require.Equal(t, opened, fateOf(trusting, v.URL))
	require.Eventually(t, func() bool { return fateOf(distrustful, v.URL) == tunnelled }, 20*time.Second, time.Millisecond)
	require.Equal(t, opened, fateOf(trusting, v.URL))
}

func TestOneUsersRefusalsLeaveAnotherProtected(t *testing.T) {
	if runtime.GOOS != "linux" || os.Getuid() != 0 {
		testenv.Skip(t, "running as a second user takes root on Linux")
	}
	v, r := newVendor(t, true), newRig(t, Limits{}, nil)
	r.list(t, v)
	refusing := curl(t, r, v, v.caFile, false)
	require.Equal(t, lost, refusing())
	r.awaitRefusal(t)
	require.Equal(t, tunnelled, refusing())

	other := exec.CommandContext(t.Context(), testenv.Tool(t, "curl", "curl"), "-qsSik", "--proxy", r.front, "--noproxy", "", v.URL)
	other.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	reply, err := other.CombinedOutput()
	require.NoError(t, err, "%s", reply)
	require.Contains(t, strings.ToLower(string(reply)), "outrigger-call-id")
	require.Equal(t, tunnelled, refusing())
}
