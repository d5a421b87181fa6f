package harness

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/child"
)

// Process is a server that a test can crash, freeze and restart.
type Process struct {
	// Command and Env (added to the test's own) may be changed before a Restart.
	Command []string
	Env     []string

	t       testing.TB
	logFile string
	ready   func() bool
	running *child.Process
}

// StartProcess runs a command until the test ends, and waits for ready unless it is nil.
func StartProcess(t testing.TB, command, env []string, ready func() bool) *Process {
	t.Helper()
	p := &Process{Command: command, Env: env, t: t, ready: ready, logFile: filepath.Join(t.TempDir(), "log")}
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("output of %s:\n%s", filepath.Base(command[0]), tail(p.Log()))
		}
	})
	p.Restart()
	return p
}

// Restart kills the process if it is running, starts it again and waits until it is ready.
func (p *Process) Restart() {
	p.t.Helper()
	p.Kill()
	log, err := os.OpenFile(p.logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(p.t, err)
	defer log.Close()
	cmd := exec.Command(p.Command[0], p.Command[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = environment(p.Env), log, log
	p.running, err = child.Start(cmd)
	require.NoError(p.t, err)
	if p.ready == nil {
		return
	}
	name := filepath.Base(p.Command[0])
	Eventually(p.t, name+" to be ready", func() bool {
		require.False(p.t, p.Ended(), "%s ended at start", name)
		return p.ready()
	})
}

// Pid changes at Restart.
func (p *Process) Pid() int { return p.running.Pid() }

// Kill ends the process as a crash would, and waits for it.
func (p *Process) Kill() {
	if p.running != nil {
		p.running.Kill()
	}
}

// Stop sends SIGTERM and waits. It returns nil for exit code 0.
func (p *Process) Stop() error {
	p.running.Stop(Patience)
	return p.running.Wait()
}

// Signal sends a signal and does not wait.
func (p *Process) Signal(sig syscall.Signal) { p.running.Signal(sig) }

// Freeze leaves the process's sockets open and unanswered, until Thaw.
func (p *Process) Freeze() { p.Signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (p *Process) Thaw() { p.Signal(syscall.SIGCONT) }

// Ended reports whether the process has exited.
func (p *Process) Ended() bool {
	select {
	case <-p.running.Done():
		return true
	default:
		return false
	}
}

// Log is all that the process has written, over all its restarts.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.logFile)
	return string(text)
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs a command to its end, with env added to the test's own.
func Run(t testing.TB, env []string, command ...string) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 3*Patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = environment(env), &stdout, &stderr
	running, err := child.Start(cmd)
	require.NoError(t, err)
	var exit *exec.ExitError
	if err := running.Wait(); !errors.As(err, &exit) {
		require.NoError(t, err)
	}
	require.NoError(t, ctx.Err(), "%v did not end:\n%s%s", command, &stdout, &stderr)
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// environment drops the settings that could point a test at the developer's own
// collector, stores or telemetry.
func environment(extra []string) (env []string) {
	for _, pair := range os.Environ() {
		ours := strings.HasPrefix(pair, "OUTRIGGER_") && !strings.HasPrefix(pair, "OUTRIGGER_CACHE_DIR=")
		if !ours && !strings.HasPrefix(pair, "OTEL_") {
			env = append(env, pair)
		}
	}
	return append(env, extra...)
}

func tail(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-30):], "\n")
}
