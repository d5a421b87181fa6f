package erase

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
)

func (s *Service) scopeOf(e *model.Erasure) *model.Scope {
	if len(e.Owners) == 0 {
		return nil
	}
	return model.ScopeOf(s.Policy.Current(), e.Owners)
}

// within leaves out the calls that are not the scope's. The row that held the value may be only a retry's, under another API.
func (s *Service) within(ctx context.Context, scope *model.Scope, keys []model.Key) ([]model.Key, error) {
	if scope == nil {
		return keys, nil
	}
	ids, own := make([]uuid.UUID, len(keys)), map[model.Key]bool{}
	for i, key := range keys {
		ids[i] = key.ID
	}
	calls, err := s.Archive.Calls(ctx, ids, false)
	for _, c := range calls {
		own[c.Key] = scope.HasCall(c.Owner, c.API)
	}
	return slices.DeleteFunc(keys, func(key model.Key) bool { return !own[key] }), err
}
