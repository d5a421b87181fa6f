package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/cmd/outrigger/internal/apiclient"
	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

type incidentsCommand struct {
	remote
	ID    string `arg:"" optional:"" help:"Print this incident's timeline."`
	API   string `placeholder:"NAME" help:"Only those of this API."`
	Since string `default:"30d" help:"The start of the period: 7d, 2026-03-01, or RFC 3339."`
	Until string `default:"now" help:"Its end, which is not included."`
	Limit int    `short:"n" default:"50" help:"The most to list."`
}

func (c *incidentsCommand) Run(ctx context.Context) error {
	if c.Limit < 1 {
		return usagef("--limit must be at least 1")
	}
	id, err := uuid.Parse(c.ID)
	if c.ID != "" && err != nil {
		return usagef("%.80q is not the id of an incident; for those of an API, use --api", c.ID)
	}
	query, err := period(c.Since, c.Until)
	if err != nil {
		return err
	}
	client, err := c.connect()
	if err != nil {
		return err
	}
	if c.ID != "" {
		detail, err := apiclient.Get[wire.IncidentDetail](ctx, client, "/incidents/"+id.String(), nil)
		if err != nil {
			return err
		}
		return c.show(detail, func(w io.Writer) { writeIncident(w, detail) })
	}
	all := wire.List[wire.Incident]{Items: []wire.Incident{}}
	for more := true; more; more = all.Next != "" && len(all.Items) < c.Limit {
		query.Set("api", c.API)
		query.Set("cursor", all.Next)
		query.Set("limit", strconv.Itoa(min(c.Limit-len(all.Items), wire.MaxLimit)))
		page, err := apiclient.Get[wire.List[wire.Incident]](ctx, client, "/incidents", query)
		if err != nil {
			return err
		}
		all.Items, all.Next = append(all.Items, page.Items...), page.Next
	}
	return c.show(all, func(w io.Writer) { writeIncidents(w, all) })
}

func writeIncidents(w io.Writer, all wire.List[wire.Incident]) {
	if len(all.Items) == 0 {
		fmt.Fprintln(os.Stderr, "There was no incident in that period.")
		return
	}
	t := newTable(w, "ID", "API", "STARTED", "ENDED", "DOWN", "AFFECTED", "DELIVERED LATER", "CAUSE")
	for _, i := range all.Items {
		t.row(i.ID, i.API, clock(i.StartedAt), ending(i), lasted(i.DownSeconds), i.Affected, i.Saved, i.Why)
	}
	t.flush()
	if all.Next != "" {
		fmt.Fprintln(os.Stderr, "There are more; raise --limit to see them.")
	}
}

// writeIncident names the time zone, since what it prints is pasted elsewhere.
func writeIncident(w io.Writer, d wire.IncidentDetail) {
	t := newTable(w)
	t.row("Incident", d.ID)
	t.row("API", d.API)
	t.row("Owner", d.Owner)
	t.row("Cause", d.Why)
	t.row("Started", clock(d.StartedAt))
	t.row("Ended", ending(d.Incident))
	t.row("Down for", lasted(d.DownSeconds))
	t.row("Calls", fmt.Sprintf("%d affected, %d delivered later, %d still waiting", d.Affected, d.Saved, d.Waiting))
	t.flush()
	fmt.Fprintf(w, "\nTimeline (%s)\n", d.StartedAt.Local().Format("MST"))
	t = newTable(w)
	for _, m := range d.Timeline {
		t.row(clock(m.Time), "+"+lasted(max(0, m.Time.Sub(d.StartedAt).Seconds())), m.Text)
	}
	t.flush()
	if d.Truncated {
		fmt.Fprintln(w, "More happened than is listed.")
	}
}

func ending(i wire.Incident) string {
	if i.EndedAt == nil {
		return "ongoing"
	}
	return clock(*i.EndedAt)
}

func lasted(seconds float64) string {
	return time.Duration(seconds * float64(time.Second)).Round(time.Second).String()
}
