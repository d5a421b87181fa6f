package web

import (
	"net/http"
	"slices"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

type overviewPage struct {
	Period      period
	Whose       whose
	APIs        []apiRow // the most urgent first
	Attention   []apiRow
	Unlisted    []wire.Host
	Total       wire.Traffic
	Backlog     int64
	Undelivered undeliveredLead
	Down        int
	Listed      int
	// FailingHosts are unlisted, and so have no card.
	FailingHosts []string
	Breaches     int
}

// UnlistedCalls is the part of the total that the table of unlisted hosts shows.
func (p overviewPage) UnlistedCalls() (calls int64) {
	for _, host := range p.Unlisted {
		calls += host.Traffic.Calls
	}
	return calls
}

// OtherCalls is the part of the total that no row shows.
func (p overviewPage) OtherCalls() int64 {
	calls := p.Total.Calls - p.UnlistedCalls()
	for _, api := range p.APIs {
		calls -= api.Traffic.Calls
	}
	return max(0, calls)
}

func (c *Console) overview(r *http.Request) (view, error) {
	p, err := periodOf(r)
	if err != nil {
		return view{}, err
	}
	all, err := c.ops.Overview(r.Context(), p.Since, p.Until)
	if err != nil {
		return view{}, err
	}
	whose := narrow(r, p, &all)
	page := summarize(all.APIs, p)
	page.Total, page.Unlisted, page.Whose = all.Total, all.Unlisted, whose
	for i, api := range page.APIs {
		page.APIs[i].Spark = sparkline(all.Sparklines[api.Name])
	}
	return view{"overview", "Overview", page}, nil
}

func summarize(apis []wire.API, p period) overviewPage {
	page := overviewPage{Undelivered: leadOf(apis)}
	for _, api := range apis {
		page.Backlog += api.Backlog
		if !api.Unlisted || api.Stranded {
			page.APIs = append(page.APIs, apiRow{API: api, Period: p})
		} else if api.Failing != nil && api.ListedAs == "" {
			page.FailingHosts = append(page.FailingHosts, api.Name)
		}
	}
	page.Period = p
	// Not by traffic, which would shuffle the rows at each refresh.
	slices.SortStableFunc(page.APIs, func(a, b apiRow) int { return b.urgency() - a.urgency() })
	for _, api := range page.APIs {
		if api.Trouble() != "" {
			page.Attention = append(page.Attention, api)
		}
		if !api.Unlisted {
			page.Listed++
		}
		if api.Down() && !api.Unlisted {
			page.Down++
		}
		if api.Breaker.Breach {
			page.Breaches++
		}
	}
	return page
}
