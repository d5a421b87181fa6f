package ops

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/erase/needle"
	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// awaitSearch is how long the start of an erasure waits for its counts. A longer search is followed with Erasure.
const awaitSearch = 10 * time.Second

// StartErasure begins to remove a value, or with DryRun only to count where it is.
// A dry run is audited too, since it tells what sealed calls hold.
func (s *Service) StartErasure(ctx context.Context, r wire.ErasureRequest) (wire.Erasure, error) {
	sought, err := needle.New(r.Value)
	if err == nil && slices.ContainsFunc(s.o.Policy.Current().APIs, func(api *policy.API) bool { return sought.Find([]byte(api.Name)) != needle.Absent }) {
		err = errors.New("is in the name of an API, which is not erased")
	}
	if err != nil {
		if refusal := authorizeOwn(ctx, model.Admin); refusal != nil {
			return wire.Erasure{}, refusal
		}
		return wire.Erasure{}, wire.Invalid("value", "%v", err)
	}
	id := call.NewID()
	entry := model.AuditEntry{ID: id, Action: model.ActionErase, Target: id.String(), Note: noteWithout(r.Note, r.Value, sought), Params: erasureParams(r)}
	entry.Owners = s.reach(ctx, model.Admin).Names()
	err = s.actOwn(ctx, model.Admin, entry, func(ctx context.Context, e *model.AuditEntry, scope *model.Scope) error {
		e.Result = model.ResultPending
		return s.o.Erase.Start(ctx, model.Erasure{ID: id, CreatedAt: e.Time, Actor: e.Actor, Note: e.Note, Owners: scope.Names(), DryRun: r.DryRun, AllowMany: r.AllowMany}, r.Value)
	})
	if err != nil {
		return wire.Erasure{}, err
	}
	// It has begun, so a failure to read it back must not say otherwise.
	shown := wire.Erasure{ID: id, State: wire.ErasureSearching, DryRun: r.DryRun, Note: entry.Note, Sample: []uuid.UUID{}, JoinedSample: []uuid.UUID{}}
	ctx, cancel := context.WithTimeout(ctx, awaitSearch)
	defer cancel()
	for shown.State == wire.ErasureSearching && loop.Sleep(ctx, 100*time.Millisecond) {
		if e, found, _ := s.o.Erase.Store.Get(ctx, id); found {
			shown = showErasure(e)
		}
	}
	if shown.State == wire.ErasureRefused {
		return shown, wire.NewProblem(http.StatusConflict, wire.CodeTooCommon, "%s", shown.Detail)
	}
	return shown, nil
}

func noteWithout(note, value string, sought *needle.Needle) string {
	note = regexp.MustCompile("(?i)"+regexp.QuoteMeta(strings.TrimSpace(value))).ReplaceAllLiteralString(note, model.Erased)
	if sought.Find([]byte(note)) != needle.Absent {
		return model.Erased
	}
	return note
}

func erasureParams(r wire.ErasureRequest) string {
	var params []string
	if r.AllowMany {
		params = append(params, "allow_many=true")
	}
	if r.DryRun {
		params = append(params, "dry_run=true")
	}
	return strings.Join(params, "&")
}

// Erasure returns an erasure's progress.
func (s *Service) Erasure(ctx context.Context, id uuid.UUID) (wire.Erasure, error) {
	return readOwn(ctx, s, model.Admin, func(ctx context.Context, scope *model.Scope) (wire.Erasure, error) {
		e, found, err := s.o.Erase.Store.Get(ctx, id)
		if err == nil && !found {
			err = notFound("There is no such erasure.")
		} else if err == nil && !scope.Covers(e.Owners) {
			return wire.Erasure{}, outside(scope)
		}
		return showErasure(e), err
	})
}

// Erasures lists erasures and their dry runs, newest first.
func (s *Service) Erasures(ctx context.Context, page wire.Page) (wire.List[wire.Erasure], error) {
	return readOwn(ctx, s, model.Admin, func(ctx context.Context, scope *model.Scope) (wire.List[wire.Erasure], error) {
		return paginate(page, func(e wire.Erasure) uuid.UUID { return e.ID }, func(after uuid.UUID, limit int) (shown []wire.Erasure, _ error) {
			stored, err := s.o.Erase.Store.List(ctx, scope, after, limit)
			for _, e := range stored {
				shown = append(shown, showErasure(e))
			}
			return shown, err
		})
	})
}

var erasureStates = map[model.ErasurePhase]wire.ErasureState{
	model.ErasureSearching: wire.ErasureSearching, model.ErasureRemoving: wire.ErasureRemoving, model.ErasurePurging: wire.ErasurePurging,
	model.ErasureDone: wire.ErasureDone, model.ErasurePreviewed: wire.ErasurePreview, model.ErasureRefused: wire.ErasureRefused,
}

func showErasure(e model.Erasure) wire.Erasure {
	return wire.Erasure{
		ID: e.ID, State: erasureStates[e.Phase], DryRun: e.DryRun, Actor: e.Actor, Note: e.Note, CreatedAt: e.CreatedAt, UpdatedAt: e.UpdatedAt,
		Total: int64(max(e.Total, e.Searched)), Searched: int64(e.Searched), Matched: int64(e.Matched), Owed: int64(e.Owed), Undelivered: int64(e.Undelivered),
		Texts: int64(e.Texts), Unreadable: int64(e.Unreadable), Sample: append([]uuid.UUID{}, e.Sample...), Detail: e.Trouble,
		Joined: int64(e.Joined), JoinedSample: append([]uuid.UUID{}, e.JoinedSample...),
	}
}
