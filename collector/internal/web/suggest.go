package web

import (
	"net/http"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

type suggestPage struct {
	wire.Suggestions
	API               string
	Period            period
	New, Additions    []wire.Suggestion
	Listing, Queueing string
}

// AllNew is every new entry, to be copied at once.
func (p suggestPage) AllNew() (text string) {
	for _, entry := range p.New {
		text += entry.YAML
	}
	return text
}

// PeriodLink keeps the API.
func (p suggestPage) PeriodLink(since string) string {
	if p.API == "" {
		return period{}.Link("/suggest", "since", since)
	}
	return period{}.Link("/suggest", "since", since, "api", p.API)
}

func (c *Console) suggest(r *http.Request) (view, error) {
	p, err := periodOf(r)
	if err != nil {
		return view{}, err
	}
	if !p.Chosen() {
		p.Text, p.Since = "7d", time.Time{}
	}
	page := suggestPage{API: r.URL.Query().Get("api"), Period: p, Listing: wire.AboutListing, Queueing: wire.AboutQueueing}
	if page.Suggestions, err = c.ops.Suggest(r.Context(), page.API, p.Since, p.Until); err != nil {
		return view{}, err
	}
	for _, item := range page.Items {
		if item.New {
			page.New = append(page.New, item)
		} else {
			page.Additions = append(page.Additions, item)
		}
	}
	return view{"suggest", "Suggest", page}, nil
}
