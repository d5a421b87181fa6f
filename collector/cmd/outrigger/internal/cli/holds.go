package cli

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"os"

	"github.com/outrigger-io/outrigger/collector/cmd/outrigger/internal/apiclient"
	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/shared/call"
)

// apiAction is the flags of a command that changes one API.
type apiAction struct {
	remote
	API       string          `arg:"" help:"The API's name in the policy."`
	Partition *call.Partition `placeholder:"NAME" help:"Act on this partition alone."`
	Note      string          `short:"m" placeholder:"TEXT" help:"Why; kept in the audit log."`
}

// actOnAPI prints the API as the action left it.
func actOnAPI[Body wire.Pausing | wire.Override](ctx context.Context, a *apiAction, verb string, body Body) error {
	client, err := a.connect()
	if err != nil {
		return err
	}
	api, err := apiclient.Post[wire.API](ctx, client, apiPath(a.API)+verb, body)
	if err != nil {
		return err
	}
	return a.show(api, func(w io.Writer) {
		if api.Partition != nil {
			writePartitions(w, *api.Partition)
		} else {
			writeAPIs(w, api)
		}
		if api.Unchanged {
			fmt.Fprintln(w, "\nNothing changed: it was so already.")
		}
		if until := api.Breaker.ForcedUntil; until != nil && api.Partition == nil {
			fmt.Fprintf(w, "\nThe breaker is held until %s.\n", clock(*until))
		}
	})
}

type breakerCommand struct {
	apiAction
	State string `arg:"" enum:"open,closed,auto" help:"open, closed, or auto to hand it back."`
	For   string `placeholder:"DURATION" help:"How long to hold it, such as 30m or 2d. Default: 1h."`
}

func (c *breakerCommand) Run(ctx context.Context) error {
	return actOnAPI(ctx, &c.apiAction, "/breaker", wire.Override{State: c.State, For: c.For, Note: c.Note, Partition: c.Partition})
}

type pauseCommand struct{ apiAction }

func (c *pauseCommand) Run(ctx context.Context) error {
	return actOnAPI(ctx, &c.apiAction, "/pause", wire.Pausing{Action: wire.Action{Note: c.Note}, Partition: c.Partition})
}

type resumeCommand struct {
	apiAction
	Yes bool `short:"y" help:"Do not ask before lifting a pause that has a note."`
}

// Run asks only on a terminal, so that a script which paused can resume.
func (c *resumeCommand) Run(ctx context.Context) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	if pause := c.notedPause(ctx, client); pause != "" {
		fmt.Fprintf(os.Stderr, "It was %s.\n", plain(pause))
		if !c.Yes && isTerminal(os.Stdin) {
			if err := confirm(ctx, "Resume its retries?"); err != nil {
				return err
			}
		}
	}
	return actOnAPI(ctx, &c.apiAction, "/resume", wire.Pausing{Action: wire.Action{Note: c.Note}, Partition: c.Partition})
}

// notedPause describes the pause that would be lifted, if it has a note. Whatever keeps it from being read, the act itself reports.
func (c *resumeCommand) notedPause(ctx context.Context, client *apiclient.Client) string {
	if c.Partition == nil {
		if api, err := apiclient.Get[wire.API](ctx, client, apiPath(c.API), nil); err == nil && api.PauseNote != "" {
			return pauseOf(api.PausedBy, api.PausedAt, api.PauseNote)
		}
		return ""
	}
	// An empty name is no filter, but the empty partition comes first.
	list, _ := apiclient.List[wire.Partition](ctx, client, apiPath(c.API)+"/partitions", url.Values{"partition": {string(*c.Partition)}}, 1)
	for _, p := range list.Items {
		if p.Partition == *c.Partition && p.PauseNote != "" {
			return pauseOf(p.PausedBy, p.PausedAt, p.PauseNote)
		}
	}
	return ""
}
