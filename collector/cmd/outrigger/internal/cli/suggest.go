package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/outrigger-io/outrigger/collector/cmd/outrigger/internal/apiclient"
	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

type suggestCommand struct {
	remote
	API   string `placeholder:"NAME" help:"Only the calls that were recorded under this API or host."`
	Since string `default:"7d" help:"The start of the traffic to draw on, at most 31 days before its end."`
	Until string `default:"now" help:"Its end."`
}

func (c *suggestCommand) Run(ctx context.Context) error {
	query, err := period(c.Since, c.Until)
	if err != nil {
		return err
	}
	client, err := c.connect()
	if err != nil {
		return err
	}
	query.Set("api", c.API)
	found, err := apiclient.Get[wire.Suggestions](ctx, client, "/suggestions", query)
	if err != nil {
		return err
	}
	return c.show(found, func(w io.Writer) { fmt.Fprint(w, plainLines(found.YAML)) })
}
