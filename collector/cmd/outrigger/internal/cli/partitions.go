package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"strconv"

	"github.com/outrigger-io/outrigger/collector/cmd/outrigger/internal/apiclient"
	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

type partitionsCommand struct {
	remote
	API       string `arg:"" help:"The API's name in the policy."`
	Partition string `placeholder:"NAME" help:"Only this one."`
	Trouble   bool   `help:"Leave out those that are only owed calls."`
	Limit     int    `short:"n" default:"50" help:"The most partitions to list."`
}

func (c *partitionsCommand) Run(ctx context.Context) error {
	if c.Limit < 1 {
		return usagef("--limit must be at least 1")
	}
	client, err := c.connect()
	if err != nil {
		return err
	}
	query := url.Values{"partition": {c.Partition}, "trouble": {strconv.FormatBool(c.Trouble)}}
	list, err := apiclient.List[wire.Partition](ctx, client, apiPath(c.API)+"/partitions", query, c.Limit)
	if err != nil {
		return err
	}
	return c.show(list, func(w io.Writer) {
		if len(list.Items) == 0 {
			fmt.Fprintln(w, "No such partition is open, held or owed calls.")
			return
		}
		writePartitions(w, list.Items...)
		if list.Next != "" {
			fmt.Fprintln(os.Stderr, "There are more; raise --limit to see them.")
		}
	})
}

func writePartitions(w io.Writer, partitions ...wire.Partition) {
	t := newTable(w, "PARTITION", "BREAKER", "RETRIES", "BACKLOG", "OLDEST")
	for _, p := range partitions {
		breaker, retries, oldest := p.Breaker.State, cmp.Or(string(p.Hold), "flowing"), ""
		if until := p.Breaker.ForcedUntil; until != nil {
			breaker += " (forced until " + clock(*until) + ")"
		}
		if p.HeldUntil != nil && !p.Paused {
			retries += " until " + clock(*p.HeldUntil)
		}
		if p.OldestAt != nil {
			oldest = clock(*p.OldestAt)
		}
		t.row(cmp.Or(p.Partition, "(empty)"), breaker, retries, p.Backlog, oldest)
	}
	t.flush()
	for _, p := range partitions {
		if p.Paused {
			fmt.Fprintf(w, "%s: %s.\n", plain(string(cmp.Or(p.Partition, "(empty)"))), plain(pauseOf(p.PausedBy, p.PausedAt, p.PauseNote)))
		}
	}
}
