// Package pipeline is the way of a call through the agent, a file for each
// stage: identify, admit, send, judge, settle.
//
// Live calls and retries are both an attempt, and so meet the same gate and the
// same transforms. Tunnels meet the gate only, and probes neither. Everything
// that is not bypassed yields exactly one record.
package pipeline

import (
	"context"
	"crypto/x509"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"sync/atomic"

	"github.com/outrigger-io/outrigger/agent/internal/budget"
	"github.com/outrigger-io/outrigger/agent/internal/chains"
	"github.com/outrigger-io/outrigger/agent/internal/extract"
	"github.com/outrigger-io/outrigger/agent/internal/gate"
	"github.com/outrigger-io/outrigger/agent/internal/limit"
	"github.com/outrigger-io/outrigger/agent/internal/record"
	"github.com/outrigger-io/outrigger/agent/internal/transform"
	"github.com/outrigger-io/outrigger/agent/internal/twins"
	"github.com/outrigger-io/outrigger/agent/internal/upstream"
	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/identity"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/seal"
)

// Recorder takes finished attempts, and keeps no reference to them.
type Recorder interface {
	// Record waits only briefly, and only with a long record.
	Record(*record.Exchange)
	// Promise returns nil only once the record is durable.
	Promise(context.Context, *record.Exchange) error
	// Conceal keeps a request's credentials out of the log.
	Conceal(*policy.API, http.Header)
}

// Collector knows what became of promised calls.
type Collector interface {
	// Result fails at once while there is no collector to ask.
	Result(context.Context, *control.ResultRequest) (*control.CallResult, error)
}

// Options are the parts that a call passes through.
type Options struct {
	Gate       *gate.Gate
	Limiter    *limit.Limiter // needed if the policy has a limit
	Clock      func() int64   // by which errands expire; nil means never
	Transforms *transform.Host
	Recorder   Recorder
	Collector  Collector
	Chains     *chains.Chains // nil keeps no order
	Results    Results        // nil means that there is always room
	Budget     *budget.Budget // nil means the default, with no disk
	Roots      *x509.CertPool // trusted towards APIs; nil means the system's
	Log        *slog.Logger
}

// config is what the collector last sent. A call keeps the one that it began with.
type config struct {
	policy *policy.Policy
	keys   seal.Keys
	keyer  identity.Keyer
	plans  map[string]*extract.Plan // of the APIs that have record.extract
}

// Pipeline carries calls. It is safe for concurrent use.
type Pipeline struct {
	gate       *gate.Gate
	limiter    *limit.Limiter
	clock      func() int64
	transforms *transform.Host
	recorder   Recorder
	collector  Collector
	results    Results
	chains     *chains.Chains
	budget     *budget.Budget
	log        *slog.Logger
	upstream   *upstream.Pool

	config      atomic.Pointer[config]
	unlisted    unlistedNames
	credentials *credentials
	twins       twins.Table
	newest      newestWrites
	throttles   throttles
	resultsAt   atomic.Pointer[netip.AddrPort]
}

// New returns a pipeline that treats every host as unlisted until Configure.
func New(options Options) *Pipeline {
	if options.Budget == nil {
		options.Budget = budget.New(budget.Default, "", 0)
	}
	p := &Pipeline{
		results:    options.Results,
		chains:     options.Chains,
		budget:     options.Budget,
		gate:       options.Gate,
		limiter:    options.Limiter,
		clock:      options.Clock,
		transforms: options.Transforms,
		recorder:   options.Recorder,
		collector:  options.Collector,
		newest:     newNewestWrites(),
		log:        options.Log,
		upstream:   upstream.NewPool(options.Roots),
	}
	p.upstream.Budget = p.budget
	p.credentials = newCredentials(p.budget.CredentialBytes)
	if p.log == nil {
		p.log = slog.Default()
	}
	p.config.Store(&config{policy: policy.Empty()})
	return p
}

// Configure applies a policy and keys to the calls that begin from now on.
func (p *Pipeline) Configure(pol *policy.Policy, keys seal.Keys, identityKey []byte) {
	if len(identityKey) == 0 && len(keys.Keys) > 0 {
		identityKey = keys.Keys[0].Secret // until the fleet's comes; hashes must never be unkeyed
	}
	p.config.Store(&config{policy: pol, keys: keys, keyer: identity.Keyer{Key: identityKey}, plans: plansOf(pol)})
	p.upstream.Keep(pol)
	for _, problem := range p.Problems() {
		p.log.Warn("calls to this API will fail", "api", problem.Api, "problem", problem.Message)
	}
}

// Policy is the policy in force.
func (p *Pipeline) Policy() *policy.Policy { return p.config.Load().policy }

// Problems lists the APIs whose TLS files cannot be used on this host.
func (p *Pipeline) Problems() []*control.Problem {
	var problems []*control.Problem
	for _, api := range p.Policy().APIs {
		if err := p.upstream.Check(api); err != nil {
			problems = append(problems, &control.Problem{Api: api.Name, Message: err.Error()})
		}
	}
	return problems
}

// Avoid refuses calls to one of the agent's own listeners, which would loop.
func (p *Pipeline) Avoid(listener netip.AddrPort) { p.upstream.Avoid(listener) }

// Rest is told of an application's connection that waits for its next call. wake must be called once.
func (p *Pipeline) Rest(caller *upstream.Caller) (wake func()) { return p.upstream.Rest(caller) }

// Close closes the idle connections to APIs.
func (p *Pipeline) Close() { p.upstream.Close() }

// pass sends a call to a bypassed host: no gate, no record, no header of ours.
func (p *Pipeline) pass(request *http.Request, resolved netip.AddrPort) *http.Response {
	upload := whole(nil)
	if _, held := request.Body.(*upstream.Whole); !held && request.Body != http.NoBody {
		upload = &tee{source: request.Body}
		request.Body = io.NopCloser(upload)
		request = watchCaller(request, upload)
	}
	response, err := p.upstream.Send(request.Context(), nil, request, resolved)
	if err != nil {
		response = problemOf(err.Cause, err).Response()
	}
	return closeIfEarly(response, request, upload)
}

// closeIfEarly marks a reply that comes while the request is still on the wire.
// To keep such a connection, an HTTP/1 server would discard the rest of the body.
func closeIfEarly(response *http.Response, request *http.Request, upload *tee) *http.Response {
	if uploaded, _ := upload.state(); !uploaded && request.ProtoMajor == 1 {
		response.Close = true
	}
	return response
}
