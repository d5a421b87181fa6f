// Package launch starts one plugin process and configures it. It serves the agent
// and `outrigger check`, and is not part of the SDK's stable API.
package launch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/outrigger-io/outrigger/plugins/protocol"
)

const (
	startTimeout = 15 * time.Second
	// A Unix socket's path holds about 104 bytes, of which go-plugin's name takes 17.
	maxSocketDir = 84
)

// Spec says what to run.
type Spec struct {
	Dir       string // searched before the directory of this program
	Name      string
	SHA256    string   // "" accepts any file
	Env       []string // the names of the variables that it inherits
	SocketDir string   // "" is the system's temporary directory
	Output    io.Writer
	Setup     *protocol.Setup
}

// Process is a running, configured plugin.
type Process struct {
	protocol.Connection
	Needs *protocol.Needs

	cancel  context.CancelFunc
	stopped chan struct{}
}

// Stop kills the process and its children, and waits for them.
func (p *Process) Stop() {
	p.cancel()
	<-p.stopped
}

// Start runs a plugin until ctx ends or Stop is called.
func Start(ctx context.Context, spec Spec) (*Process, error) {
	path, err := find(spec)
	if err != nil {
		return nil, err
	}
	sockets, err := socketDir(spec.SocketDir)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	p := &Process{cancel: cancel, stopped: make(chan struct{})}
	started := make(chan error, 1)
	go func() {
		// The parent-death signal fires when the thread that forked ends, so this one is kept.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.stopped)
		defer os.RemoveAll(sockets)
		cmd := command(ctx, path, sockets, spec.Env)
		client := newClient(cmd, spec.Output)
		defer client.Kill() // by then the process has been killed, so this cannot hang on it
		err := p.connect(ctx, client, spec.Setup)
		if p.Needs.GetDirect() {
			p.TransformClient = newDirect(ctx, p.TransformClient, filepath.Join(sockets, protocol.DirectSocket))
		}
		started <- err
		<-ctx.Done()
		if cmd.Process != nil {
			_ = cmd.Cancel() // exec does not cancel a process that has ended, though its children may live
		}
	}()
	if err := <-started; err != nil {
		p.Stop()
		return nil, err
	}
	return p, nil
}

func find(spec Spec) (string, error) {
	dirs, name := searched(spec.Dir), filePrefix+spec.Name
	for _, dir := range dirs {
		path, err := filepath.Abs(filepath.Join(dir, name))
		if err != nil {
			return "", err
		}
		info, err := os.Stat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return "", err
		case !info.Mode().IsRegular() || info.Mode()&0o111 == 0:
			return "", fmt.Errorf("%s is not an executable file; run chmod +x on it", path)
		case spec.SHA256 == "":
			return path, nil
		}
		return path, verify(path, spec.SHA256)
	}
	return "", fmt.Errorf("%s does not exist in %s; install it, or name its directory with --plugin-dir", name, strings.Join(dirs, " or "))
}

func verify(path, want string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, f); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != want {
		return fmt.Errorf("%s has the SHA-256 %s, not the one that the policy pins", path, got)
	}
	return nil
}

// socketDir makes a directory that only this user can enter, which is all that
// guards the plugin's socket.
func socketDir(parent string) (string, error) {
	const randomName = 11
	parent, err := filepath.Abs(cmp.Or(parent, os.TempDir()))
	if err != nil || len(parent)+randomName > maxSocketDir {
		parent = "/tmp"
	}
	_ = os.MkdirAll(parent, 0o700) // a failure shows below
	dir, err := os.MkdirTemp(parent, "")
	if err == nil {
		return dir, nil
	}
	// The disk is full or read-only. A container with a read-only root still has /dev/shm.
	for _, spare := range []string{"/tmp", "/dev/shm"} {
		if dir, err := os.MkdirTemp(spare, "outrigger-"); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("make a directory for the plugin's socket: %w", err)
}

func command(ctx context.Context, path, sockets string, inherit []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, path)
	cmd.Env = []string{plugin.EnvUnixSocketDir + "=" + sockets}
	for _, name := range inherit {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.SysProcAttr = processAttributes()
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

func newClient(cmd *exec.Cmd, output io.Writer) *plugin.Client {
	return plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  protocol.Handshake,
		Plugins:          plugin.PluginSet{protocol.Name: &protocol.Plugin{}},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		Cmd:              cmd,
		SkipHostEnv:      true,
		StartTimeout:     startTimeout,
		Logger:           hclog.NewNullLogger(),
		Stderr:           output,
		SyncStdout:       output,
		SyncStderr:       output,
		GRPCDialOptions: []grpc.DialOption{
			grpc.WithNoProxy(),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(protocol.MaxMessage)),
			grpc.WithStaticStreamWindowSize(protocol.Window), grpc.WithStaticConnWindowSize(protocol.Window),
		},
	})
}

func (p *Process) connect(ctx context.Context, client *plugin.Client, setup *protocol.Setup) (err error) {
	defer func() {
		// go-plugin panics on a handshake line that offers a certificate nobody asked for.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("did not start: its handshake is not understood: %v", cause)
		}
	}()
	rpc, err := client.Client()
	if err != nil {
		firstLine, _, _ := strings.Cut(err.Error(), "\n")
		return fmt.Errorf("did not start (%s); it must be built for this machine, and print nothing before it serves", strings.Trim(firstLine, ": "))
	}
	dispensed, err := rpc.Dispense(protocol.Name)
	if err != nil {
		return fmt.Errorf("did not start: %w", err)
	}
	p.Connection = dispensed.(protocol.Connection)
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if p.Needs, err = p.Configure(ctx, setup); err != nil {
		return errors.New(status.Convert(err).Message())
	}
	return nil
}
