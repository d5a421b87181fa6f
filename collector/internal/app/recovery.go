package app

import (
	"context"
	"fmt"

	"github.com/outrigger-io/outrigger/collector/internal/fleet"
	"github.com/outrigger-io/outrigger/collector/internal/ingest"
	"github.com/outrigger-io/outrigger/collector/internal/maintenance"
	"github.com/outrigger-io/outrigger/collector/internal/retry"
	"github.com/outrigger-io/outrigger/collector/internal/retry/chains"
	"github.com/outrigger-io/outrigger/collector/internal/retry/dispatch"
	"github.com/outrigger-io/outrigger/collector/internal/retry/schedule"
	"github.com/outrigger-io/outrigger/shared/order"
)

func (p *parts) wireFleet() error {
	p.Fleet = fleet.New(fleet.Options{Log: p.Log, Policy: p.Policy, Redis: p.Redis, Keyring: p.Keyring})
	fixed, err := fleet.StaticTokens(p.Options.AgentTokens)
	if err != nil {
		return fmt.Errorf("--agent-tokens: %w", err)
	}
	p.Fleet.AddAuthenticator(fixed)
	p.Go("share the list of agents", p.Fleet.Run)
	p.Go("reload the key ring", func(ctx context.Context) error { return p.Keyring.Run(ctx, p.Log) })
	p.Go("keep the identity key", func(ctx context.Context) error { return p.Keyring.KeepIdentityKey(ctx, p.Log, p.Admin) })
	return nil
}

func (p *parts) wireRecovery() (err error) {
	p.Retry, err = retry.New(retry.Options{
		Meter: p.Meter, Policy: p.Policy, Keyring: p.Keyring, Ledger: p.Ledger, Archive: p.Archive, Schedule: schedule.New(p.Redis),
		Marks: order.New(p.Redis),
	})
	if err != nil {
		return err
	}
	p.Fleet.SetResults(p.Retry.Result)
	if p.Dispatcher, err = dispatch.New(dispatch.Options{Engine: p.Retry, Log: p.Log, Fleet: p.Fleet, Keyring: p.Keyring}); err != nil {
		return err
	}
	p.Go("dispatch retries", p.Dispatcher.Run)
	p.Go("keep calls in order", (&chains.Keeper{Engine: p.Retry, Log: p.Log}).Run)

	upkeep, err := maintenance.New(maintenance.Options{Engine: p.Retry, Log: p.Log, Redis: p.Redis, Admin: p.Admin, Audit: p.Audit, Dispatcher: p.Dispatcher})
	if err != nil {
		return err
	}
	p.Go("maintain the stores", upkeep.Run)

	p.Receiver = &ingest.Receiver{Engine: p.Retry}
	p.Ingest, err = ingest.New(ingest.Options{
		Log: p.Log, Meter: p.Meter, Policy: p.Policy, Authenticate: p.Fleet.Authenticate, Receive: p.Receiver.Receive,
	})
	return err
}
