package app

import (
	"context"
	"errors"

	"github.com/outrigger-io/outrigger/collector/internal/api"
	"github.com/outrigger-io/outrigger/collector/internal/auth"
	"github.com/outrigger-io/outrigger/collector/internal/bulk"
	"github.com/outrigger-io/outrigger/collector/internal/edit"
	"github.com/outrigger-io/outrigger/collector/internal/fleet"
	"github.com/outrigger-io/outrigger/collector/internal/model"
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
		Store: p.Admin, Redis: p.Redis, Log: p.Log, URL: p.Options.URL, AdminToken: o.AdminToken, AdminName: o.AdminName, OIDC: o.OIDC,
		Restore: p.Restores.Check,
	})
	if err != nil {
		return err
	}
	p.Fleet.AddAuthenticator(func(ctx context.Context, token string) (string, error) {
		workload, err := p.Auth.Workload(ctx, token)
		if errors.Is(err, auth.ErrUnknown) || errors.Is(err, auth.ErrSuspended) {
			err = fleet.ErrUnknownToken
		}
		return workload, err
	})
	bulks := bulk.New(bulk.Options{Engine: p.Retry, Log: p.Log, Admin: p.Admin, Audit: p.Audit, Redis: p.Redis})
	p.Ops = ops.New(ops.Options{
		Erase: p.newEraser(),
		Log:   p.Log, Policy: p.Policy, DB: p.DB, Ledger: p.Ledger, Archive: p.Archive, Admin: p.Admin, Redis: p.Redis, Auth: p.Auth,
		Fleet: p.Fleet, Retry: p.Retry, Dispatcher: p.Dispatcher, Breakers: p.Breakers, Health: p.Health, Faults: p.Faults, Pauses: p.Pauses, Restores: p.Restores, Audit: p.Audit, Bulk: bulks,
	})
	p.Receiver.OnLateDelivery = func(ctx context.Context, deliveries []model.Row) error {
		return errors.Join(p.Audit.CorrectRetries(ctx, deliveries), bulks.CorrectResults(ctx, deliveries))
	}
	p.Auth.Mount(p.Mux)
	p.Mux.Handle("/api/", api.New(p.Ops, p.Auth))

	p.Go("conclude abandoned edits", func(ctx context.Context) error { return edit.Service{Engine: p.Retry}.Run(ctx, p.Log) })
	p.Go("follow tokens and sessions", p.Auth.Run)
	p.Go("run bulk retries", bulks.Run)
	p.Go("audit the policy", func(ctx context.Context) error { p.Audit.FollowPolicy(ctx, p.Policy); return nil })
	return nil
}
