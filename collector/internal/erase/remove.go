package erase

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/erase/needle"
	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/breaker"
)

const callsABatch = 2000

// remove ends the calls at once, and empties them when every collector knows of their tombstones.
func (s *Service) remove(ctx context.Context, e *model.Erasure, sought *needle.Needle) error {
	if err := s.endCalls(ctx, e.ID); err != nil {
		return err
	}
	if e.Matched > 0 && !loop.Sleep(ctx, tombstonesKnownIn) {
		return ctx.Err()
	}
	if _, err := s.sweep(ctx, e, sought); err != nil {
		return err
	}
	return s.awaitPurge(ctx, e)
}

// purge waits for the replaced files to go. It then looks again, for what was written meanwhile.
func (s *Service) purge(ctx context.Context, e *model.Erasure, sought *needle.Needle) error {
	if gone, err := s.Store.OldPartsGone(ctx, e.RemovedAt); err != nil || !gone {
		return err
	}
	if err := s.findCopies(ctx, e, sought); err != nil {
		return err
	}
	if err := s.endCalls(ctx, e.ID); err != nil {
		return err
	}
	switch removed, err := s.sweep(ctx, e, sought); {
	case err != nil:
		return err
	case removed:
		return s.awaitPurge(ctx, e)
	}
	return s.finish(ctx, e, model.ErasureDone)
}

func (s *Service) awaitPurge(ctx context.Context, e *model.Erasure) (err error) {
	if e.RemovedAt, err = s.Store.Now(ctx); err != nil {
		return err
	}
	e.Phase = model.ErasurePurging
	return s.save(ctx, e)
}

// sweep reports whether ClickHouse held anything to remove.
func (s *Service) sweep(ctx context.Context, e *model.Erasure, sought *needle.Needle) (removed bool, _ error) {
	calls, err := s.Store.Empty(ctx, e.ID)
	if err != nil {
		return false, err
	}
	texts, err := s.Store.RemoveTexts(ctx, s.scopeOf(e), s.holds(sought))
	// Redis is swept by value alone, which would reach other owners' keys.
	if err == nil && e.Labelled && len(e.Owners) == 0 {
		err = errors.Join(sweepRedis(ctx, s.Redis, sought), breaker.Invalidate(ctx, s.Redis))
	}
	return calls || texts, err
}

func (s *Service) endCalls(ctx context.Context, id uuid.UUID) error {
	for after := uuid.Nil; ; {
		keys, err := s.Store.Found(ctx, id, after, callsABatch)
		if err != nil || len(keys) == 0 {
			return err
		}
		calls, err := s.callsOf(ctx, keys)
		if err != nil {
			return err
		}
		var ends []model.Fact
		var undelivered []uuid.UUID // settled even with no new fact, in case whoever added it died first
		for _, c := range calls {
			if !c.Delivered() {
				ends, undelivered = append(ends, c.Erase(s.Now())...), append(undelivered, c.ID)
			}
		}
		if err := s.Record(ctx, ends, undelivered...); err != nil {
			return err
		}
		after = keys[len(keys)-1].ID
	}
}
