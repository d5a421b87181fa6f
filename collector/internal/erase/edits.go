package erase

import (
	"context"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/erase/needle"
	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/collector/internal/store/erasure"
)

// holds also opens the jq programs that bulk retries and their previews keep.
func (s *Service) holds(sought *needle.Needle) erasure.Holds {
	return func(text string, sealedFor uuid.UUID) bool {
		if sealedFor == uuid.Nil {
			return sought.InString(text)
		}
		program, err := s.Keyring.Current().OpenJob(sealedFor, []byte(text))
		return err == nil && sought.In(program)
	}
}

// findCopies adds the edited copies that were made behind the search's back, of a call or by a program that held the value.
func (s *Service) findCopies(ctx context.Context, e *model.Erasure, sought *needle.Needle) error {
	copies := map[model.Key]bool{}
	// A copy has its id before it is stored.
	err := s.Store.ReadCopies(ctx, s.scopeOf(e), e.CreatedAt.Add(-lifecycle.HandOverWithin), func(c model.Content) error {
		found, err := s.examine(ctx, c, sought)
		if found == present {
			copies[c.Key] = true
		}
		return err
	})
	if err != nil || len(copies) == 0 {
		return err
	}
	if err := s.Store.AddFound(ctx, e.ID, slices.Collect(maps.Keys(copies))); err != nil {
		return err
	}
	e.Searched, e.Matched = e.Searched+uint64(len(copies)), e.Matched+uint64(len(copies))
	loop.Sleep(ctx, tombstonesKnownIn)
	return ctx.Err()
}
