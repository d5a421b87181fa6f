package web

import (
	"net/http"
	"slices"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

// apiRow is an API with what the console makes of it.
type apiRow struct {
	wire.API
	Spark chart
}

// Down means that calls or probes are failing now.
func (a apiRow) Down() bool { return a.Breaker.State != "closed" || a.Health.State == "unhealthy" }

// Held means that its backlog is not being worked off.
func (a apiRow) Held() bool {
	return a.Paused || a.Health.State == "unhealthy" && !a.Health.OwnFault || a.Breaker.State != "closed" && (a.Breaker.Mode == "enforce" || a.Breaker.Forced)
}

func (a apiRow) urgency() int {
	switch {
	case a.Down():
		return 3
	case a.Paused:
		return 2
	case a.Breaker.Breach || a.Backlog > 0:
		return 1
	}
	return 0
}

type overviewPage struct {
	Period      period
	APIs        []apiRow // the most urgent first
	Attention   []apiRow
	Unlisted    []wire.Host
	Total       wire.Traffic
	Backlog     int64
	Undelivered undeliveredLead
	Down        int
	Breaches    int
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
	page := summarize(all.APIs)
	page.Period, page.Total, page.Unlisted = p, all.Total, all.Unlisted
	for i, api := range page.APIs {
		page.APIs[i].Spark = sparkline(all.Sparklines[api.Name])
	}
	return view{"overview", "Overview", page}, nil
}

func summarize(apis []wire.API) overviewPage {
	page := overviewPage{Undelivered: leadOf(apis)}
	for _, api := range apis {
		page.Backlog += api.Backlog
		if !api.Unlisted {
			page.APIs = append(page.APIs, apiRow{API: api})
		}
	}
	// Not by traffic, which would shuffle the rows at each refresh.
	slices.SortStableFunc(page.APIs, func(a, b apiRow) int { return b.urgency() - a.urgency() })
	for _, api := range page.APIs {
		if api.Down() || api.Paused {
			page.Attention = append(page.Attention, api)
		}
		if api.Down() {
			page.Down++
		}
		if api.Breaker.Breach {
			page.Breaches++
		}
	}
	return page
}
