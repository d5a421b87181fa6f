package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/cmd/outrigger/internal/apiclient"
	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

type retryCommand struct {
	bulkFlags
	IDs            []uuid.UUID `arg:"" optional:"" name:"id" help:"The calls to retry. With none, the filters select a bulk retry."`
	AllowDuplicate bool        `help:"Also send, once, a call that the API may already have applied."`
	AllowOverwrite bool        `help:"Send, once, a call given by id that a newer write has superseded."`
	JQ             *string     `name:"jq" placeholder:"PROGRAM" help:"Fix the body with a jq program, and send that copy in the call's place."`
}

func (c *retryCommand) Run(ctx context.Context) error {
	if c.AllowOverwrite && len(c.IDs) == 0 {
		return usagef("--allow-overwrite goes only with call ids")
	}
	if c.JQ != nil && len(c.IDs) > 0 {
		return c.fixEach(ctx)
	}
	request := wire.BulkRequest{Kind: model.KindRetry, JQ: c.JQ}
	if c.AllowDuplicate { // otherwise it is as in the preview
		request.AllowDuplicate = &c.AllowDuplicate
	}
	return c.run(ctx, c.IDs, wire.Action{AllowDuplicate: c.AllowDuplicate, AllowOverwrite: c.AllowOverwrite}, request)
}

type cancelCommand struct {
	bulkFlags
	IDs []uuid.UUID `arg:"" optional:"" name:"id" help:"The calls to give up or, if they have ended, dismiss. With none, the filters select a bulk cancel."`
}

func (c *cancelCommand) Run(ctx context.Context) error {
	return c.run(ctx, c.IDs, wire.Action{}, wire.BulkRequest{Kind: model.KindCancel})
}

// actOnEach prints a line for each call. One call's refusal does not hold up the rest.
func (r *remote) actOnEach(ctx context.Context, client *apiclient.Client, ids []uuid.UUID, verb string, action wire.Action) error {
	var failures []error
	for _, id := range ids {
		acted, err := apiclient.Post[wire.Acted](ctx, client, callPath(id)+verb, action)
		if problem := (*wire.Problem)(nil); errors.As(err, &problem) {
			problem.Detail = strings.Replace(problem.Detail, "Set allow_", "Give --allow-", 1)
		}
		switch {
		case err != nil:
		case r.JSON:
			err = writeJSON(os.Stdout, acted, "")
		default:
			_, err = fmt.Printf("%s  %s  %s\n", id, plain(string(acted.State)), wire.Explain(acted.State, acted.Reason).Next)
		}
		if acted.Warning != "" {
			fmt.Fprintf(os.Stderr, "%s: %s\n", id, plain(acted.Warning))
		}
		if err == nil {
			continue
		}
		failures = append(failures, fmt.Errorf("%s: %w", id, err))
		if code := exitCode(err); code != exitNotFound && code != exitRefused {
			break
		}
	}
	return errors.Join(failures...)
}
