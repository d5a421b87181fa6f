package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/outrigger-io/outrigger/collector/cmd/outrigger/internal/apiclient"
	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

type usageCommand struct {
	remote
	By       []string `default:"api,endpoint" sep:"none" help:"Group by any of api, owner, workload, method, endpoint, label:NAME and field:NAME."`
	API      string   `group:"Filter" placeholder:"NAME" help:"Calls to this API."`
	Owner    string   `group:"Filter" placeholder:"NAME" help:"To the APIs of this owner."`
	Workload string   `group:"Filter" placeholder:"NAME" help:"Made by this workload."`
	Method   string   `group:"Filter" placeholder:"METHOD" help:"With this method."`
	Endpoint string   `group:"Filter" placeholder:"NAME" help:"To this endpoint."`
	Label    []string `group:"Filter" sep:"none" placeholder:"NAME=VALUE" help:"With all of these labels."`
	Since    string   `group:"Filter" default:"24h" help:"The start of the period: 30d, 2026-03-01, or RFC 3339."`
	Until    string   `group:"Filter" default:"now" help:"Its end, which is not included."`
	Limit    int      `short:"n" default:"100" help:"The most groups to list, up to 1000."`
}

func (c *usageCommand) Run(ctx context.Context) error {
	if c.Limit < 1 || c.Limit > wire.MaxLimit {
		return usagef("--limit must be from 1 to %d", wire.MaxLimit)
	}
	query, err := period(c.Since, c.Until)
	if err != nil {
		return err
	}
	filter := wire.CallFilter{API: c.API, Owner: c.Owner, Workload: c.Workload, Method: c.Method, Endpoint: c.Endpoint, Label: wire.JoinList(c.Label)}
	maps.Copy(query, filter.Values())
	query.Set("by", wire.JoinList(c.By))
	query.Set("limit", strconv.Itoa(c.Limit))
	client, err := c.connect()
	if err != nil {
		return err
	}
	usage, err := apiclient.Get[wire.Usage](ctx, client, "/usage", query)
	if err != nil {
		return err
	}
	return c.show(usage, func(w io.Writer) { writeUsage(w, usage) })
}

func writeUsage(w io.Writer, usage wire.Usage) {
	if len(usage.Items) == 0 {
		fmt.Fprintln(os.Stderr, "No calls match.")
		return
	}
	fmt.Fprintf(w, "From %s to %s\n\n", clock(usage.Since), clock(usage.Until))
	totals, t := usage.TotalNames(), newTable(w)
	var cells []any
	for _, heading := range slices.Concat(usage.By, []string{"calls", "succeeded", "retries", "mean", "first byte"}, totals) {
		cells = append(cells, strings.ToUpper(heading))
	}
	t.row(cells...)
	for _, g := range usage.Items {
		cells = cells[:0]
		for _, by := range usage.By {
			cells = append(cells, g.Group[by])
		}
		cells = append(cells, g.Calls, g.Succeeded, g.Retries, millisIfKnown(g.MeanMS), millisIfKnown(g.MeanFirstByteMS))
		for _, name := range totals {
			cells = append(cells, strconv.FormatFloat(g.Totals[name], 'f', -1, 64))
		}
		t.row(cells...)
	}
	t.flush()
	if usage.More {
		fmt.Fprintln(os.Stderr, "There are more groups; raise --limit to see them.")
	}
}

func millisIfKnown(ms *float64) string {
	if ms == nil {
		return ""
	}
	return millis(*ms)
}

// pairsText is a call's labels or fields on one line.
func pairsText(pairs map[string]string) string {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		items = append(items, name+"="+pairs[name])
	}
	return strings.Join(items, ", ")
}
