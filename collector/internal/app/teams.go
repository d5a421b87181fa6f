package app

import (
	"context"
	"time"

	"github.com/google/uuid"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outrigger-io/outrigger/collector/internal/loop"
)

const (
	shareTeamsEvery = time.Second
	teamsTimeout    = 10 * time.Second
)

// recallTeams waits for the last good versions of the teams' files, without which a duty would take their calls for stranded.
func (p *parts) recallTeams(ctx context.Context) {
	first, done := context.WithCancel(ctx)
	defer done()
	_ = loop.Every(first, p.Log, "recall teams' files", shareTeamsEvery, func(ctx context.Context) error {
		_, err := p.readTeams(ctx)
		if err == nil {
			done()
		}
		return err
	})
	p.Go("share teams' files", func(ctx context.Context) error {
		return loop.Every(ctx, p.Log, "share teams' files", shareTeamsEvery, p.shareTeams)
	})
}

// readTeams passes over a version whose key has left the ring, which whoever has it then stores afresh.
func (p *parts) readTeams(ctx context.Context) (unsaved map[string]string, _ error) {
	if !p.Policy.Includes() {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, teamsTimeout)
	defer cancel()
	sealed, err := p.Admin.TeamFiles(ctx)
	if err != nil {
		return nil, err
	}
	stored := map[string]string{}
	for path, envelope := range sealed {
		if text, err := p.Keyring.Current().OpenJob(idOfFile(path), envelope); err == nil {
			stored[path] = string(text)
		}
	}
	return p.Policy.Recall(stored), nil
}

// shareTeams seals what it stores, since a receiver's URL or a plugin's config may be a secret.
func (p *parts) shareTeams(ctx context.Context) error {
	unsaved, err := p.readTeams(ctx)
	ctx, cancel := context.WithTimeout(ctx, teamsTimeout)
	defer cancel()
	for path, text := range unsaved {
		sealed, err := p.Keyring.Current().SealJob(idOfFile(path), []byte(text))
		if err == nil {
			err = p.Admin.PutTeamFile(ctx, path, sealed)
		}
		if err != nil {
			return err
		}
		p.Policy.Saved(path, text)
	}
	return err
}

func idOfFile(path string) uuid.UUID { return uuid.NewSHA1(uuid.NameSpaceURL, []byte(path)) }

// awaitTeams turns agents away while the policy may lack a team: they keep the one that they have, and their records.
func (p *parts) awaitTeams() []grpc.ServerOption {
	if !p.Policy.Includes() {
		return nil
	}
	check := func(ctx context.Context) error {
		if p.migrated.Load() {
			return nil
		}
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		// Without ClickHouse the wait has no end, so files that show no fault must do.
		if len(p.Policy.Troubles()) == 0 && p.DB.Ping(ctx) != nil {
			return nil
		}
		return status.Error(codes.Unavailable, "the collector has yet to read the teams' last good policy files from ClickHouse")
	}
	return []grpc.ServerOption{
		grpc.ChainStreamInterceptor(func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
			if err := check(stream.Context()); err != nil {
				return err
			}
			return next(server, stream)
		}),
		grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
			if err := check(ctx); err != nil {
				return nil, err
			}
			return next(ctx, request)
		}),
	}
}
