package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/outrigger-io/outrigger/collector/cmd/outrigger/internal/apiclient"
	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

type statusCommand struct {
	remote
	API   string `arg:"" optional:"" help:"Show only this API."`
	Check bool   `help:"Exit with 1 if a breaker is not closed, an API is unhealthy or failing, a backlog is stranded, or Outrigger itself has a fault."`
}

type overview struct {
	Collector wire.Status  `json:"collector"`
	APIs      []wire.API   `json:"apis"`
	Agents    []wire.Agent `json:"agents"`
}

func (c *statusCommand) Run(ctx context.Context) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	o, err := c.read(ctx, client)
	if err != nil {
		return err
	}
	if err := c.show(o, o.write); err != nil {
		return err
	}
	if troubles := o.troubles(); (c.Check || !o.Collector.ClickHouse) && len(troubles) > 0 {
		return errors.New(strings.Join(troubles, "; "))
	}
	return nil
}

func (c *statusCommand) read(ctx context.Context, client *apiclient.Client) (o overview, err error) {
	if o.Collector, err = apiclient.Get[wire.Status](ctx, client, "/status", nil); err != nil {
		return o, err
	}
	if c.API != "" {
		o.Collector.Faults = slices.DeleteFunc(o.Collector.Faults, func(f wire.Fault) bool { return f.API != "" && f.API != c.API })
	}
	if c.API == "" {
		var apis wire.List[wire.API]
		apis, err = apiclient.Get[wire.List[wire.API]](ctx, client, "/apis", nil)
		o.APIs = apis.Items
	} else {
		o.APIs = make([]wire.API, 1)
		o.APIs[0], err = apiclient.Get[wire.API](ctx, client, apiPath(c.API), nil)
	}
	if err != nil && o.Collector.ClickHouse {
		return o, err
	} else if err != nil {
		o.APIs = []wire.API{} // the rest is known without ClickHouse
	}
	agents, err := apiclient.Get[wire.List[wire.Agent]](ctx, client, "/agents", nil)
	o.Agents = agents.Items
	return o, err
}

func apiPath(name string) string { return "/apis/" + url.PathEscape(name) }

func (o overview) write(w io.Writer) {
	switch {
	case len(o.APIs) > 0:
		writeAPIs(w, o.APIs...)
	case o.Collector.ClickHouse:
		fmt.Fprintln(w, "No APIs yet. List one in the policy, or send a call through an agent.")
	default:
		fmt.Fprintln(w, "The APIs cannot be shown without ClickHouse.")
	}
	if slices.ContainsFunc(o.APIs, func(a wire.API) bool { return a.Undelivered > 0 }) {
		fmt.Fprintln(w, "Some writes are undelivered, and wait for a person: see `outrigger undelivered`.")
	}
	fmt.Fprintln(w)
	writeAgents(w, o.Agents)
	for _, d := range o.Collector.Dropping {
		fmt.Fprintf(w, "Warning: agents of %s have dropped %d records, which the figures leave out\n", plain(d.Workload), d.Records)
	}
	for _, trouble := range o.collectorTroubles() {
		fmt.Fprintln(w, "Warning:", plainLines(trouble))
	}
}

func writeAPIs(w io.Writer, apis ...wire.API) {
	t := newTable(w, "API", "OWNER", "BREAKER", "HEALTH", "BACKLOG", "UNDELIVERED", "CALLS 1H", "ERRORS", "P95", "OPEN 7D")
	for _, a := range apis {
		owner, breaker, backlog, open := a.Owner, a.Breaker.State, fmt.Sprint(a.Backlog), openTime(a.Breaker.OpenPercent7d, a.Breaker.ForcedPercent7d)
		if a.Unlisted {
			owner = "(unlisted)"
		}
		if a.ListedAs != "" {
			owner = "(now " + a.ListedAs + ")"
		}
		if a.Stranded {
			owner = "(left the policy)"
		}
		health := a.Health.State
		if a.Failing != nil && health != "unhealthy" {
			health = "failing"
		}
		if a.Breaker.Forced {
			breaker += " (forced)"
		}
		if a.Paused {
			backlog += " (paused)"
		}
		if a.Breaker.Breach {
			open += " (over " + percent(a.Breaker.MaxOpenPercent) + ")"
		}
		t.row(a.Name, owner, breaker, health, backlog, a.Undelivered, a.Traffic.Calls, percent(100*a.Traffic.ErrorRate), millis(a.Traffic.P95MS), open)
	}
	t.flush()
	for _, a := range apis {
		for _, note := range notesOn(a) {
			fmt.Fprintf(w, "%s: %s.\n", plain(a.Name), plain(note))
		}
	}
}

func (o overview) collectorTroubles() (all []string) {
	if !o.Collector.ClickHouse {
		all = append(all, "ClickHouse is not answering")
	}
	if o.Collector.Restored {
		all = append(all, "the database was restored, and no retry is sent: see `outrigger restore`")
	}
	if n := o.Collector.SuspendedTokens; n > 0 {
		all = append(all, fmt.Sprintf("tokens from before a restore are suspended (%d): see `outrigger restore`", n))
	}
	if o.Collector.RedisError != "" {
		all = append(all, "Redis is short of memory")
	} else if !o.Collector.Redis {
		all = append(all, "Redis is not answering")
	}
	if o.Collector.PolicyError != "" {
		all = append(all, "the policy file was refused, and the last good one is in force: "+o.Collector.PolicyError)
	}
	for _, file := range o.Collector.TeamFiles {
		all = append(all, strings.ToLower(file.Headline()[:1])+file.Headline()[1:]+": "+file.Error)
	}
	for _, fault := range o.Collector.Faults {
		all = append(all, strings.TrimSuffix(fault.Message, "."))
	}
	return all
}

func (o overview) troubles() []string {
	all := o.collectorTroubles()
	for _, a := range o.APIs {
		if a.Breaker.State != "closed" {
			all = append(all, "the breaker of "+a.Name+" is "+a.Breaker.State)
		}
		if a.Health.State == "unhealthy" && !a.Health.OwnFault {
			all = append(all, a.Name+" is unhealthy")
		}
		if a.Failing != nil && !a.Unlisted {
			all = append(all, a.Name+" is failing")
		}
		if a.Stranded {
			all = append(all, "the backlog of "+a.Name+" is stranded")
		}
	}
	return all
}
