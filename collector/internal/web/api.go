package web

import (
	"net/http"
	"net/url"

	"golang.org/x/sync/errgroup"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

type apiPage struct {
	Period           period
	API              apiRow
	Traffic, Latency chart
	Timeline         timeline
	Partitions       troubledPartitions
	Endpoints        []wire.Endpoint
	Incidents        wire.List[wire.Incident]
	Rescue           string // a policy entry for a stranded backlog
}

// OtherCalls is those of the period that the list of endpoints leaves out.
func (p apiPage) OtherCalls() int64 {
	calls := p.API.Traffic.Calls
	for _, e := range p.Endpoints {
		calls -= e.Calls
	}
	return max(0, calls)
}

func apiPath(name string) string { return "/apis/" + url.PathEscape(name) }

func (c *Console) api(r *http.Request) (view, error) {
	ctx, name := r.Context(), r.PathValue("name")
	p, err := periodOf(r)
	if err != nil {
		return view{}, err
	}
	page := apiPage{Period: p, API: apiRow{Period: p}}
	if page.API.API, err = c.ops.API(ctx, name, p.Since, p.Until); err != nil {
		return view{}, err
	}
	var queries errgroup.Group
	queries.Go(func() error {
		series, err := c.ops.Series(ctx, name, p.Since, p.Until)
		page.Traffic, page.Latency = trafficChart(series), latencyChart(series)
		return err
	})
	queries.Go(func() error {
		states, err := c.ops.Timeline(ctx, name, p.Since, p.Until)
		page.Timeline = timelineOf(states)
		return err
	})
	queries.Go(func() (err error) {
		page.Endpoints, err = c.ops.Endpoints(ctx, name, p.Since, p.Until)
		return err
	})
	queries.Go(func() (err error) {
		page.Partitions, err = c.troubledPartitions(ctx, page.API.API, p)
		return err
	})
	queries.Go(func() (err error) {
		page.Incidents, err = c.ops.Incidents(ctx, name, p.Since, p.Until, wire.Page{Limit: incidentsOnAPIPage})
		return err
	})
	if page.API.Stranded {
		queries.Go(func() (err error) {
			page.Rescue, err = c.ops.Rescue(ctx, name)
			return err
		})
	}
	if err := queries.Wait(); err != nil {
		return view{}, err
	}
	return view{"api", page.API.Title, page}, nil
}

// backToAPI is the API's page, over the period that the form was posted from, with a notice.
func backToAPI(r *http.Request, after wire.API, done string) string {
	if after.Unchanged {
		done = "already-" + done
	}
	p, _ := periodOf(r)
	return p.Link(apiPath(r.PathValue("name")), "done", done)
}

func (c *Console) pause(r *http.Request) (string, error) {
	after, err := c.ops.Pause(r.Context(), r.PathValue("name"), r.PostFormValue("note"))
	return backToAPI(r, after, "pause"), err
}

func (c *Console) resume(r *http.Request) (string, error) {
	after, err := c.ops.Resume(r.Context(), r.PathValue("name"), r.PostFormValue("note"))
	return backToAPI(r, after, "resume"), err
}

func (c *Console) override(r *http.Request) (string, error) {
	ask := wire.Override{State: r.PostFormValue("state"), Note: r.PostFormValue("note")}
	if ask.State != "auto" {
		ask.For = r.PostFormValue("for")
	}
	after, err := c.ops.Override(r.Context(), r.PathValue("name"), ask)
	return backToAPI(r, after, ask.State), err
}
