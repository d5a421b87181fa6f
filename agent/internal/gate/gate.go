// Package gate decides whether a call may go out: ask with Acquire, then tell with Permit.Report.
//
// Each listed API has two breakers here. The fleet's is a cached view of Redis.
// The agent's own runs the same rules on this agent's calls alone; it is what
// stops a sick host, and what remains when Redis is away. A call must pass both,
// and each change of the fleet's resets the agent's own. An unlisted host has
// only the agent's own.
//
// With partition_by, each partition has the same two, and the API's are their
// parent: it hears of failures only while most active partitions fail.
//
// The only call that ever waits on Redis is one that asks for a half-open
// trial, and it waits for at most askTimeout.
package gate

import (
	"bytes"
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/outrigger-io/outrigger/agent/internal/budget"
	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Result is what a call says about the API.
type Result = breaker.Result

const (
	Success = breaker.Success
	Failure = breaker.Failure
	Neutral = breaker.Neutral // the API was not reached, through no fault of its own
)

// Refusal says why a call may not go out.
type Refusal struct {
	Cause       call.Cause
	RetryAfter  time.Duration // at least a second
	OfPartition bool          // the breaker is the partition's, and not the API's
}

// Permit lets one call go out. The zero value counts for nothing.
type Permit struct {
	WouldRefuse bool // an observing breaker was open

	circuit    *circuit
	ownGen     int64
	trial      string
	fleetTrial bool
	membership
}

// Report must be called once for each permit, whatever became of the call.
func (p Permit) Report(result Result) {
	if p.family != nil {
		p.family.report(p, result)
	} else if p.circuit != nil {
		p.circuit.report(p, result)
	}
}

// Trial reports whether the call decides a half-open breaker.
func (p Permit) Trial() bool { return p.trial != "" || p.test != nil }

// Vouch tells of a health probe that passed. If the API's breaker is ready for a
// trial, the probe is that trial, so it closes with no call to test it.
func (g *Gate) Vouch(ctx context.Context, api *policy.API) {
	for range api.Breaker.HalfOpenTrialCalls {
		permit, _ := g.Acquire(ctx, api.Name, api, false) // a refusal gives no trial
		if !permit.Trial() {
			permit.Report(Neutral)
			return
		}
		permit.Report(Success)
	}
}

// Gate holds an agent's breakers.
type Gate struct {
	// PartitionBytes is the memory that all APIs' partitions may take. Set it before Configure.
	PartitionBytes int64

	log   *slog.Logger
	emit  func(*call.Record)
	id    string        // names this process to Redis
	clock breaker.Clock // of the agent's own breakers

	listed   sync.Map // API name -> *circuit
	unlisted hosts

	link  atomic.Pointer[link] // nil while out of touch with Redis
	kicks chan struct{}        // a circuit may have something that cannot wait
	seq   int64                // of reports; owned by Run

	mu       sync.Mutex
	login    login
	newLogin chan struct{}
}

type login struct {
	url   string
	caPEM []byte
}

// New returns a gate that works alone until Configure names a Redis and Run is
// called. emit gets the transitions of the agent's own breakers, and must not block.
func New(log *slog.Logger, meter metric.Meter, emit func(*call.Record)) *Gate {
	g := &Gate{
		PartitionBytes: budget.New(budget.Default, "", 0).PartitionBytes,
		log:            log, emit: emit, id: rand.Text(), clock: breaker.LocalClock(),
		kicks: make(chan struct{}, 1), newLogin: make(chan struct{}, 1),
	}
	if err := g.observe(meter); err != nil {
		log.Warn("the breakers' metrics are off", "error", err)
	}
	return g
}

// Configure applies a policy and a Redis login. With no URL the agent's breakers are its own.
func (g *Gate) Configure(p *policy.Policy, redisURL string, caPEM []byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var families int64
	for _, api := range p.APIs {
		families += int64(min(1, len(api.PartitionBy)))
	}
	for _, api := range p.APIs {
		c := g.circuit(api.Name, api)
		c.mu.Lock()
		if c.configure(api); len(api.PartitionBy) > 0 {
			c.family.resize(g.PartitionBytes / families)
		}
		c.mu.Unlock()
	}
	g.each(func(c *circuit) {
		if p.API(c.name) == nil {
			g.listed.Delete(c.name)
		}
	})
	if redisURL != g.login.url || !bytes.Equal(caPEM, g.login.caPEM) {
		g.login = login{redisURL, caPEM}
		signal(g.newLogin)
	}
}

// Acquire asks to send one call. name is the API's, or an unlisted host's.
func (g *Gate) Acquire(ctx context.Context, name string, api *policy.API, unlisted bool) (Permit, *Refusal) {
	var c *circuit
	if !unlisted {
		c = g.circuit(name, api)
	} else if api.Breaker.Mode != policy.Disabled {
		c = g.unlisted.circuit(g, name, api)
	}
	if c == nil {
		return Permit{}, nil
	}
	permit, refusal := c.acquire(ctx, api)
	return observed(api, permit, refusal)
}

// observed lets a call past a breaker that only observes.
func observed(api *policy.API, permit Permit, refusal *Refusal) (Permit, *Refusal) {
	if refusal != nil && refusal.Cause == call.CauseBreakerOpen && api.Breaker.Mode == policy.Observe {
		return Permit{WouldRefuse: true}, nil
	}
	return permit, refusal
}

func (g *Gate) circuit(name string, api *policy.API) *circuit {
	if c, ok := g.listed.Load(name); ok {
		return c.(*circuit)
	}
	c := newCircuit(g, name, api, false)
	if l := g.link.Load(); l != nil {
		c.follow(l.board)
	}
	stored, _ := g.listed.LoadOrStore(name, c)
	return stored.(*circuit)
}

// each visits the circuits of listed APIs, each with its lock held.
func (g *Gate) each(visit func(*circuit)) {
	for _, value := range g.listed.Range {
		c := value.(*circuit)
		c.mu.Lock()
		visit(c)
		c.mu.Unlock()
	}
}

func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
