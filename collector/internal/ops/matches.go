package ops

import (
	"context"
	"strings"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

// markMatches says of each call where the search found it. To quote a body is to show it, which is audited.
func (s *Service) markMatches(ctx context.Context, f wire.CallFilter, search model.Search, calls []wire.Call) error {
	if f.Query == "" || len(calls) == 0 {
		return nil
	}
	ids := make([]uuid.UUID, len(calls))
	for i, c := range calls {
		ids[i] = c.ID
	}
	matches, err := s.o.Archive.Matches(ctx, search, ids)
	if err != nil {
		return err
	}
	var quoted []string
	for i, c := range calls {
		m, found := matches[c.ID]
		if !found {
			if m, found = matchOfIDs(c, f.Query); !found {
				continue
			}
		}
		if m.In == model.InRequestBody || m.In == model.InResponseBody {
			quoted = append(quoted, c.ID.String())
		}
		calls[i].Match = &wire.Match{In: string(m.In), Before: m.Before, Text: m.Text, After: m.After}
	}
	if quoted == nil {
		return nil
	}
	f.Query = hiddenSearch // it is part of a body, and the log outlives those
	return s.auditView(ctx, model.AuditEntry{Target: "calls", API: f.API, Params: f.Values().Encode(), Detail: strings.Join(quoted, " ")})
}

func matchOfIDs(c wire.Call, query string) (model.Match, bool) {
	text := strings.ToLower(query)
	if text == c.TraceID {
		return model.Match{In: model.InTraceID, Text: text}, true
	}
	if digits, _ := model.ShortID(text); digits != "" {
		text = digits
	}
	before, after, found := strings.Cut(c.ID.String(), text)
	return model.Match{In: model.InID, Before: before, Text: text, After: after}, found
}
