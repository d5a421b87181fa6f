package ops

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

// sampleBytes is enough of a reply to tell what the API objects to.
const sampleBytes = 600

// Undelivered groups the writes that wait for a person, of one API or of all, in pages of
// at most 100 groups. An operator also gets each group's sample reply, which is audited.
func (s *Service) Undelivered(ctx context.Context, api string, page wire.Page) (wire.Undelivered, error) {
	return readOwn(ctx, s, model.Viewer, func(ctx context.Context, scope *model.Scope) (u wire.Undelivered, _ error) {
		offset, err := strconv.ParseUint(cmp.Or(page.Cursor, "0"), 10, 30)
		if err != nil {
			return u, wire.Invalid("cursor", "is not the next of an earlier page")
		}
		if len(api) > wire.MaxText {
			return u, wire.Invalid("api", "longer than %d bytes", wire.MaxText)
		}
		if api, err = s.spell(ctx, model.NameAPI, strings.TrimSpace(api)); err != nil {
			return u, err
		}
		if scope, err = s.confine(scope, wire.CallFilter{API: api}); err != nil {
			return u, err
		}
		byAPI, err := s.o.Archive.Undelivered(ctx)
		if err != nil {
			return u, err
		}
		for name, n := range byAPI {
			if api == "" || api == name {
				u.Total += n
			}
		}
		if scope != nil {
			if u.Total, err = s.o.Archive.CountUndelivered(ctx, scope, api); err != nil {
				return u, err
			}
		}
		limit := min(cmp.Or(page.Limit, wire.DefaultLimit), maxWithBodies)
		groups, err := s.o.Archive.UndeliveredGroups(ctx, scope, api, int(offset), limit+1)
		if err != nil {
			return u, err
		}
		if len(groups) > limit {
			groups, u.Next = groups[:limit], strconv.Itoa(int(offset)+limit)
		}
		u.Items, err = s.showGroups(ctx, api, groups)
		return u, err
	})
}

func (s *Service) showGroups(ctx context.Context, api string, groups []model.UndeliveredGroup) ([]wire.UndeliveredGroup, error) {
	ids := make([]uuid.UUID, len(groups))
	for i, g := range groups {
		ids[i] = g.Sample
	}
	replies := s.reach(ctx, model.Operator)
	samples, err := s.callsByKey(ctx, ids, authorizeOwn(ctx, model.Operator) == nil)
	if err != nil {
		return nil, err
	}
	shown, seen := []wire.UndeliveredGroup{}, []string{}
	for _, g := range groups {
		sample, found := samples[model.Key{ID: g.Sample, Workload: g.SampleWorkload}]
		if !found {
			continue // retention is removing it, and without its endpoint the group's filter would take in others
		}
		group := showGroup(g, sample)
		if replies.HasCall(sample.Owner, sample.API) {
			group.Sample.ResponseBody, group.Sample.ResponseBodyEncoding = showBody(startOf(sample.ResponseBody))
			if sample.ResponseBody != "" {
				seen = append(seen, sample.ID.String())
			}
		}
		shown = append(shown, group)
	}
	if len(seen) > 0 {
		slices.Sort(seen) // the same samples in another order are the same look
		if err := s.auditView(ctx, model.AuditEntry{Target: "undelivered", API: api, Detail: strings.Join(seen, " ")}); err != nil {
			return nil, err
		}
	}
	return shown, nil
}

func showGroup(g model.UndeliveredGroup, sample model.Call) wire.UndeliveredGroup {
	group := wire.UndeliveredGroup{
		API: g.API, Reason: g.Reason, Status: int(g.Status), Method: g.Method, Endpoint: sample.Endpoint, Count: g.Count, Retryable: g.Retryable,
		OldestAt: g.Oldest, NewestAt: g.Newest, Sample: wire.Sample{ID: sample.ID, URL: sample.URL}, Why: wire.Explain(sample.State, g.Reason).Why,
		Filter: wire.CallFilter{
			API: g.API, States: wire.UndeliveredStates, Reason: g.Reason, Status: strconv.Itoa(int(g.Status)), Method: g.Method, Endpoint: sample.Endpoint,
		},
	}
	group.Action, group.Advice = wire.Advise(group)
	return group
}

func startOf(body string) string {
	if len(body) <= sampleBytes {
		return body
	}
	end := sampleBytes
	for end > sampleBytes-utf8.UTFMax && !utf8.RuneStart(body[end]) {
		end--
	}
	return body[:end] + "…"
}
