package app

import (
	"context"
	"errors"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/api"
	"github.com/outrigger-io/outrigger/collector/internal/auth"
	"github.com/outrigger-io/outrigger/collector/internal/fleet"
	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/collector/internal/ops"
)

type operatorOptions struct {
	AdminToken string           `env:"OUTRIGGER_ADMIN_TOKEN" placeholder:"TOKEN" help:"An admin's token, with which to make the others."`
	AdminName  string           `env:"OUTRIGGER_ADMIN_NAME" default:"local" help:"Its name in the audit log."`
	OIDC       auth.OIDCOptions `embed:""`
}

type operatorParts struct {
	Auth *auth.Authenticator
	Ops  *ops.Service
}

func (p *parts) wireOperator() (err error) {
	o := p.Options.Operator
	p.Auth, err = auth.New(auth.Options{
		Store: p.Store, Log: p.Log, URL: p.Options.URL, AdminToken: o.AdminToken, AdminName: o.AdminName, OIDC: o.OIDC,
	})
	if err != nil {
		return err
	}
	p.Fleet.AddAuthenticator(func(ctx context.Context, token string) (string, error) {
		workload, err := p.Auth.Workload(ctx, token)
		if errors.Is(err, auth.ErrUnknown) {
			err = fleet.ErrUnknownToken
		}
		return workload, err
	})
	p.Ops = ops.New(ops.Options{
		Log: p.Log, Policy: p.Policy, Store: p.Store, Redis: p.Redis, Auth: p.Auth,
		Fleet: p.Fleet, Retry: p.Retry, Breakers: p.Breakers, Health: p.Health,
	})
	p.Retry.OnLateDelivery(p.Ops.CorrectResults)
	p.Auth.Mount(p.Mux)
	p.Mux.Handle("/api/", api.New(p.Ops, p.Auth))

	p.Go("follow tokens and sessions", p.Auth.Run)
	p.Go("run bulk retries", p.Ops.Run)
	p.Go("remove old audit entries", func(ctx context.Context) error {
		return loop.Every(ctx, p.Log, "remove old audit entries", time.Hour, func(ctx context.Context) error {
			return p.Store.RetainAudit(ctx, time.Now().Add(-p.Policy.Current().Retention.Audit))
		})
	})
	return nil
}
