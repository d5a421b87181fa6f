package web

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

const usageRows = 200

type usagePage struct {
	wire.Usage
	Query url.Values
}

func (c *Console) usage(r *http.Request) (view, error) {
	list, _ := listingOf[wire.UsageGroup](r)
	query := list.Query
	query.Set("by", cmp.Or(wire.JoinList(query["by"]), "api,endpoint"))
	query.Set("since", cmp.Or(query.Get("since"), "24h"))
	page := &usagePage{Query: query}
	v := view{"usage", "Usage", page}
	if err := checkNames(query, []string{"by", "api", "owner", "workload", "method", "endpoint", "label", "since", "until"}); err != nil {
		return v, err
	}
	f, err := wire.ParseCallFilter(query, time.Now().UTC())
	if err == nil {
		page.Usage, err = c.ops.Usage(r.Context(), wire.UsageQuery{
			By: query.Get("by"), API: f.API, Owner: f.Owner, Workload: f.Workload, Method: f.Method, Endpoint: f.Endpoint, Label: f.Label,
			Since: f.Since, Until: f.Until, Limit: usageRows,
		})
	}
	return v, err
}

// CallsOf is the link to a group's calls, or empty if no search selects just those.
func (p *usagePage) CallsOf(g wire.UsageGroup) string {
	query := maps.Clone(p.Query)
	query.Del("by")
	query.Set("since", p.Since.Format(time.RFC3339))
	query.Set("until", p.Until.Format(time.RFC3339))
	for _, by := range p.By {
		kind, name, _ := strings.Cut(by, ":")
		switch value := g.Group[by]; {
		case value == model.Other, kind == string(model.ByField), value == "" && name == "":
			return ""
		case name != "":
			query.Set("label", wire.JoinList(append([]string{name + "=" + value}, query["label"]...)))
		default:
			query.Set(kind, value)
		}
	}
	return "/calls?" + query.Encode()
}

// Total is a group's sum of a field, as it is shown.
func (*usagePage) Total(g wire.UsageGroup, name string) string {
	switch total, ok := g.Totals[name]; {
	case !ok:
		return "–"
	case total == math.Trunc(total) && total >= 0 && total < 1<<53:
		return count(int64(total))
	default:
		return decimal(total, 4)
	}
}

// Mean is a time that may be unknown, as it is shown.
func (*usagePage) Mean(ms *float64) string {
	if ms == nil {
		return "–"
	}
	return millis(*ms)
}
