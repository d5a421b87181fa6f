package ops

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

var commonMethods = []string{
	http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch,
	http.MethodDelete, http.MethodOptions, http.MethodConnect, http.MethodTrace,
}

// resolve returns the filter that a person meant, with its names spelled as they are stored. A name
// that nothing has is an error, since an empty list would pass for good news. statesName is as for Validate.
func (s *Service) resolve(ctx context.Context, typed wire.CallFilter, statesName string) (wire.CallFilter, error) {
	return readShared(ctx, s, func(ctx context.Context) (f wire.CallFilter, err error) {
		f = typed.Tidy()
		if err := f.Validate(statesName); err != nil {
			return f, err
		}
		for _, name := range []struct {
			kind  model.NameKind
			value *string
		}{{model.NameAPI, &f.API}, {model.NameOwner, &f.Owner}, {model.NameWorkload, &f.Workload}, {model.NameMethod, &f.Method}} {
			if *name.value, err = s.spell(ctx, name.kind, *name.value); err != nil {
				return f, err
			}
		}
		return f, nil
	})
}

func (s *Service) spell(ctx context.Context, kind model.NameKind, typed string) (string, error) {
	current := s.currentNames(ctx, kind)
	if typed == "" || slices.Contains(current, typed) {
		return typed, nil
	}
	stored, err := s.o.Archive.Spellings(ctx, kind, strings.ToValidUTF8(typed, "?"))
	if err != nil || slices.Contains(stored, typed) {
		return typed, err
	}
	for _, name := range slices.Concat(current, stored) {
		if strings.EqualFold(name, typed) {
			return name, nil
		}
	}
	for _, api := range s.o.Policy.Current().APIs {
		if kind == model.NameAPI && strings.EqualFold(api.Title, typed) {
			return api.Name, nil
		}
	}
	if len(current) == 0 {
		return typed, wire.Invalid(string(kind), "no call has the %s %.80q", kind, typed)
	}
	return typed, wire.Invalid(string(kind), "no call has the %s %.80q. Those in use include %s", kind, typed, strings.Join(current[:min(len(current), namesSuggested)], ", "))
}

const namesSuggested = 12

// currentNames are those that a filter may use although no call has them yet.
func (s *Service) currentNames(ctx context.Context, kind model.NameKind) (names []string) {
	switch kind {
	case model.NameMethod:
		return commonMethods
	case model.NameWorkload:
		for _, agent := range s.o.Fleet.Agents(ctx) {
			names = append(names, agent.Workload)
		}
	default:
		for _, api := range s.o.Policy.Current().APIs {
			if kind == model.NameAPI {
				names = append(names, api.Name)
			} else if api.Owner != "" {
				names = append(names, api.Owner)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// CompleteID returns the id of a call or a bulk action, given whole or by one of its ends.
func (s *Service) CompleteID(ctx context.Context, typed string) (uuid.UUID, error) {
	return readShared(ctx, s, func(ctx context.Context) (uuid.UUID, error) {
		typed = strings.TrimSpace(typed)
		if id, err := uuid.Parse(typed); err == nil {
			return id, nil
		}
		digits, _ := model.ShortID(typed)
		if digits == "" {
			return uuid.Nil, notFound("%.60q is not an id.", typed)
		}
		ids, err := s.o.Archive.CompleteID(ctx, digits)
		switch {
		case err != nil:
			return uuid.Nil, err
		case len(ids) == 0:
			return uuid.Nil, notFound("No id starts or ends with %s.", digits)
		case len(ids) > 1:
			return uuid.Nil, wire.Invalid("id", "more than one starts or ends with %s; give more of it", digits)
		}
		return ids[0], nil
	})
}

// resolveAudit is resolve for the audit log. Its actors and targets are open-ended, so an unknown one is no error.
func (s *Service) resolveAudit(ctx context.Context, f model.AuditFilter) (_ model.AuditFilter, err error) {
	f.Actor, f.Target, f.Action = strings.TrimSpace(f.Actor), strings.TrimSpace(f.Target), wire.CodeOf(f.Action)
	if f.API, err = s.spell(ctx, model.NameAPI, strings.TrimSpace(f.API)); err != nil {
		return f, err
	}
	// Unmarked digits may as well be a policy's version.
	_, marked := model.ShortID(f.Target)
	if id, err := s.CompleteID(ctx, f.Target); err == nil {
		f.Target = id.String()
	} else if marked || err != nil && Problem(err).Code != wire.CodeNotFound {
		return f, err
	}
	return f, nil
}
