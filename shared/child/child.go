// Package child starts server processes that cannot outlive their parent, and
// finds ports for them. `outrigger up` and the tests both use it.
package child

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// A tether is a shell that leads a process group and reads a pipe from this
// process. However this process ends, the pipe closes and the shell kills its
// group. Unlike a parent-death signal, that also works on macOS.
type tether struct {
	group int
	pipe  *os.File // held so that it is never collected and closed
}

var theTether = sync.OnceValues(func() (*tether, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	cmd := exec.Command("/bin/sh", "-c", `trap '' HUP INT TERM; read -r line; kill -s KILL 0`)
	cmd.Stdin = r
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		w.Close()
		return nil, err
	}
	return &tether{group: cmd.Process.Pid, pipe: w}, nil
})

// Process is a running child.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error
}

// Start runs cmd outside the terminal's process group, so that Ctrl-C reaches
// only the parent, which can then stop its children in order.
func Start(cmd *exec.Cmd) (*Process, error) {
	t, err := theTether()
	if err != nil {
		return nil, fmt.Errorf("start the process watchdog: %w", err)
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Pgid = true, t.group
	cmd.WaitDelay = time.Second // a grandchild may hold the output pipes open
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, done: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		close(p.done)
	}()
	return p, nil
}

// Pid is the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Done is closed once the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait blocks until the process has ended, and says how.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Signal does nothing to a process that has ended.
func (p *Process) Signal(sig syscall.Signal) { _ = p.cmd.Process.Signal(sig) }

// Kill ends the process at once and waits for it.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.done
}

// Stop asks the process to end, and kills it after grace.
func (p *Process) Stop(grace time.Duration) {
	p.Signal(syscall.SIGTERM)
	p.Signal(syscall.SIGCONT)
	select {
	case <-p.done:
	case <-time.After(grace):
		p.Kill()
	}
}
