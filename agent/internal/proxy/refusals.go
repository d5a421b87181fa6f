package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/hangup"
	"github.com/outrigger-io/outrigger/agent/internal/pipeline"
	"github.com/outrigger-io/outrigger/agent/internal/trust"
	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	refusalsFile = "refusals-v1.json"
	// ticketMark begins the agent's session tickets, so that a ClientHello shows whether it holds one.
	ticketMark = "outrigger-ticket"
	// maxTrustHosts caps the hosts that refusals are reported by; a wildcard can list any number.
	maxTrustHosts = 256

	trustAdvice = "Point its CA setting at the agent's ca-bundle.pem, or set inspect: false if it pins"
)

// meet decides whether to open a connection whose ClientHello has been seen.
func (p *Proxy) meet(client *peeked, to pipeline.Destination, hello greeting, pol *policy.Policy) trust.Visit {
	return p.trust.Meet(trust.Client{
		Host: to.Host, Port: to.Port, Address: addressOf(client.RemoteAddr()).Addr().String(), User: hangup.User(client),
		Hello: hello.fingerprint, Resumes: bytes.Contains(client.head, []byte(ticketMark)),
	}, pol.Insists(to.Host, to.Port) == nil, time.Now())
}

// signOf sorts a failed handshake. OpenSSL's alert comes unencrypted, and so shows as a bad record.
func signOf(err error) trust.Sign {
	for _, gone := range []error{io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE} {
		if errors.Is(err, gone) {
			return trust.HangUp
		}
	}
	return trust.Alert
}

func (p *Proxy) noteRefusal(to pipeline.Destination, visit trust.Visit, sign trust.Sign) {
	if visit.Refused(sign, time.Now()) {
		p.options.Log.Warn("an application refused the agent's certificate. "+trustAdvice,
			"host", to.Host, "tunnelled", p.options.Pipeline.Policy().Insists(to.Host, to.Port) == nil)
	}
}

func (p *Proxy) loadRefusals() {
	if p.options.Dir == "" {
		return
	}
	p.refusals.Path = filepath.Join(p.options.Dir, refusalsFile)
	if leaf, err := p.options.Authority.Leaf("localhost"); err == nil {
		p.refusals.Issuer = slices.Concat(leaf.Leaf.RawIssuer, leaf.Leaf.AuthorityKeyId)
	}
	if err := p.trust.Load(p.refusals); err != nil {
		p.options.Log.Warn("the clients that refuse the agent's certificate must be found anew", "error", err)
	}
}

func (p *Proxy) saveRefusals() {
	if p.refusals.Path == "" {
		return
	}
	if err := p.trust.Save(p.refusals); err != nil {
		p.options.Log.Warn("a restart will forget which clients refuse the agent's certificate", "error", err)
	}
}

// refusing counts the refusals of the clients that still refuse, for the hosts that the policy opens.
func (p *Proxy) refusing(pol *policy.Policy) map[pipeline.Destination]uint64 {
	counts := map[pipeline.Destination]uint64{}
	for client, count := range p.trust.Refusing(time.Now()) {
		if pol.Inspects(client.Host, client.Port) {
			counts[pipeline.Destination{Host: client.Host, Port: client.Port}] += count
		}
	}
	return counts
}

// TrustFailures counts, by host, the refusals of the applications that still refuse the agent's certificate.
func (p *Proxy) TrustFailures() map[string]uint64 {
	counts := map[string]uint64{}
	for to, count := range p.refusing(p.options.Pipeline.Policy()) {
		if counts[to.Host] == 0 && len(counts) >= maxTrustHosts {
			to.Host = "(other)"
		}
		counts[to.Host] += count
	}
	return counts
}

// Problems names the APIs whose calls the agent cannot see, and says what to do.
func (p *Proxy) Problems() []*control.Problem {
	pol := p.options.Pipeline.Policy()
	hosts := slices.SortedFunc(maps.Keys(p.refusing(pol)), func(a, b pipeline.Destination) int {
		return strings.Compare(a.Host+" "+a.Port, b.Host+" "+b.Port)
	})
	var problems []*control.Problem
	told := map[string]bool{}
	for _, to := range hosts {
		api, effect := pol.Insists(to.Host, to.Port), "fail"
		tunnelled := api == nil
		if tunnelled {
			api, effect = pol.MatchHost(to.Host, to.Port), "are tunnelled, with no record of each and no retry"
		}
		if !told[api.Name] {
			told[api.Name] = true
			problems = append(problems, &control.Problem{
				Api: api.Name, Kind: control.ProblemKind_PROBLEM_KIND_CERTIFICATE, CallsPass: tunnelled,
				Message: fmt.Sprintf("an application refuses the agent's certificate for %s, so its calls %s. %s", joinAuthority("https", to.Host, to.Port), effect, trustAdvice),
			})
		}
	}
	return append(problems, p.lingering()...)
}
