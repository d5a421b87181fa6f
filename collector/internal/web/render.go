package web

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/auth"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/ops"
)

// view is a page's own part: the template that defines "content", and its data.
type view struct {
	Template string
	Title    string
	Data     any
}

// frame is what the layout gets. A page's template finds its data in .Data.
type frame struct {
	view
	Section   string
	User      wire.Identity
	Status    wire.Status
	HasStatus bool
	Idle      bool // the notice is of nothing having changed
	Notice    string
	Problem   *wire.Problem
	Refusal   *refusal // of a form
	Refresh   bool
	Period    period // as the URL gives it, for links to carry on
}

func (f frame) CanOperate() bool { return f.role().Allows(model.Operator) }
func (f frame) IsAdmin() bool    { return f.role().Allows(model.Admin) }

// notices are what a redirect's "done" parameter may say. It is a code, so that
// a link cannot put words of its own in the console's mouth.
var notices = map[string]string{
	"retry":     "Retry requested.",
	"fix":       "The copy is on its way, in place of the original.",
	"cancel":    "The call is cancelled.",
	"too_late":  wire.MayBeTooLate,
	"pause":     "Retries are paused. Live calls still go through.",
	"resume":    "The pause is lifted.",
	"open":      "The breaker is forced open.",
	"closed":    "The breaker is forced closed.",
	"auto":      "The breaker decides for itself again.",
	"release":   "The hold is released. Retries go out again.",
	"reinstate": "The token is accepted again.",
	"stop":      "It is stopped.",

	"partition-pause":          "The partition’s retries are paused. Its live calls still go through.",
	"partition-resume":         "The partition’s pause is lifted.",
	"partition-open":           "The partition’s breaker is forced open.",
	"partition-closed":         "The partition’s breaker is forced closed.",
	"already-partition-pause":  "Nothing changed: the partition was already paused, and that pause keeps its own note.",
	"already-partition-resume": "Nothing changed: the partition had no pause of its own.",
	"already-partition-auto":   "Nothing changed: the partition’s breaker had no override.",
	"partition-auto":           "The partition’s breaker decides for itself again.",
}

// idleNotices are the notices of acts that found nothing to do.
var idleNotices = map[string]string{
	"already-pause":  "Nothing changed: retries were already paused, and that pause keeps its own note.",
	"already-resume": "Nothing changed: retries were not paused.",
	"already-auto":   "Nothing changed: the breaker had no override.",
}

func (c *Console) frame(r *http.Request, section string, v view, err error) frame {
	f := frame{view: v, Section: section, User: auth.From(r.Context()), Refresh: r.Method == http.MethodGet}
	f.Period, _ = periodOf(r)
	if err == nil {
		done := r.URL.Query().Get("done")
		if f.Notice, f.Idle = idleNotices[done]; !f.Idle {
			f.Notice = notices[done]
		}
		return f
	}
	f.Problem = ops.Problem(err)
	if r.Method == http.MethodPost && f.User.Name != "" {
		f.Refusal = refusalOf(r, err)
	}
	f.Refresh = f.Refresh && f.Problem.Status >= http.StatusInternalServerError
	if f.Problem.Code == wire.CodeInternal && r.Context().Err() == nil {
		c.log.Error("a console page failed", "path", r.URL.Path, "error", err)
	}
	if v.Template == "" {
		f.view = view{Template: "problem", Title: f.Problem.Title}
	}
	return f
}

func (c *Console) render(w http.ResponseWriter, f frame) {
	var page bytes.Buffer
	if err := templates()[f.Template].ExecuteTemplate(&page, "layout", f); err != nil {
		c.log.Error("could not render a console page", "page", f.Template, "error", err)
		http.Error(w, "The page could not be drawn; the collector's log says why.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if f.Problem != nil {
		w.WriteHeader(f.Problem.Status)
	}
	_, _ = page.WriteTo(w)
}

// templates holds each page with its own copy of the layout and the parts.
var templates = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/shared/*.html"))
	names, _ := fs.Glob(files, "templates/*.html")
	pages := map[string]*template.Template{}
	for _, name := range names {
		pages[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return pages
})

// staticVersion goes in the assets' URLs, so that they can be cached for good.
var staticVersion = sync.OnceValue(func() string {
	sum := sha256.New()
	names, _ := fs.Glob(files, "static/*")
	for _, name := range names {
		content, _ := files.ReadFile(name)
		sum.Write(content)
	}
	return hex.EncodeToString(sum.Sum(nil)[:6])
})

func serveStatic(w http.ResponseWriter, r *http.Request) {
	// During an upgrade, another collector's page may ask for a version that this one lacks.
	if r.URL.Query().Get("v") == staticVersion() {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
}
