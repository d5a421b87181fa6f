// Package uplink is the agent's connection to its collector: the control stream
// brings policy and errands in, and OTLP takes the spool out.
//
// It never gives up. Whatever goes wrong, it keeps the records and tries again.
package uplink

import (
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"google.golang.org/grpc"

	"github.com/outrigger-io/outrigger/agent/internal/spool"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/control"
)

// Options say where the collector is, and how to prove who is calling.
type Options struct {
	Collectors []string // HOST:PORT; the first that answers is used
	CAFile     string   // trust for the collector; with it, loopback uses TLS too
	Token      string
	TokenFile  string // read at each use, since tokens rotate
	PulseFile  string // where the collector's last pulse outlives the process; optional
	Spool      *spool.Spool
	Log        *slog.Logger
}

// Agent is what the collector commands. Each errand leaves one record in the spool.
type Agent interface {
	// Configure applies a Config, or leaves the last one in force.
	Configure(*control.Config) error
	// Describe fills in the policy version, trust failures and problems.
	Describe(*control.Status)
	// Share takes the number of agents that share each limit.
	Share(*control.Sharers)

	Retry(context.Context, *control.Retry) (gated, delivered bool)
	Decline(*control.Retry, call.Cause)
	Probe(context.Context, *control.Probe)
	DeclineProbe(*control.Probe, call.Cause)
}

// Uplink is safe for concurrent use.
type Uplink struct {
	options       Options
	log           *slog.Logger
	conn          *grpc.ClientConn
	id, hostname  string
	started       time.Time // zero on the clock by which errands expire
	errands       errands
	pulse         *pulse
	asking        chan struct{} // holds a place for each question to the collector
	news          chan struct{} // asks for a Status at once
	leaving, left chan struct{} // closed by Leave, and when the last stream has ended

	streaming atomic.Bool // a stream is open, though it may not have been accepted yet
	connected atomic.Bool
	failing   atomic.Bool               // the last export failed
	lost      atomic.Pointer[time.Time] // when it last stopped being reachable
	exporting atomic.Pointer[time.Time] // since when urgent records have been on their way
}

// New checks the options. It connects to nothing.
func New(options Options) (*Uplink, error) {
	hostname, _ := os.Hostname() // only a label
	u := &Uplink{
		options: options, log: options.Log, hostname: hostname, started: time.Now(),
		id:     strings.ToLower(rand.Text()[:12]),
		pulse:  loadPulse(options.PulseFile),
		asking: make(chan struct{}, maxQuestions),
		news:   make(chan struct{}, 1), leaving: make(chan struct{}), left: make(chan struct{}),
	}
	u.errands.ctx, u.errands.cutShort = context.WithCancel(context.Background())
	var err error
	u.conn, err = dial(options, u.id)
	return u, err
}

// Run serves the agent until ctx ends, which also cuts short the errands under way.
func (u *Uplink) Run(ctx context.Context, agent Agent) error {
	var loops sync.WaitGroup
	loops.Go(func() { u.runControl(ctx, agent) })
	loops.Go(func() { u.pulse.run(ctx) })
	loops.Go(func() { u.runShipper(ctx, spool.Urgent) })
	for range ordinaryShippers {
		loops.Go(func() { u.runShipper(ctx, spool.Ordinary) })
	}
	loops.Wait()
	u.errands.cutShort()
	u.errands.running.Wait()
	return u.conn.Close()
}

// Connected reports whether the collector has accepted the control stream.
func (u *Uplink) Connected() bool { return u.connected.Load() }

// Reachable reports whether a record spooled now is likely to be stored soon.
func (u *Uplink) Reachable() bool {
	since := u.exporting.Load()
	return u.connected.Load() && !u.failing.Load() && (since == nil || time.Since(*since) < slowExport)
}

// Clock is the milliseconds by which errands expire.
func (u *Uplink) Clock() int64 { return time.Since(u.started).Milliseconds() }

func (u *Uplink) announce() {
	select {
	case u.news <- struct{}{}:
	default:
	}
}

func newBackOff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: firstRetry, MaxInterval: slowestRetry, Multiplier: 2, RandomizationFactor: 0.3}
}
