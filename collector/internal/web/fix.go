package web

import (
	"net/http"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

func (c *Console) mountFixes(mux *http.ServeMux) {
	mux.Handle("GET /calls/{id}/fix", c.page("calls", c.fix))
	mux.Handle("POST /calls/{id}/fix/preview", c.page("calls", c.fix))
	mux.Handle("POST /calls/{id}/fix", c.action(c.sendFix))
	mux.Handle("GET /bulk-retries/fix", c.page("bulk", c.bulkFix))
	mux.Handle("POST /bulk-retries/fix", c.page("bulk", c.bulkFix))
}

// fixPage takes its program only from a POST, since it may quote a body.
type fixPage struct {
	wire.CallDetail
	Request *message
	JQ      string
	Fix     *wire.Fix
}

func (c *Console) fix(r *http.Request) (view, error) {
	id, err := pathID(r)
	if err != nil {
		return view{}, err
	}
	page := &fixPage{JQ: r.PostFormValue("jq")}
	if page.CallDetail, err = c.ops.Call(r.Context(), id); err != nil {
		return view{}, err
	}
	if len(page.Attempts) > 0 {
		first := page.Attempts[0]
		page.Request = messageOf(first.Request, first.RequestBody, first.RequestBodyEncoding)
	}
	var preview wire.Acted
	if r.Method == http.MethodPost {
		preview, err = c.ops.RetryOrFix(r.Context(), id, wire.Retry{JQ: &page.JQ, DryRun: true})
	}
	page.Fix = preview.Fix
	return view{"fix", "Fix and resend", page}, err
}

func (c *Console) sendFix(r *http.Request) (string, error) {
	id, err := pathID(r)
	if err != nil {
		return "", err
	}
	child, err := c.ops.RetryOrFix(r.Context(), id, wire.Retry{Action: actionOf(r), JQ: new(r.PostFormValue("jq"))})
	return "/calls/" + child.ID.String() + "?done=fix", err
}
