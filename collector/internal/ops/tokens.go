package ops

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/auth"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/policy"
)

var (
	// With no @ and no colon, a token cannot pass for an OIDC user or the system in the audit log.
	tokenName    = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)
	workloadName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._/-]{0,316}$`)
)

const (
	maxTokenLife = 3650 * 24 * time.Hour
	maxOwners    = 100
	maxOwnerName = 200
)

// Tokens lists the stored tokens, revoked and expired ones included.
func (s *Service) Tokens(ctx context.Context) ([]wire.Token, error) {
	return readOwn(ctx, s, model.Admin, func(ctx context.Context, scope *model.Scope) ([]wire.Token, error) {
		stored, err := s.o.Admin.Tokens(ctx)
		stored = slices.DeleteFunc(stored, func(t model.Token) bool { return !scope.Covers(t.Owners) })
		tokens := make([]wire.Token, len(stored))
		for i, t := range stored {
			tokens[i] = showToken(t)
			tokens[i].Suspended = s.o.Restores.Latest().Suspends(t, time.Now())
		}
		return tokens, err
	})
}

// CreateToken makes a token. The answer is the only place where its secret ever appears.
func (s *Service) CreateToken(ctx context.Context, request wire.TokenRequest) (made wire.Token, _ error) {
	token, err := describeToken(request, time.Now().UTC().Truncate(time.Millisecond))
	if err != nil {
		return wire.Token{}, err
	}
	params := url.Values{"role": {string(token.Role)}}
	params["owner"] = token.Owners
	if token.Workload != "" {
		params.Set("workload", token.Workload)
	}
	if token.ExpiresAt != nil {
		params.Set("expires_at", token.ExpiresAt.Format(time.RFC3339))
	}
	entry := model.AuditEntry{Action: model.ActionTokenCreate, Target: token.Name, Note: request.Note, Params: params.Encode()}
	err = s.actOwn(ctx, model.Admin, entry, func(ctx context.Context, e *model.AuditEntry, scope *model.Scope) error {
		if !scope.Covers(token.Owners) {
			return outside(scope)
		}
		e.Owners = token.Owners
		s.creating.Lock()
		defer s.creating.Unlock()
		taken, err := s.liveTokens(ctx, token.Name)
		if err != nil {
			return err
		}
		if len(taken) > 0 || token.Name == s.o.Auth.AdminName() {
			return wire.NewProblem(http.StatusConflict, wire.CodeConflict, "There is already a token named %s.", token.Name)
		}
		secret, hash := auth.NewToken()
		token.Hash, token.CreatedBy = hash, e.Actor
		if err := s.o.Admin.PutToken(ctx, token); err != nil {
			return err
		}
		made = showToken(token)
		made.Secret = secret
		_ = s.o.Auth.Refresh(ctx) // its own loop catches up otherwise
		return nil
	})
	return made, err
}

func describeToken(r wire.TokenRequest, now time.Time) (model.Token, error) {
	t := model.Token{Name: r.Name, Role: r.Role, Workload: r.Workload, CreatedAt: now}
	if t.Role == "" {
		t.Role = model.Viewer
		if t.Workload != "" {
			t.Role = model.AgentRole
		}
	}
	switch agent := t.Role == model.AgentRole; {
	case !tokenName.MatchString(t.Name):
		return t, wire.Invalid("name", "use up to 64 letters, digits, dots, dashes and underscores")
	case !agent && !t.Role.Allows(model.Viewer):
		return t, wire.Invalid("role", "%.40q is not viewer, operator, admin or agent", t.Role)
	case agent && !workloadName.MatchString(t.Workload):
		return t, wire.Invalid("workload", "an agent's token needs one, of letters, digits, dots, dashes, underscores and slashes")
	case !agent && t.Workload != "":
		return t, wire.Invalid("workload", "only an agent's token has one")
	}
	var err error
	if t.Owners, err = tidyOwners(r.Owners); err != nil {
		return t, err
	}
	if t.Role == model.AgentRole && t.Owners != nil {
		return t, wire.Invalid("owners", "an agent's token has a workload, and no owners")
	}
	if r.ExpiresIn != "" {
		life, err := policy.ParseDuration(r.ExpiresIn)
		if err != nil || life <= 0 || life > maxTokenLife {
			return t, wire.Invalid("expires_in", "give a duration such as 90d, of at most 3650d")
		}
		t.ExpiresAt = timeOrNil(now.Add(life))
	}
	return t, nil
}

// tidyOwners refuses an empty list or name, which a script's unset variable would turn into a token for everything.
func tidyOwners(typed []string) (owners []string, _ error) {
	if typed != nil && len(typed) == 0 || len(typed) > maxOwners {
		return nil, wire.Invalid("owners", "name from 1 to %d, or leave this out for every API", maxOwners)
	}
	for _, owner := range typed {
		if owner = strings.TrimSpace(owner); owner == "" || len(owner) > maxOwnerName || strings.ContainsFunc(owner, unicode.IsControl) {
			return nil, wire.Invalid("owners", "%.40q is not an owner; name each as the policy does", owner)
		}
		owners = append(owners, owner)
	}
	slices.Sort(owners)
	return slices.Compact(owners), nil
}

// RevokeToken ends a token, and the sessions that were started with it.
func (s *Service) RevokeToken(ctx context.Context, name, note string) (token wire.Token, _ error) {
	entry := model.AuditEntry{Action: model.ActionTokenRevoke, Target: name, Note: note}
	err := s.actOwn(ctx, model.Admin, entry, func(ctx context.Context, e *model.AuditEntry, scope *model.Scope) error {
		live, err := s.liveTokens(ctx, name)
		switch {
		case err != nil:
			return err
		case len(live) == 0 && name == s.o.Auth.AdminName():
			return wire.NewProblem(http.StatusConflict, wire.CodeConflict, "%s is the collector's --admin-token; restart the collector without it.", name)
		case len(live) == 0:
			return notFound("There is no live token named %.80q.", name)
		case slices.ContainsFunc(live, func(t model.Token) bool { return !scope.Covers(t.Owners) }):
			return outside(scope)
		}
		e.Owners = live[0].Owners
		for _, t := range live {
			t.RevokedAt = timeOrNil(e.Time.Truncate(time.Millisecond))
			if err := s.o.Admin.PutToken(ctx, t); err != nil {
				return err
			}
			token = showToken(t)
		}
		_ = s.o.Auth.Refresh(ctx) // its own loop catches up otherwise
		return nil
	})
	return token, err
}

// liveTokens can return several, if two collectors gave out one name at the same moment.
func (s *Service) liveTokens(ctx context.Context, name string) (live []model.Token, _ error) {
	all, err := s.o.Admin.Tokens(ctx)
	for _, t := range all {
		if t.Name == name && t.Live(time.Now()) {
			live = append(live, t)
		}
	}
	return live, err
}
