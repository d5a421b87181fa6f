package web

import (
	"net/http"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

// bulkFixPage asks for a program. Its preview is that of any bulk retry.
type bulkFixPage struct {
	Filter wire.CallFilter
	Sample *wire.Call
	JQ     string
}

func (c *Console) bulkFix(r *http.Request) (view, error) {
	filter, err := wholeFilter(r.URL.RawQuery)
	if err != nil {
		return view{}, err
	}
	page := &bulkFixPage{Filter: filter, JQ: r.PostFormValue("jq")}
	form := view{"bulkfix", "Fix and resend", page}
	if r.Method == http.MethodPost {
		preview, err := c.ops.StartBulk(r.Context(), wire.BulkRequest{CallFilter: filter, JQ: &page.JQ, DryRun: true})
		if err != nil {
			return form, err
		}
		return view{"preview", "Fix and resend", preview}, nil
	}
	if len(filter.States) == 0 {
		filter.States = wire.UndeliveredStates
	}
	newest, err := c.ops.CallsWithBodies(r.Context(), filter, wire.Page{Limit: 1})
	if len(newest.Items) > 0 {
		page.Sample = &newest.Items[0]
	}
	return form, err
}

// fixPath begins a fix of the calls that a filter selects.
func fixPath(f wire.CallFilter) string { return "/bulk-retries/fix?" + f.Values().Encode() }
