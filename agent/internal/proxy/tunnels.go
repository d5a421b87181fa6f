package proxy

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/lull"
	"github.com/outrigger-io/outrigger/agent/internal/pipeline"
	"github.com/outrigger-io/outrigger/agent/internal/trust"
	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	followEvery = time.Second
	// lingerAfter is how long a tunnel may outlast its policy before that is reported.
	lingerAfter = 30 * time.Second
)

// treatment is what a policy does with new connections to a host.
type treatment struct {
	api             string
	bypassed, opens bool
}

func treatmentOf(pol *policy.Policy, to pipeline.Destination) treatment {
	if pol.Bypassed(to.Host, to.Port) {
		return treatment{bypassed: true}
	}
	t := treatment{opens: pol.Inspects(to.Host, to.Port) || pol.InspectsPlain(to.Host, to.Port)}
	if api := pol.MatchHost(to.Host, to.Port); api != nil {
		t.api = api.Name
	}
	return t
}

// tunnel is an open tunnel. Only follow touches what changes, but for overdue.
type tunnel struct {
	far    lull.Conn
	client net.Conn
	to     pipeline.Destination
	visit  trust.Visit // Tunnelled if it is a tunnel only because the client refuses
	began  treatment

	policy        *policy.Policy // the last that it was checked against
	changed       bool
	outdatedSince time.Time
	ended         bool
	overdue       atomic.Bool
}

// carry relays a tunnel until it ends, or until it is between requests and pol's word on it no longer holds.
func (p *Proxy) carry(client net.Conn, far *pipeline.Tunnel, to pipeline.Destination, pol *policy.Policy, visit trust.Visit) {
	t := &tunnel{far: lull.Conn{API: far}, client: client, to: to, visit: visit, policy: pol, began: treatmentOf(pol, to)}
	p.tunnels.Store(t, nil)
	defer p.tunnels.Delete(t)
	relay(p.running, client, &t.far)
}

// follow keeps the open connections in step with the policy, until Shutdown has cut the last.
func (p *Proxy) follow() {
	defer p.saveRefusals()
	ticker := time.NewTicker(followEvery)
	defer ticker.Stop()
	for {
		select {
		case <-p.running.Done():
			return
		case now := <-ticker.C:
			pol := p.options.Pipeline.Policy()
			for t := range p.tunnels.Range {
				t.(*tunnel).follow(pol, now)
			}
			p.closeOutdated(now)
			p.doorbell.expire(now)
			p.saveRefusals()
		}
	}
}

func (t *tunnel) follow(pol *policy.Policy, now time.Time) {
	if t.ended {
		t.client.Close() // some pools notice an end only when they next need the connection
		return
	}
	if pol != t.policy {
		t.policy = pol
		t.changed = treatmentOf(pol, t.to) != t.began || t.visit.Tunnelled && pol.Insists(t.to.Host, t.to.Port) != nil
	}
	outdated := t.changed || t.visit.Tunnelled && !t.visit.StillRefuses(now)
	if !outdated {
		t.outdatedSince = time.Time{}
	} else if t.outdatedSince.IsZero() {
		t.outdatedSince = now
	}
	t.ended = t.far.Poll(outdated)
	t.overdue.Store(outdated && !t.ended && now.Sub(t.outdatedSince) > lingerAfter && t.far.Followed())
}

// lingering reports the tunnels that should be opened connections, but have not been between requests since.
func (p *Proxy) lingering() (problems []*control.Problem) {
	pol, counts := p.options.Pipeline.Policy(), map[string]int{}
	for key := range p.tunnels.Range {
		if t := key.(*tunnel); t.overdue.Load() {
			if now := treatmentOf(pol, t.to); now.opens {
				counts[now.api]++
			}
		}
	}
	for _, api := range slices.Sorted(maps.Keys(counts)) {
		problems = append(problems, &control.Problem{
			Api: api, Kind: control.ProblemKind_PROBLEM_KIND_NOTICE, CallsPass: true,
			Message: fmt.Sprintf("tunnels from before the host was opened are still in use (%d), so their calls are not recorded or retried. Restart the application to end them now", counts[api]),
		})
	}
	return problems
}
