package app

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"github.com/outrigger-io/outrigger/agent/internal/uplink"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// This file is the agent as its collector sees it.
var _ uplink.Agent = (*app)(nil)

// restore applies the Config of the last run, so that a restart during an outage changes nothing.
func (a *app) restore() {
	config, err := uplink.SavedConfig(a.options.Dir)
	if config != nil {
		err = a.apply(config)
	}
	if err != nil {
		a.log.Warn("the saved policy cannot be used", "error", err)
	}
	if a.applied.Load() == nil {
		a.log.Info(noPolicyYet)
	}
}

// adopt puts a Config in force, and saves it. The caller holds a.configuring.
func (a *app) adopt(config *control.Config) error {
	if len(config.GetIdentityKey()) == 0 {
		config.IdentityKey = a.applied.Load().GetIdentityKey()
	}
	if proto.Equal(config, a.applied.Load()) {
		a.refusal.Store(nil)
		return nil
	}
	if err := a.apply(config); err != nil {
		a.refuse("this agent cannot read the policy: " + err.Error())
		return err
	}
	a.refusal.Store(nil)
	if err := uplink.SaveConfig(a.options.Dir, config); err != nil {
		a.log.Warn("the policy is in force, but could not be saved for a restart", "error", err)
	}
	return nil
}

func (a *app) apply(config *control.Config) error {
	p, err := policy.Decode(config.GetPolicy())
	if err != nil {
		return err
	}
	// The pipeline comes last: its calls must find their breakers and plugins in place.
	a.gate.Configure(p, config.GetRedisUrl(), config.GetRedisCaPem())
	a.limiter.Configure(p, config.GetRedisUrl(), config.GetRedisCaPem())
	a.chains.Configure(p, config.GetRedisUrl(), config.GetRedisCaPem())
	a.transforms.Configure(p)
	a.pipeline.Configure(p, config.SealKeys(), config.GetIdentityKey())
	a.applied.Store(config)
	a.log.Info("policy applied", "version", config.GetPolicyVersion(), "apis", len(p.APIs))
	return nil
}

func (a *app) Describe(status *control.Status) {
	a.resume()
	status.PolicyVersion = a.applied.Load().GetPolicyVersion()
	status.LimitsUsed = a.limiter.Used()
	status.TrustFailures, status.Plugins = a.proxy.TrustFailures(), a.transforms.Installed()
	for _, problem := range slices.Concat(a.pipeline.Problems(), a.transforms.Faults(a.pipeline.Policy()), a.proxy.Problems()) {
		problem.Message = a.logs.Clean(problem.GetMessage())
		status.Problems = append(status.Problems, problem)
	}
	if refusal := a.refusal.Load(); refusal != nil {
		status.Problems = append(status.Problems, refusal)
	}
}

func (a *app) Share(sharers *control.Sharers) { a.limiter.Share(sharers) }

func (a *app) Retry(ctx context.Context, errand *control.Retry) (gated, delivered bool) {
	return a.pipeline.Carry(ctx, errand)
}

func (a *app) Decline(errand *control.Retry, cause call.Cause) { a.pipeline.Decline(errand, cause) }

func (a *app) Probe(ctx context.Context, errand *control.Probe) { a.pipeline.Probe(ctx, errand) }

func (a *app) DeclineProbe(errand *control.Probe, cause call.Cause) {
	errandID, _ := uuid.FromBytes(errand.GetErrandId()) // a bad id answers no errand
	a.recorder.Emit(&call.Record{
		Kind: call.KindProbe, ID: call.NewID(), ErrandID: errandID, API: errand.GetApi(), Start: time.Now(),
		Outcome: call.NotSent, Cause: cause, Declined: true,
	})
}
