package cli

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/cmd/outrigger/internal/apiclient"
	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

// bulkFlags are those that `retry` and `cancel` share.
type bulkFlags struct {
	remote
	callFilter
	Note string `short:"m" placeholder:"TEXT" help:"Why; kept in the audit log."`

	DryRun  bool       `group:"In bulk" help:"Count what would be done, and do nothing."`
	Preview *uuid.UUID `group:"In bulk" placeholder:"ID" help:"Start exactly what an earlier --dry-run showed."`
	Yes     bool       `group:"In bulk" short:"y" help:"Do not ask before starting."`
	NoWait  bool       `group:"In bulk" help:"Return once it has started."`
	Watch   *uuid.UUID `group:"In bulk" placeholder:"ID" help:"Follow one that has already started."`
	Results *uuid.UUID `group:"In bulk" placeholder:"ID" help:"List each call's result in one."`
	Stop    *uuid.UUID `group:"In bulk" placeholder:"ID" help:"Stop one."`
}

// AfterApply refuses a filter that is given blank, as by a shell's unset variable.
func (*bulkFlags) AfterApply(k *kong.Context) error {
	for _, step := range k.Path {
		if step.Flag == nil || step.Flag.Group == nil || step.Flag.Group.Key != "Filter" {
			continue
		}
		var given string
		switch value := k.FlagValue(step.Flag).(type) {
		case string:
			given = value
		case []string:
			given = strings.Join(value, "")
		default:
			continue
		}
		if strings.TrimSpace(given) == "" {
			return fmt.Errorf("--%s is blank, which would select every call", step.Flag.Name)
		}
	}
	return nil
}

// run acts on the calls with these ids, or else in bulk. Its request has the kind, and what only that kind takes.
func (c *bulkFlags) run(ctx context.Context, ids []uuid.UUID, action wire.Action, request wire.BulkRequest) (err error) {
	if request.CallFilter, err = c.parse(); err != nil {
		return err
	}
	filtered, modes := len(request.Values()) > 0, 0
	for _, chosen := range []bool{len(ids) > 0, filtered, c.Preview != nil, c.Watch != nil, c.Results != nil, c.Stop != nil} {
		if chosen {
			modes++
		}
	}
	if modes != 1 {
		return usagef("give one of: call ids, filters such as --api and --since, --preview ID, --watch ID, --results ID, or --stop ID")
	}
	if c.DryRun && !filtered {
		return usagef("--dry-run goes only with filters")
	}
	client, err := c.connect()
	if err != nil {
		return err
	}
	path := wire.BulkPath(request.Kind) + "/"
	action.Note, request.Note, request.Preview = c.Note, c.Note, c.Preview
	switch {
	case filtered:
		return c.previewBulk(ctx, client, request)
	case c.Preview != nil:
		return c.startBulk(ctx, client, request)
	case c.Watch != nil:
		return c.watchBulk(ctx, client, path+c.Watch.String())
	case c.Results != nil:
		list, err := apiclient.List[wire.BulkCall](ctx, client, path+c.Results.String()+"/calls", nil, math.MaxInt)
		if err != nil {
			return err
		}
		return c.show(list, func(w io.Writer) { writeBulkCalls(w, list.Items) })
	case c.Stop != nil:
		return c.stopBulk(ctx, client, path+c.Stop.String())
	}
	return c.actOnEach(ctx, client, ids, "/"+string(request.Kind), action)
}

func (c *bulkFlags) previewBulk(ctx context.Context, client *apiclient.Client, request wire.BulkRequest) error {
	request.DryRun = true
	preview, err := apiclient.Post[wire.Bulk](ctx, client, wire.BulkPath(request.Kind), request)
	if err != nil {
		return err
	}
	if c.DryRun || preview.Matched == 0 {
		return c.show(preview, func(w io.Writer) {
			if writePreview(w, preview); preview.Matched > 0 {
				fmt.Fprintf(w, "To start exactly this, within an hour: outrigger %s --preview %s\n", request.Kind, preview.ID)
			}
		})
	}
	writePreview(os.Stderr, preview)
	if !c.Yes {
		if err := confirm(ctx, "Go ahead?"); err != nil {
			return err
		}
	}
	return c.startBulk(ctx, client, wire.BulkRequest{Kind: request.Kind, Preview: &preview.ID})
}

func (c *bulkFlags) startBulk(ctx context.Context, client *apiclient.Client, request wire.BulkRequest) error {
	bulk, err := apiclient.Post[wire.Bulk](ctx, client, wire.BulkPath(request.Kind), request)
	if err != nil {
		return err
	}
	if c.NoWait {
		return c.show(bulk, func(w io.Writer) { fmt.Fprintln(w, bulk.ID) })
	}
	if bulk.State == wire.BulkRunning {
		fmt.Fprintf(os.Stderr, "Started. It goes on if you press Ctrl-C; to stop it: outrigger %s --stop %s\n", request.Kind, bulk.ID)
	}
	return c.watchBulk(ctx, client, bulk.Path())
}
