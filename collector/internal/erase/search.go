package erase

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/erase/needle"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/shared/call"
)

const (
	rowsAPage  = 5000
	sampleSize = 20
	// catchUp bounds how long a search follows the records that keep arriving.
	catchUp = time.Hour
)

func (s *Service) search(ctx context.Context, e *model.Erasure, sought *needle.Needle) error {
	for began := time.Now(); ; {
		more, err := s.searchPage(ctx, e, sought)
		if err != nil {
			return err
		}
		if !more {
			break
		}
		if err := s.save(ctx, e); err != nil || time.Since(began) > turn {
			return err
		}
	}
	texts, labelled, err := s.Store.CountTexts(ctx, s.scopeOf(e), s.holds(sought))
	if err != nil {
		return err
	}
	e.Texts, e.Labelled = texts, e.Labelled || labelled
	switch e.Total = e.Searched; {
	case tooCommon(e.ErasureCounts) && !e.AllowMany:
		e.Trouble = fmt.Sprintf("The value is in %d of %d calls, too many to be one person's, so nothing was erased. Set allow_many to go ahead all the same.", e.Matched, e.Searched)
		return s.finish(ctx, e, model.ErasureRefused)
	case e.DryRun:
		return s.finish(ctx, e, model.ErasurePreviewed)
	}
	e.Phase = model.ErasureRemoving
	return s.save(ctx, e)
}

// tooCommon asks more of a small history, much of which may well be about one person.
func tooCommon(c model.ErasureCounts) bool {
	return c.Matched >= 100 && c.Matched*2 > c.Searched || c.Matched >= 10 && c.Matched*10 >= c.Searched*9
}

// searchPage moves the erasure's cursor and counts on, and reports whether there may be more.
func (s *Service) searchPage(ctx context.Context, e *model.Erasure, sought *needle.Needle) (more bool, _ error) {
	findings, rows := map[model.Key]finding{}, 0
	err := s.Store.Read(ctx, s.scopeOf(e), e.Cursor, e.CreatedAt.Add(catchUp), rowsAPage, func(c model.Content) error {
		e.Cursor, e.Labelled, rows = c.ID, e.Labelled || sought.InString(c.Partition), rows+1
		if findings[c.Key] == present {
			return nil
		}
		found, err := s.examine(ctx, c, sought)
		findings[c.Key] = max(findings[c.Key], found)
		return err
	})
	if err != nil {
		return false, err
	}
	e.Searched += uint64(len(findings))
	maps.DeleteFunc(findings, func(_ model.Key, found finding) bool {
		if found == unreadable {
			e.Unreadable++
		}
		return found != present && found != joined
	})
	keys, err := s.within(ctx, s.scopeOf(e), slices.Collect(maps.Keys(findings)))
	if err != nil {
		return false, err
	}
	keys = slices.DeleteFunc(keys, func(key model.Key) bool {
		if findings[key] == joined {
			e.Joined, e.JoinedSample = e.Joined+1, sampled(e.JoinedSample, key.ID)
		}
		return findings[key] == joined
	})
	calls, err := s.callsOf(ctx, keys)
	if err != nil {
		return false, err
	}
	e.Matched += uint64(len(keys))
	for _, c := range calls {
		tally(&e.ErasureCounts, c)
	}
	if !e.DryRun {
		err = s.Store.AddFound(ctx, e.ID, keys)
	}
	return rows >= rowsAPage, err
}

func tally(counts *model.ErasureCounts, c *lifecycle.Call) {
	switch state, _ := c.State(); state {
	case call.Retrying:
		counts.Owed++
	case call.Failed, call.MaxedOut, call.Skipped:
		counts.Undelivered++
	case call.Success, call.Cancelled:
	}
	counts.Sample = sampled(counts.Sample, c.ID)
}

func sampled(sample []uuid.UUID, id uuid.UUID) []uuid.UUID {
	if len(sample) < sampleSize {
		return append(sample, id)
	}
	return sample
}

// callsOf leaves out another workload's call that has the same id.
func (s *Service) callsOf(ctx context.Context, keys []model.Key) ([]*lifecycle.Call, error) {
	ids, wanted := make([]uuid.UUID, len(keys)), make(map[model.Key]bool, len(keys))
	for i, key := range keys {
		ids[i], wanted[key] = key.ID, true
	}
	calls, err := s.Calls(ctx, ids)
	return slices.DeleteFunc(calls, func(c *lifecycle.Call) bool { return !wanted[c.Key] }), err
}
