package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/outrigger-io/outrigger/collector/cmd/outrigger/internal/apiclient"
	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

// fixEach shows what the program makes of every call before it sends any.
func (c *retryCommand) fixEach(ctx context.Context) error {
	if filter, err := c.parse(); err != nil || len(filter.Values()) > 0 || cmp.Or(c.Preview, c.Watch, c.Results, c.Stop) != nil {
		return usagef("--jq takes call ids or filters, not both")
	}
	client, err := c.connect()
	if err != nil {
		return err
	}
	request := wire.Retry{Action: wire.Action{Note: c.Note, AllowDuplicate: c.AllowDuplicate, AllowOverwrite: c.AllowOverwrite}, JQ: c.JQ, DryRun: true}
	for _, id := range c.IDs {
		preview, err := apiclient.Post[wire.Acted](ctx, client, callPath(id)+"/retry", request)
		switch {
		case err != nil:
		case c.DryRun:
			err = c.show(preview, func(w io.Writer) { writeFix(w, *preview.Fix) })
		default:
			writeFix(os.Stderr, *preview.Fix)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", id, err)
		}
	}
	if c.DryRun {
		return nil
	}
	if !c.Yes {
		if err := confirm(ctx, "Send with these changes?"); err != nil {
			return err
		}
	}
	request.DryRun = false
	var failures []error
	for _, id := range c.IDs {
		child, err := apiclient.Post[wire.Acted](ctx, client, callPath(id)+"/retry", request)
		if problem, ok := errors.AsType[*wire.Problem](err); ok {
			problem.Detail = strings.Replace(problem.Detail, "Set allow_", "Give --allow-", 1)
		}
		if err == nil {
			err = c.show(child, func(w io.Writer) {
				fmt.Fprintf(w, "%s  %s  in place of %s\n", child.ID, plain(string(child.State)), id)
			})
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", id, err))
		}
	}
	return errors.Join(failures...)
}

func writeFix(w io.Writer, fix wire.Fix) {
	fmt.Fprintln(w, fix.CallID)
	for _, change := range fix.Changes {
		if change.Before != "" {
			fmt.Fprintf(w, "  - %s: %s\n", plain(change.Path), plain(change.Before))
		}
		if change.After != "" {
			fmt.Fprintf(w, "  + %s: %s\n", plain(change.Path), plain(change.After))
		}
	}
	if fix.Problem != "" {
		fmt.Fprintln(w, " ", plain(fix.Problem))
	}
	if fix.Unsafe {
		fmt.Fprintln(w, "  The API may already have this write, so it needs --allow-duplicate.")
	}
	if fix.Superseded {
		fmt.Fprintln(w, "  A newer write has replaced it, so it needs --allow-overwrite.")
	}
}
