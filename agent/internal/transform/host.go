// Package transform runs an API's plugins round each attempt.
//
// Every step of every API has a process of its own, so a plugin that crashes,
// hangs or is misconfigured touches one API. A step is known by its settings: a
// reload keeps the processes whose settings are unchanged, starts the new ones,
// and stops an old one only when its last call has ended.
package transform

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/outrigger-io/outrigger/plugins/launch"
	"github.com/outrigger-io/outrigger/plugins/protocol"
	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Options configure a Host.
type Options struct {
	Dir       string // searched for plugins before the agent's own directory
	SocketDir string // writable, and this agent's alone; "" is the system's temporary directory
	Log       *slog.Logger
}

// Host keeps the plugins of the current policy running.
type Host struct {
	options Options
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	steps  map[stepKey]*step
	wanted []*step // by the current policy, which counts as one user of each
}

// stepKey is all of a step's settings that its process depends on.
type stepKey struct {
	api, plugin, config, env, sha256 string
	phase                            policy.Phase
}

// NewHost returns a host that runs nothing until a policy names a plugin.
func NewHost(options Options) *Host {
	if options.Log == nil {
		options.Log = slog.Default()
	}
	if options.SocketDir != "" {
		options.SocketDir = filepath.Join(options.SocketDir, "sock")
		_ = os.RemoveAll(options.SocketDir) // what a killed agent left; harmless if it stays
	}
	ctx, cancel := context.WithCancel(context.Background())
	return &Host{options: options, ctx: ctx, cancel: cancel, steps: map[stepKey]*step{}}
}

// Configure starts the policy's plugins in the background, and retires the rest.
func (h *Host) Configure(p *policy.Policy) {
	var wanted []*step
	for _, api := range p.APIs {
		for i := range api.Transforms {
			wanted = append(wanted, h.acquire(api.Name, &api.Transforms[i]))
		}
	}
	h.mu.Lock()
	wanted, h.wanted = h.wanted, wanted
	h.mu.Unlock()
	for _, s := range wanted {
		h.release(s)
	}
}

// acquire returns the step, starting it if need be: a call may hold an API from
// just before or just after the policy that the host has.
func (h *Host) acquire(api string, t *policy.Transform) *step {
	key := stepKey{api, t.Plugin, string(t.Config), strings.Join(t.Env, ","), t.SHA256, t.Phase}
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.steps[key]
	if s == nil {
		ctx, cancel := context.WithCancel(h.ctx)
		s = newStep(key, cancel, h.options.Log.With("api", api, "plugin", t.Plugin))
		h.steps[key] = s
		spec := launch.Spec{
			Dir: h.options.Dir, SocketDir: h.options.SocketDir, Output: logWriter{s.log},
			Name: t.Plugin, SHA256: t.SHA256, Env: t.Env,
			Setup: &protocol.Setup{Api: api, Phase: string(t.Phase), Config: t.Config},
		}
		if ctx.Err() == nil {
			h.running.Go(func() { s.supervise(ctx, spec) })
		} else {
			s.set(state{err: errStopped})
		}
	}
	s.users++
	return s
}

func (h *Host) release(s *step) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s.users--; s.users == 0 {
		delete(h.steps, s.key)
		s.stop()
	}
}

// Problems lists the plugins of the current policy that are not running, and why.
func (h *Host) Problems() []*control.Problem {
	h.mu.Lock()
	defer h.mu.Unlock()
	var problems []*control.Problem
	for _, s := range h.wanted {
		if err := s.state.Load().err; err != nil {
			message := fmt.Sprintf("plugin %s: %v", s.key.plugin, err)
			problems = append(problems, &control.Problem{Api: s.key.api, Message: strings.ToValidUTF8(message, "?")})
		}
	}
	return problems
}

// Close ends every plugin, and waits for them.
func (h *Host) Close() {
	h.mu.Lock()
	h.cancel()
	h.mu.Unlock()
	h.running.Wait()
}

// logWriter puts what a plugin prints in the agent's log.
type logWriter struct{ log *slog.Logger }

func (w logWriter) Write(p []byte) (int, error) {
	if text := strings.TrimSpace(string(p)); text != "" {
		w.log.Info("plugin output", "text", text)
	}
	return len(p), nil
}
