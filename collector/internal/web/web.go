// Package web is the console: pages rendered on the server from what ops returns.
//
// It authorizes nothing itself. It hides the buttons that a role may not use, and
// ops refuses the rest. Every action is a form, answered by a redirect. The one
// script refreshes the regions marked data-live from the page's own URL, so a page
// has a single rendering path. It also posts every form, so that one which is refused
// stays as it was typed, with the reason in it.
package web

import (
	"context"
	"embed"
	"log/slog"
	"net/http"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/auth"
	"github.com/outrigger-io/outrigger/collector/internal/ops"
)

//go:embed templates static
var files embed.FS

const (
	pageTimeout = 30 * time.Second
	maxForm     = 64 << 10
	pageSize    = 50
)

// Console serves the pages.
type Console struct {
	log  *slog.Logger
	ops  *ops.Service
	auth *auth.Authenticator
}

// New returns the handler of every console route. It expects to be mounted at the root.
func New(log *slog.Logger, service *ops.Service, authenticator *auth.Authenticator) http.Handler {
	mux, private := (&Console{log: log, ops: service, auth: authenticator}).routers()
	mux.Handle("/", authenticator.RequireSession(private))
	return auth.Protect(http.MaxBytesHandler(spareLanding(mux), maxForm))
}

// routers returns the routes that are open to anyone, and those that need a session.
func (c *Console) routers() (mux, private *http.ServeMux) {
	private = http.NewServeMux()
	private.Handle("GET /{$}", c.page("overview", c.overview))
	private.Handle("GET /apis/{name}", c.page("overview", c.api))
	private.Handle("POST /apis/{name}/pause", c.action(c.pause))
	private.Handle("POST /apis/{name}/resume", c.action(c.resume))
	private.Handle("POST /apis/{name}/breaker", c.action(c.override))
	private.Handle("POST /apis/{name}/partitions/{act}", c.action(c.actOnPartition))
	private.Handle("GET /calls", c.page("calls", c.calls))
	private.Handle("GET /calls/{id}", c.page("calls", c.call))
	private.Handle("POST /calls/{id}/retry", c.action(c.retry))
	private.Handle("POST /calls/{id}/cancel", c.action(c.cancel))
	private.Handle("GET /undelivered", c.page("undelivered", c.undelivered))
	private.Handle("GET /suggest", c.page("suggest", c.suggest))
	private.Handle("GET /incidents", c.page("incidents", c.incidents))
	private.Handle("GET /incidents/{id}", c.page("incidents", c.incident))
	private.Handle("GET /usage", c.page("usage", c.usage))
	c.mountBulks(private)
	private.Handle("GET /restore", c.page("", c.restore))
	private.Handle("POST /restore/release", c.action(c.releaseRestore))
	private.Handle("POST /tokens/{name}/reinstate", c.action(c.reinstateToken))
	c.mountFixes(private)
	c.mountErasures(private)
	private.Handle("GET /audit", c.page("audit", c.audit))
	private.Handle("GET /agents", c.page("agents", c.agents))
	private.Handle("/", c.page("", func(*http.Request) (view, error) {
		return view{}, wire.NewProblem(http.StatusNotFound, wire.CodeNotFound, "There is no page at this address.")
	}))

	mux = http.NewServeMux()
	mux.HandleFunc("GET /static/{file}", serveStatic)
	mux.HandleFunc("GET /login", c.loginForm)
	mux.HandleFunc("POST /login", c.login)
	mux.HandleFunc("POST /logout", c.logout)
	return mux, private
}

// page turns what load returns into a whole page. A view that comes with an
// error is still shown, with the error above it, so that a bad filter can be mended.
func (c *Console) page(section string, load func(*http.Request) (view, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
		defer cancel()
		v, err := load(r.WithContext(ctx))
		f := c.frame(r, section, v, err)
		if v.Template != "" {
			f.Status, f.HasStatus = c.status(ctx)
		}
		c.render(w, f)
	})
}

func (c *Console) status(ctx context.Context) (wire.Status, bool) {
	status, err := c.ops.Status(ctx)
	return status, err == nil
}
