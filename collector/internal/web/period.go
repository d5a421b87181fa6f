package web

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

// period is the stretch of time that a page covers, as its URL gave it.
type period struct {
	Text         string
	Custom       bool
	AllAPIs      bool // the overview shows more than the user's own, and goes on doing so in another period
	Since, Until time.Time
	chosen       url.Values // empty for the default
}

var periodChoices = []string{"15m", "1h", "6h", "24h", "7d", "30d"}

func periodOf(r *http.Request) (period, error) {
	query := r.URL.Query()
	p := period{Text: cmp.Or(query.Get("since"), "1h"), chosen: url.Values{}}
	p.AllAPIs = query.Get("apis") == "all"
	p.Custom = query.Get("until") != "" || !slices.Contains(periodChoices, p.Text)
	var err error
	if p.Since, p.Until, err = wire.ParsePeriod(query.Get("since"), query.Get("until"), time.Now().UTC()); err != nil {
		return period{}, err
	}
	if p.Since.IsZero() {
		p.Since = cmp.Or(p.Until, time.Now().UTC()).Add(-time.Hour)
	}
	for _, name := range []string{"since", "until"} {
		if text := query.Get(name); text != "" {
			p.chosen.Set(name, text)
		}
	}
	return p, nil
}

func (period) Choices() []string { return periodChoices }

// Chosen reports whether someone picked the period. The default bounds a page's figures, and nothing that it leads to.
func (p period) Chosen() bool { return len(p.chosen) > 0 }

// Label reads after "in".
func (p period) Label() string {
	if p.Custom {
		return "this period"
	}
	return "the last " + p.Text
}

// Link is a path that carries a chosen period on. The pairs are more parameters, as names and values.
func (p period) Link(path string, pairs ...string) string {
	query := url.Values{}
	for name, values := range p.chosen {
		query[name] = values
	}
	for pair := range slices.Chunk(pairs, 2) {
		query.Set(pair[0], pair[1])
	}
	return (&url.URL{Opaque: path, RawQuery: query.Encode()}).String()
}
