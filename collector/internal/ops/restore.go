package ops

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/auth"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

// Restore describes the latest restore of the database, and what waits on it.
func (s *Service) Restore(ctx context.Context) (wire.Restore, error) {
	return readShared(ctx, s, s.describeRestore)
}

func (s *Service) describeRestore(ctx context.Context) (wire.Restore, error) {
	r, err := s.o.Restores.Check(ctx)
	if err != nil {
		return wire.Restore{}, err
	}
	if r.ID == uuid.Nil {
		return wire.Restore{}, notFound("The database shows no sign of having been restored.")
	}
	shown := wire.Restore{
		ID: r.ID, NoticedAt: r.NoticedAt.UTC(), Evidence: r.Evidence, BackTo: timeOrNil(r.BackTo.Time()), Held: r.Held(),
		ReleasedAt: timeOrNil(r.ReleasedAt), ReleasedBy: r.ReleasedBy, Waiting: []wire.Waiting{}, Tokens: []wire.Token{},
	}
	if r.Held() {
		backlog, err := s.o.Ledger.Backlog(ctx)
		if err != nil {
			return wire.Restore{}, err
		}
		for _, queue := range backlog {
			shown.Waiting = append(shown.Waiting, wire.Waiting{API: queue.API, Workload: queue.Workload, Calls: int64(queue.Count), Oldest: queue.Oldest.UTC()})
		}
	}
	if !auth.From(ctx).Role.Allows(model.Admin) {
		return shown, nil
	}
	tokens, err := s.Tokens(ctx)
	for _, token := range tokens {
		if token.Suspended {
			shown.Tokens = append(shown.Tokens, token)
		}
	}
	return shown, err
}

// ReleaseRestore lets retries go again. Suspended tokens stay so.
func (s *Service) ReleaseRestore(ctx context.Context, release wire.Release) (shown wire.Restore, _ error) {
	entry := model.AuditEntry{Action: model.ActionRestoreRelease, Target: release.ID.String(), Note: release.Note}
	err := s.act(ctx, model.Admin, entry, func(ctx context.Context, e *model.AuditEntry) (err error) {
		switch shown, err = s.describeRestore(ctx); {
		case err != nil:
			return err
		case shown.ID != release.ID:
			return wire.NewProblem(http.StatusConflict, wire.CodeConflict, "That is not the latest restore. Look again at what would be sent.")
		case !shown.Held:
			return nil
		}
		var calls int64
		for _, waiting := range shown.Waiting {
			calls += waiting.Calls
		}
		if err := s.o.Admin.ReleaseRestore(ctx, release.ID, e.Actor); err != nil {
			return err
		}
		e.Detail = fmt.Sprintf("calls waiting: %d", calls)
		shown.Held, shown.ReleasedAt, shown.ReleasedBy, shown.Waiting = false, &e.Time, e.Actor, []wire.Waiting{}
		_, _ = s.o.Restores.Check(ctx) // its own loop catches up otherwise
		return nil
	})
	return shown, err
}

// ReinstateToken accepts again a token that a restore has suspended.
func (s *Service) ReinstateToken(ctx context.Context, name, note string) (token wire.Token, _ error) {
	entry := model.AuditEntry{Action: model.ActionTokenReinstate, Target: name, Note: note}
	err := s.act(ctx, model.Admin, entry, func(ctx context.Context, _ *model.AuditEntry) error {
		live, err := s.liveTokens(ctx, name)
		if err != nil {
			return err
		}
		if len(live) == 0 {
			return notFound("There is no live or suspended token named %.80q.", name)
		}
		restore, err := s.o.Restores.Check(ctx)
		for _, t := range live {
			if token = showToken(t); err == nil && restore.Suspends(t, time.Now()) {
				err = s.o.Admin.ReinstateToken(ctx, restore.ID, t.Hash)
			}
		}
		_ = s.o.Auth.Refresh(ctx) // its own loop catches up otherwise
		return err
	})
	return token, err
}
