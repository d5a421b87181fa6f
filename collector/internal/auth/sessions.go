package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

const (
	sessionCookie = "outrigger_session"
	// Limit: a console session.
	sessionLifetime = 12 * time.Hour
)

type cachedSession struct {
	model.Session
	checked time.Time
	// unsaved is set while ClickHouse has yet to take the session, or its end.
	unsaved bool
}

// RequireSession lets signed-in people through, and sends the rest to /login.
func (a *Authenticator) RequireSession(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, err := a.sessionIdentity(r)
		if err == nil {
			next.ServeHTTP(w, r.WithContext(With(r.Context(), id)))
			return
		}
		query := url.Values{}
		if r.Method == http.MethodGet && r.URL.RequestURI() != "/" {
			query.Set("next", r.URL.RequestURI())
		}
		if r.Method == http.MethodPost {
			query.Set("error", string(failedUnsent))
			if form, err := url.Parse(r.Referer()); err == nil && form.Path != "" {
				query.Set("next", Next(form.RequestURI()))
			}
		}
		if errors.Is(err, errCannotCheck) {
			query.Set("error", string(failedStorage))
		}
		http.Redirect(w, r, (&url.URL{Path: "/login", RawQuery: query.Encode()}).String(), http.StatusSeeOther)
	})
}

// SignIn starts a session that lasts no longer than the token does. Its errors are Problems.
func (a *Authenticator) SignIn(w http.ResponseWriter, r *http.Request, secret string) error {
	token, err := a.personToken(r.Context(), hash(trim(secret)))
	if err != nil {
		return err
	}
	a.startSession(w, r, identityOf(token), token.Hash)
	return nil
}

func (a *Authenticator) startSession(w http.ResponseWriter, r *http.Request, id wire.Identity, tokenHash string) {
	secret := rand.Text()
	session := model.Session{Hash: hash(secret), Name: id.Name, Role: id.Role, Teams: id.Teams, TokenHash: tokenHash, ExpiresAt: time.Now().Add(sessionLifetime)}
	// Whoever is paged because ClickHouse is down must still get in to see that.
	if err := a.saveSession(context.WithoutCancel(r.Context()), session); err != nil {
		a.log.Warn("cannot store a session; for now only this collector knows it", "error", err)
	}
	a.setCookie(w, r, sessionCookie, secret, sessionLifetime)
}

// saveSession takes effect on this collector at once. After an error, saveUnsaved tries again.
func (a *Authenticator) saveSession(ctx context.Context, session model.Session) error {
	a.remember(cachedSession{Session: session, unsaved: true})
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if err := a.store.PutSession(ctx, session); err != nil {
		return err
	}
	a.remember(cachedSession{Session: session, checked: time.Now()})
	return nil
}

// saveUnsaved cannot be left to a session's next request: after a sign-out there is none.
func (a *Authenticator) saveUnsaved(ctx context.Context) error {
	for _, cached := range a.sessions.Values() {
		if cached.unsaved {
			save := a.saveSession
			if cached.Ended {
				save = a.saveEnd
			}
			if err := save(ctx, cached.Session); err != nil {
				return err
			}
		}
	}
	return nil
}

// remember returns what now holds. A slow read or write never brings back a session that has ended.
func (a *Authenticator) remember(next cachedSession) model.Session {
	a.remembering.Lock()
	defer a.remembering.Unlock()
	if cached, _ := a.sessions.Peek(next.Hash); cached.Ended && !next.Ended {
		return cached.Session
	}
	a.sessions.Add(next.Hash, next)
	return next.Session
}

func (a *Authenticator) sessionIdentity(r *http.Request) (wire.Identity, error) {
	session, err := a.session(r)
	if err != nil {
		return wire.Identity{}, err
	}
	if session.Ended || time.Now().After(session.ExpiresAt) {
		return wire.Identity{}, ErrUnknown
	}
	if err := a.vetSession(r.Context(), session); err != nil {
		return wire.Identity{}, err
	}
	if session.TokenHash != "" {
		if _, err := a.token(r.Context(), session.TokenHash); err != nil {
			return wire.Identity{}, err
		}
	}
	return wire.Identity{Name: session.Name, Role: session.Role, Teams: session.Teams}, nil
}

// session finds the request's session, live or not.
func (a *Authenticator) session(r *http.Request) (model.Session, error) {
	cookie, err := r.Cookie(sessionCookie)
	if err != nil {
		return model.Session{}, ErrUnknown
	}
	hashed := hash(cookie.Value)
	cached, known := a.sessions.Get(hashed)
	if known && (cached.Ended || time.Since(cached.checked) < maxStaleness) {
		return cached.Session, nil
	}

	// Redis is asked first, because a sign-out leaves it only once ClickHouse has it.
	if a.signOutWaits(r.Context(), hashed) {
		if known {
			a.remember(cachedSession{Session: endOf(hashed)})
		}
		return endOf(hashed), nil
	}
	if cached.unsaved {
		return cached.Session, nil
	}
	ctx, cancel := context.WithTimeout(r.Context(), storeTimeout)
	defer cancel()
	session, found, err := a.store.Session(ctx, hashed)
	switch {
	case err != nil && !known:
		return model.Session{}, errCannotCheck
	case err != nil:
		session = cached.Session
	case !found:
		return model.Session{}, ErrUnknown
	}
	return a.remember(cachedSession{Session: session, checked: time.Now()}), nil
}

func (a *Authenticator) setCookie(w http.ResponseWriter, r *http.Request, name, value string, life time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: a.httpsOnly || r.TLS != nil,
	})
}
