package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

// The routes of an OIDC sign-in.
const (
	OIDCStartPath    = "/auth/oidc/start"
	OIDCCallbackPath = "/auth/oidc/callback"
)

const (
	signInCookie    = "outrigger_signin"
	signInLifetime  = 10 * time.Minute
	providerTimeout = 15 * time.Second
)

// OIDCOptions are the flags that set up single sign-on.
type OIDCOptions struct {
	Issuer         string   `name:"oidc-issuer" env:"OUTRIGGER_OIDC_ISSUER" placeholder:"URL" help:"OIDC provider to sign in with. Needs --url."`
	ClientID       string   `name:"oidc-client-id" env:"OUTRIGGER_OIDC_CLIENT_ID" help:"Client id at the provider."`
	ClientSecret   string   `name:"oidc-client-secret" env:"OUTRIGGER_OIDC_CLIENT_SECRET" help:"Client secret at the provider."`
	Scopes         []string `name:"oidc-scopes" env:"OUTRIGGER_OIDC_SCOPES" default:"email,profile,groups" help:"Scopes to ask for besides openid."`
	GroupsClaim    string   `name:"oidc-groups-claim" env:"OUTRIGGER_OIDC_GROUPS_CLAIM" default:"groups" help:"Claim of the ID token, or else of UserInfo, that lists a person's groups."`
	AdminGroups    []string `name:"oidc-admin-groups" env:"OUTRIGGER_OIDC_ADMIN_GROUPS" placeholder:"GROUP" help:"Groups whose members are admins."`
	OperatorGroups []string `name:"oidc-operator-groups" env:"OUTRIGGER_OIDC_OPERATOR_GROUPS" placeholder:"GROUP" help:"Groups whose members are operators."`
	ViewerGroups   []string `name:"oidc-viewer-groups" env:"OUTRIGGER_OIDC_VIEWER_GROUPS" placeholder:"GROUP" help:"Groups whose members are viewers; * is everyone who can sign in."`
	OwnerGroups    []string `name:"oidc-owner-groups" env:"OUTRIGGER_OIDC_OWNER_GROUPS" placeholder:"GROUP=ROLE:OWNER" help:"Groups whose members have a role over one owner's APIs."`
}

type oidcClient struct {
	OIDCOptions
	ownerGroups []ownerGroup
	callback    string
	http        *http.Client
	// provider is discovered at the first sign-in, so that a collector starts while it is down.
	provider atomic.Pointer[oidc.Provider]
}

func newOIDCClient(o OIDCOptions, publicURL string) (*oidcClient, error) {
	switch {
	case o.ClientID == "":
		return nil, errors.New("--oidc-issuer needs --oidc-client-id")
	case publicURL == "":
		return nil, errors.New("--oidc-issuer needs --url, the address that the provider sends people back to")
	case len(o.AdminGroups)+len(o.OperatorGroups)+len(o.ViewerGroups)+len(o.OwnerGroups) == 0:
		return nil, errors.New("--oidc-issuer needs --oidc-admin-groups, --oidc-operator-groups, --oidc-viewer-groups or --oidc-owner-groups, or nobody could sign in")
	}
	ownerGroups, err := parseOwnerGroups(o.OwnerGroups)
	if err != nil {
		return nil, err
	}
	callback := strings.TrimRight(publicURL, "/") + OIDCCallbackPath
	return &oidcClient{OIDCOptions: o, ownerGroups: ownerGroups, callback: callback, http: &http.Client{Timeout: providerTimeout}}, nil
}

func (c *oidcClient) config(ctx context.Context) (*oauth2.Config, error) {
	if c.provider.Load() == nil {
		provider, err := oidc.NewProvider(oidc.ClientContext(ctx, c.http), c.Issuer)
		if err != nil {
			return nil, fmt.Errorf("discover %s: %w", c.Issuer, err)
		}
		c.provider.Store(provider)
	}
	return &oauth2.Config{
		ClientID: c.ClientID, ClientSecret: trim(c.ClientSecret), RedirectURL: c.callback,
		Endpoint: c.provider.Load().Endpoint(), Scopes: append([]string{oidc.ScopeOpenID}, c.Scopes...),
	}, nil
}

