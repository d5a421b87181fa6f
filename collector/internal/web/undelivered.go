package web

import (
	"net/http"
	"slices"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

type undeliveredPage struct {
	listing[wire.UndeliveredGroup]
	Total int64
}

func (c *Console) undelivered(r *http.Request) (view, error) {
	list, paging := listingOf[wire.UndeliveredGroup](r)
	found, err := c.ops.Undelivered(r.Context(), list.Query.Get("api"), paging)
	if err != nil {
		return view{}, err
	}
	list.fill(r, found.List)
	return view{"undelivered", "Undelivered", undeliveredPage{list, found.Total}}, nil
}

// undeliveredLead is what the overview opens with.
type undeliveredLead struct {
	Total  int64
	APIs   []wire.API // those that have any, the most first
	Others int64      // to the unlisted hosts that did not fit
}

// hostsInLead bounds the lead, as nothing bounds the hosts that the policy does not list.
const hostsInLead = 8

func leadOf(apis []wire.API) (lead undeliveredLead) {
	for _, api := range apis {
		if api.Undelivered > 0 {
			lead.Total, lead.APIs = lead.Total+api.Undelivered, append(lead.APIs, api)
		}
	}
	slices.SortStableFunc(lead.APIs, func(a, b wire.API) int { return int(b.Undelivered - a.Undelivered) })
	hosts := 0
	lead.APIs = slices.DeleteFunc(lead.APIs, func(api wire.API) bool {
		if api.Unlisted {
			if hosts++; hosts > hostsInLead {
				lead.Others += api.Undelivered
				return true
			}
		}
		return false
	})
	return lead
}
