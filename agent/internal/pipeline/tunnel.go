package pipeline

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/upstream"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/identity"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/redact"
)

// Destination is where an application's connection is bound.
type Destination struct {
	Host, Port string
	Resolved   netip.AddrPort // valid if the application was redirected from this address
	// Aside marks a tunnel beside opened connections to the same host. That it connects must not outvote their failures.
	Aside bool
}

// Tunnel is an unopened connection to an API. Closing it writes its record.
type Tunnel struct {
	conn     net.Conn
	attempt  *attempt // nil for a bypassed host
	up, down atomic.Int64
	once     sync.Once
}

// Dial connects straight to a destination, with no gate and no record.
func (p *Pipeline) Dial(ctx context.Context, to Destination) (net.Conn, error) {
	conn, failure := p.upstream.Dial(ctx, nil, net.JoinHostPort(to.Host, to.Port), to.Resolved)
	if failure != nil {
		return nil, failure
	}
	return conn, nil
}

// Open returns a tunnel, or else the response that says why there is none. It
// takes over dialled, a connection from Dial, if that is not nil.
func (p *Pipeline) Open(ctx context.Context, to Destination, dialled net.Conn) (*Tunnel, *http.Response) {
	config := p.config.Load()
	address := net.JoinHostPort(to.Host, to.Port)
	var failure *upstream.Error
	if config.policy.Bypassed(to.Host, to.Port) {
		if dialled == nil {
			if dialled, failure = p.upstream.Dial(ctx, nil, address, to.Resolved); failure != nil {
				return nil, problemOf(failure.Cause, failure).Response()
			}
		}
		return &Tunnel{conn: dialled}, nil
	}

	a := &attempt{pipeline: p, config: config}
	a.Kind, a.ID, a.Start = call.KindTunnel, call.NewID(), time.Now()
	a.Method, a.URL = http.MethodConnect, "tcp://"+address
	if a.API = config.policy.MatchHost(to.Host, to.Port); a.API != nil {
		a.Record.API = a.API.Name
		a.setHostAccount(to)
	} else {
		a.API, a.Unlisted = config.policy.Unlisted, true
		a.Record.API = p.unlisted.name(config.policy, to.Host, to.Port)
	}

	admitted := a.passGate(ctx)
	if dialled != nil && (!admitted || a.API.Proxy != "") {
		dialled.Close()
		dialled = nil
	}
	if admitted && dialled == nil {
		if timeout := a.API.Timeout; timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, timeout, errTimeout)
			defer cancel()
		}
		if dialled, failure = p.upstream.Dial(ctx, a.API, address, to.Resolved); failure != nil {
			a.judgeFailure(ctx, failure)
		}
	}
	if dialled == nil {
		return nil, a.refuseTunnel()
	}
	if to.Aside {
		a.report() // with no outcome yet, so for neither side
	}
	a.Outcome = call.Delivered
	a.report()
	return &Tunnel{conn: dialled, attempt: a}, nil
}

// setHostAccount gives a tunnel the partition of a call that shows nothing but its host.
func (a *attempt) setHostAccount(to Destination) {
	if !slices.Contains(a.API.PartitionBy, policy.Selector(policy.FromHost)) {
		return
	}
	u := &url.URL{Scheme: "https", Host: net.JoinHostPort(to.Host, to.Port)}
	a.Partition = a.config.keyer.Partition(identity.Subject{API: a.API, Request: &http.Request{URL: u}}, redact.HidesSelected)
}

func (a *attempt) refuseTunnel() *http.Response {
	a.Reason = call.ReasonNotSealed
	if a.Unlisted {
		a.Reason = call.ReasonUnlisted
	}
	a.finish()
	response := a.problem()
	response.Header[call.HeaderCallID] = []string{a.ID.String()}
	response.Header[call.HeaderRetry] = []string{"none"}
	return response
}

func (t *Tunnel) Read(p []byte) (int, error) {
	n, err := t.conn.Read(p)
	t.down.Add(int64(n))
	return n, err
}

func (t *Tunnel) Write(p []byte) (int, error) {
	n, err := t.conn.Write(p)
	t.up.Add(int64(n))
	return n, err
}

// SetReadDeadline is that of net.Conn.
func (t *Tunnel) SetReadDeadline(deadline time.Time) error { return t.conn.SetReadDeadline(deadline) }

// CloseWrite tells the API that the application has no more to send.
func (t *Tunnel) CloseWrite() error { return upstream.CloseWrite(t.conn) }

// Close may be called again, and during a Read or Write.
func (t *Tunnel) Close() error {
	err := t.conn.Close()
	if a := t.attempt; a != nil {
		t.once.Do(func() {
			a.RequestBody.Size, a.ResponseBody.Size = t.up.Load(), t.down.Load()
			a.finish()
		})
	}
	return err
}
