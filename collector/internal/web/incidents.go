package web

import (
	"net/http"
	"net/url"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/ops"
)

// incidentsOnAPIPage is how many of its period's incidents an API's page lists.
const incidentsOnAPIPage = 5

type incidentsPage struct {
	listing[wire.Incident]
	Period period
}

func (c *Console) incidents(r *http.Request) (view, error) {
	p, err := periodOf(r)
	if err != nil {
		return view{}, err
	}
	if !p.Chosen() {
		p.Text, p.Since = "30d", time.Now().Add(-ops.IncidentsPeriod)
	}
	list, paging := listingOf[wire.Incident](r)
	found, err := c.ops.Incidents(r.Context(), list.Query.Get("api"), p.Since, p.Until, paging)
	if err != nil {
		return view{}, err
	}
	list.fill(r, found)
	return view{"incidents", "Incidents", incidentsPage{list, p}}, nil
}

type incidentPage struct{ wire.IncidentDetail }

// During links to a page of calls, narrowed to the incident.
func (p incidentPage) During(path string) string {
	query := url.Values{"api": {p.API}, "since": {p.StartedAt.Format(time.RFC3339)}}
	if p.EndedAt != nil {
		query.Set("until", p.EndedAt.Add(time.Second).Format(time.RFC3339))
	}
	return path + "?" + query.Encode()
}

func (c *Console) incident(r *http.Request) (view, error) {
	id, err := uuid.Parse(r.PathValue("id"))
	if err != nil {
		return view{}, wire.NewProblem(http.StatusNotFound, wire.CodeNotFound, "That is not the id of an incident.")
	}
	detail, err := c.ops.Incident(r.Context(), id)
	if err != nil {
		return view{}, err
	}
	return view{"incident", "Incident of " + detail.API, incidentPage{detail}}, nil
}
