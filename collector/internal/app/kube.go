package app

import (
	"context"
	"errors"

	"github.com/outrigger-io/outrigger/collector/internal/fleet"
	"github.com/outrigger-io/outrigger/collector/internal/kube"
)

// wireKube lets agents sign in with service-account tokens.
func (p *parts) wireKube() error {
	if !p.Options.Kube.Kubernetes {
		return nil
	}
	reviewer, err := kube.NewReviewer(p.Options.Kube)
	if err != nil {
		return err
	}
	p.Fleet.AddAuthenticator(func(ctx context.Context, token string) (string, error) {
		workload, err := reviewer.Workload(ctx, token)
		if errors.Is(err, kube.ErrRejected) {
			return "", fleet.ErrUnknownToken
		}
		return workload, err
	})
	return nil
}
