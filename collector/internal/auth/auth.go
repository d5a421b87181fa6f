// Package auth finds out who is asking: by a bearer token, by a console
// session, or by signing in with OIDC. What they may do is for ops to decide.
//
// ClickHouse holds tokens and sessions, as hashes, so that every collector
// knows them. Each collector answers from a copy that is at most a few seconds
// old, and keeps answering from it while ClickHouse is down. Sign-outs then wait in Redis.
package auth

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store/admin"
)

const (
	// maxStaleness bounds how long another collector's revocation or sign-out goes unnoticed.
	// Limit: the time for a revocation to hold on other collectors.
	maxStaleness = 2 * time.Second
	storeTimeout = 5 * time.Second

	minAdminToken  = 16
	cachedSessions = 10_000
)

// ErrUnknown is the answer to a credential that is missing, wrong, expired or revoked.
var ErrUnknown = wire.NewProblem(http.StatusUnauthorized, wire.CodeUnauthenticated,
	"The token is missing, unknown, expired or revoked.")

// Options configures an Authenticator.
type Options struct {
	Store *admin.Admin
	Redis redis.UniversalClient
	Log   *slog.Logger
	// Restore looks at the database now, and returns its latest restore. Nil: there are none.
	Restore func(context.Context) (model.Restore, error)
	// AdminToken is an admin's token that needs no storage. Empty: there is none.
	AdminToken string
	AdminName  string
	// URL is the console's public address.
	URL  string
	OIDC OIDCOptions
}

// Authenticator checks credentials, and starts and ends sessions.
type Authenticator struct {
	store     *admin.Admin
	redis     redis.UniversalClient
	log       *slog.Logger
	admin     model.Token
	httpsOnly bool
	oidc      *oidcClient // nil without OIDC

	tokens  atomic.Pointer[map[string]model.Token] // by hash; nil until first read
	reading singleflight.Group

	findRestore func(context.Context) (model.Restore, error)
	restore     atomic.Pointer[model.Restore] // as of the copy of the tokens, or later

	sessions    *lru.Cache[string, cachedSession]
	remembering sync.Mutex // held to change sessions
}

// New checks the options. It reaches neither ClickHouse nor the OIDC provider.
func New(o Options) (*Authenticator, error) {
	sessions, err := lru.New[string, cachedSession](cachedSessions)
	if err != nil {
		return nil, err
	}
	a := &Authenticator{store: o.Store, redis: o.Redis, log: o.Log, findRestore: o.Restore, sessions: sessions, httpsOnly: strings.HasPrefix(o.URL, "https://")}
	if o.AdminToken != "" {
		secret := trim(o.AdminToken)
		if len(secret) < minAdminToken || strings.ContainsFunc(secret, unicode.IsControl) {
			return nil, fmt.Errorf("--admin-token needs at least %d characters, on one line; try `openssl rand -hex 24`", minAdminToken)
		}
		if o.AdminName == "" {
			return nil, errors.New("--admin-name must not be empty")
		}
		a.admin = model.Token{Hash: hash(secret), Name: o.AdminName, Role: model.Admin}
	}
	if o.OIDC.Issuer != "" {
		if a.oidc, err = newOIDCClient(o.OIDC, o.URL); err != nil {
			return nil, err
		}
	}
	return a, nil
}

// Run keeps the copy of the tokens current, and stores the sign-ins and
// sign-outs that ClickHouse missed, until ctx ends.
func (a *Authenticator) Run(ctx context.Context) error {
	var loops errgroup.Group
	loops.Go(func() error { return loop.Every(ctx, a.log, "read tokens", maxStaleness, a.readTokens) })
	loops.Go(func() error { return loop.Every(ctx, a.log, "store sessions", maxStaleness, a.saveUnsaved) })
	loops.Go(func() error { return loop.Every(ctx, a.log, "store sign-outs", maxStaleness, a.storeSignOuts) })
	return loops.Wait()
}

// AdminName is the name of the token given in Options, or "" if there is none.
func (a *Authenticator) AdminName() string { return a.admin.Name }

// Identify returns who sent a REST request. A session counts only for reading,
// so a browser can never be led to change something through the API.
func (a *Authenticator) Identify(r *http.Request) (wire.Identity, error) {
	header := r.Header.Get("Authorization")
	if header == "" && r.Method == http.MethodGet {
		return a.sessionIdentity(r)
	}
	scheme, secret, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return wire.Identity{}, ErrUnknown
	}
	token, err := a.personToken(r.Context(), hash(trim(secret)))
	return identityOf(token), err
}

type identityKey struct{}

// With returns a context that acts as id.
func With(ctx context.Context, id wire.Identity) context.Context {
	return context.WithValue(ctx, identityKey{}, id)
}

// From returns whom ctx acts as. The zero Identity may do nothing.
func From(ctx context.Context) wire.Identity {
	id, _ := ctx.Value(identityKey{}).(wire.Identity)
	return id
}
