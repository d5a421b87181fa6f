package transform

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outrigger-io/outrigger/plugins/launch"
	"github.com/outrigger-io/outrigger/plugins/protocol"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	firstRestart = 50 * time.Millisecond
	// Calls wait out a restart that is this near, and otherwise fail at once.
	briefRestart = time.Second
	// Limit: the longest wait before a crashed plugin is started again.
	lastRestart = 10 * time.Second
	// A process that lives this long has its next restart at once again.
	steadyAfter = 10 * time.Second
)

var (
	errStopped = errors.New("the agent is stopping")
	errExited  = errors.New("the plugin exited")
)

// step is one supervised plugin process.
type step struct {
	key   stepKey
	log   *slog.Logger
	stop  context.CancelFunc
	users int // guarded by Host.mu
	state atomic.Pointer[state]

	skipped rate.Sometimes // limits the warnings of an optional step
}

// state is running (process), down (err) or starting (neither).
type state struct {
	process *launch.Process
	err     error
	broken  context.CancelCauseFunc // asks for the process to be replaced
	health  context.Context         // ends when broken is called
	over    chan struct{}           // closed when the next state is set
}

func newStep(key stepKey, stop context.CancelFunc, log *slog.Logger) *step {
	s := &step{key: key, stop: stop, log: log, skipped: rate.Sometimes{Interval: time.Minute}}
	s.set(state{})
	return s
}

func (s *step) set(next state) {
	next.over = make(chan struct{})
	if last := s.state.Swap(&next); last != nil {
		close(last.over)
	}
}

func (s *step) supervise(ctx context.Context, spec launch.Spec) {
	defer s.set(state{err: errStopped})
	for delay := firstRestart; ; delay = min(2*delay, lastRestart) {
		began := time.Now()
		process, err := launch.Start(ctx, spec)
		if err == nil {
			err = s.serve(ctx, process)
			if time.Since(began) > steadyAfter {
				delay = firstRestart
			}
		}
		if ctx.Err() != nil {
			return
		}
		if last := s.state.Load().err; last == nil || last.Error() != err.Error() {
			s.log.Error("plugin is down, and will be started again", "error", err)
		}
		if process == nil || delay > briefRestart {
			s.set(state{err: err})
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
	}
}

// serve offers the process to calls until it ends or is found broken.
func (s *step) serve(ctx context.Context, process *launch.Process) error {
	health, broken := context.WithCancelCause(ctx)
	s.set(state{process: process, health: health, broken: broken})
	select {
	case <-process.Exited:
	case <-health.Done():
	}
	broken(errExited)
	s.set(state{})
	process.Stop()
	return context.Cause(health)
}

// running waits for a process that is starting.
func (s *step) running(ctx context.Context, patience time.Duration) (*state, error) {
	var timeout <-chan time.Time
	for {
		current := s.state.Load()
		if current.err != nil || current.process != nil && current.health.Err() == nil {
			return current, current.err
		}
		if timeout == nil {
			timeout = time.After(patience)
		}
		select {
		case <-current.over:
		case <-timeout:
			return nil, fmt.Errorf("the plugin did not start within %v", patience)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// ask has the process transform one message. It does not heed the caller's leaving:
// a hung plugin whose callers always gave up first would never be found out.
func (st *state) ask(t *policy.Transform, call *protocol.Call) (*protocol.Change, error) {
	// The plugin's own deadline comes first, so that one that is only slow can say so.
	call.TimeoutMs = uint32(max((t.Timeout * 4 / 5).Milliseconds(), 1))
	ctx, cancel := context.WithTimeout(context.Background(), t.Timeout)
	defer cancel()
	method := st.process.Request
	if t.Phase == policy.PhaseResponse {
		method = st.process.Response
	}
	change, err := method(ctx, call)
	switch status.Code(err) {
	case codes.OK:
		return change, nil
	case codes.DeadlineExceeded:
		err = fmt.Errorf("the plugin did not answer within %v", t.Timeout)
	case codes.Unavailable, codes.Canceled:
		err = errExited
	default:
		return nil, fmt.Errorf("%.1000s", status.Convert(err).Message())
	}
	st.broken(err)
	return nil, err
}
