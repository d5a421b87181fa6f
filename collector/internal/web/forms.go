package web

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/ops"
)

// scriptHeader marks a form that the script posts, and the redirects that follow from it.
const scriptHeader = "Outrigger-Form"

// action runs a form's act, and sends the browser to the page that it names.
func (c *Console) action(act func(*http.Request) (next string, err error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next, err := "", parseForm(r)
		if err == nil {
			next, err = act(r)
		}
		if err != nil {
			c.render(w, c.frame(r, "", view{}, err))
			return
		}
		http.Redirect(w, r, next, http.StatusSeeOther)
	})
}

func parseForm(r *http.Request) error {
	if err := r.ParseForm(); err != nil {
		return wire.NewProblem(http.StatusBadRequest, wire.CodeInvalid, "The form could not be read, or is larger than %d KiB.", maxForm>>10)
	}
	return nil
}

// spareLanding does not draw the page that a posted form leads to: the script wants only its address.
func spareLanding(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && r.Header.Get(scriptHeader) != "" {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// refusal is what became of a form that failed.
type refusal struct {
	Outcome, Reason string
	Typed           url.Values
}

var consentFlag = regexp.MustCompile(`Set allow_\w+ to`)

func refusalOf(r *http.Request, err error) *refusal {
	refused := &refusal{
		Outcome: "It may or may not have been done: look in Audit before you try again.",
		Reason:  consentFlag.ReplaceAllString(ops.Problem(err).Detail, "Open the form afresh, and tick its box, to"),
		Typed:   r.PostForm,
	}
	if name := ops.Problem(err).Parameter; name != "" {
		refused.Reason = "Check “" + name + "”: " + strings.TrimPrefix(refused.Reason, name+": ")
	}
	if ops.NothingDone(err) {
		refused.Outcome = "Nothing was done."
	}
	return refused
}
