package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/outrigger-io/outrigger/collector/cmd/outrigger/internal/apiclient"
	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

type auditCommand struct {
	remote
	Actor     string `placeholder:"NAME" help:"By this person or token."`
	Action    string `placeholder:"KIND" help:"Of this kind, such as retry, bulk_retry or payload_view."`
	Target    string `placeholder:"ID" help:"On this call, bulk retry, API or token. A call also finds the bulk actions that took it up, with its own result in each."`
	API       string `placeholder:"NAME" help:"Concerning this API."`
	Partition string `placeholder:"NAME" help:"Concerning this partition."`
	Since     string `placeholder:"TIME" help:"At or after: 2h, 7d, 2026-03-01, or RFC 3339."`
	Until     string `placeholder:"TIME" help:"Before."`
	Limit     int    `short:"n" default:"50" help:"The most entries to list."`
}

func (c *auditCommand) Run(ctx context.Context) error {
	if c.Limit < 1 {
		return usagef("--limit must be at least 1")
	}
	query, err := period(c.Since, c.Until)
	if err != nil {
		return err
	}
	for name, value := range map[string]string{"actor": c.Actor, "action": c.Action, "target": c.Target, "api": c.API, "partition": c.Partition} {
		if value != "" {
			query.Set(name, value)
		}
	}
	client, err := c.connect()
	if err != nil {
		return err
	}
	list, err := apiclient.List[wire.AuditEntry](ctx, client, "/audit", query, c.Limit)
	if err != nil {
		return err
	}
	return c.show(list, func(w io.Writer) {
		writeAudit(w, list.Items)
		if list.Next != "" {
			fmt.Fprintln(os.Stderr, "There are more; raise --limit to see them.")
		}
	})
}

func writeAudit(w io.Writer, entries []wire.AuditEntry) {
	t := newTable(w, "TIME", "ACTOR", "ACTION", "TARGET", "RESULT", "NOTE", "DETAIL")
	for _, e := range entries {
		t.row(clock(e.Time), e.Actor, e.Action, e.Target, e.Result, e.Note, shorten(e.Detail, 100))
	}
	t.flush()
}