// identify redeems a code. The role is "" for someone in no mapped group.
func (c *oidcClient) identify(ctx context.Context, code, verifier, nonce string) (wire.Identity, error) {
	config, err := c.config(ctx)
	if err != nil {
		return wire.Identity{}, err
	}
	ctx = oidc.ClientContext(ctx, c.http)
	tokens, err := config.Exchange(ctx, code, oauth2.VerifierOption(verifier))
	if err != nil {
		return wire.Identity{}, fmt.Errorf("redeem the code: %w", err)
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := c.provider.Load().Verifier(&oidc.Config{ClientID: c.ClientID}).Verify(ctx, raw)
	if err != nil {
		return wire.Identity{}, fmt.Errorf("verify the ID token: %w", err)
	}
	if token.Nonce != nonce {
		return wire.Identity{}, errors.New("the ID token belongs to another sign-in")
	}
	var claims claims
	if err := token.Claims(&claims); err != nil {
		return wire.Identity{}, fmt.Errorf("read the ID token: %w", err)
	}
	id := wire.Identity{Name: claims.name(token.Subject)}
	groups, err := c.groupsOf(ctx, claims, token.Subject, tokens)
	if err != nil {
		return id, fmt.Errorf("%s: %w", id.Name, err)
	}
	id.Role, id.Teams = c.role(groups), c.teams(groups)
	return id, nil
}

// HasOIDC reports whether people can sign in at OIDCStartPath.
func (a *Authenticator) HasOIDC() bool { return a.oidc != nil }

// Mount adds the routes of an OIDC sign-in, if there is a provider.
func (a *Authenticator) Mount(mux *http.ServeMux) {
	if a.HasOIDC() {
		mux.Handle("GET "+OIDCStartPath, Protect(http.HandlerFunc(a.startOIDC)))
		mux.Handle("GET "+OIDCCallbackPath, Protect(http.HandlerFunc(a.finishOIDC)))
	}
}

// startOIDC keeps the sign-in's secrets in a cookie, so that any collector can
// finish it, and nothing is stored for someone who has not signed in.
func (a *Authenticator) startOIDC(w http.ResponseWriter, r *http.Request) {
	config, err := a.oidc.config(r.Context())
	if err != nil {
		a.refuse(w, r, failedProvider, err)
		return
	}
	state, nonce, verifier := rand.Text(), rand.Text(), oauth2.GenerateVerifier()
	pending := url.Values{"state": {state}, "nonce": {nonce}, "verifier": {verifier}, "next": {Next(r.FormValue("next"))}}
	a.setCookie(w, r, signInCookie, pending.Encode(), signInLifetime)
	http.Redirect(w, r, config.AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier)), http.StatusSeeOther)
}

func (a *Authenticator) finishOIDC(w http.ResponseWriter, r *http.Request) {
	var pending url.Values
	if cookie, err := r.Cookie(signInCookie); err == nil {
		pending, _ = url.ParseQuery(cookie.Value)
	}
	a.setCookie(w, r, signInCookie, "", -time.Second)
	if state := pending.Get("state"); state == "" || state != r.FormValue("state") {
		a.refuse(w, r, failedExpired, errors.New("the state does not match"))
		return
	}
	if reason := r.FormValue("error"); reason != "" {
		a.refuse(w, r, failedDenied, fmt.Errorf("the provider said %.100q", reason))
		return
	}
	id, err := a.oidc.identify(r.Context(), r.FormValue("code"), pending.Get("verifier"), pending.Get("nonce"))
	switch {
	case errors.Is(err, errGroupsLeftOut):
		a.refuse(w, r, failedGroupsLeftOut, err)
	case errors.Is(err, errNoGroups):
		a.refuse(w, r, failedNoGroups, err)
	case err != nil:
		a.refuse(w, r, failedProvider, err)
	case id.Highest() == "":
		a.refuse(w, r, failedNoRole, fmt.Errorf("%s is in no group that has a role", id.Name))
	default:
		a.startSession(w, r, id, "")
		http.Redirect(w, r, Next(pending.Get("next")), http.StatusSeeOther)
	}
}

func (a *Authenticator) refuse(w http.ResponseWriter, r *http.Request, why failure, err error) {
	a.log.Warn("OIDC sign-in failed", "error", err)
	http.Redirect(w, r, "/login?error="+string(why), http.StatusSeeOther)
}
