package app

import (
	"fmt"

	"github.com/outrigger-io/outrigger/collector/internal/breakers"
	"github.com/outrigger-io/outrigger/collector/internal/retry/dispatch"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/redisconn"
)

func (p *parts) wireBreakers() error {
	login, err := p.agentLogin()
	if err != nil {
		return err
	}
	p.Breakers, err = breakers.New(breakers.Options{
		Log: p.Log, Policy: p.Policy, Archive: p.Archive, Admin: p.Admin, Meter: p.Meter,
		Redis: p.Redis, RedisURL: p.Options.Redis, RedisCA: p.RedisCA, Login: login,
	})
	if err != nil {
		return err
	}
	p.Dispatcher.AddGate(func(api *policy.API) dispatch.Hold {
		reason, trial := p.Breakers.Hold(api)
		return dispatch.Hold{Reason: reason, Trial: trial}
	})
	p.Ingest.Handle(call.KindTransition, p.Breakers.Ingest)
	p.Go("follow the breakers", p.Breakers.Run)
	return nil
}

// agentLogin returns nil when --agent-redis names a login that is not the collector's to make.
func (p *parts) agentLogin() (*breakers.Login, error) {
	if p.Options.AgentRedis == "" {
		return breakers.NewLogin(p.Options.Redis, p.RedisCA, p.Keyring.Current(), p.Fleet.SetRedisLogin)
	}
	client, err := redisconn.Open(p.Options.AgentRedis, p.RedisCA)
	if err != nil {
		return nil, fmt.Errorf("--agent-redis: %w", err)
	}
	p.Fleet.SetRedisLogin(p.Options.AgentRedis, p.RedisCA)
	return nil, client.Close()
}
