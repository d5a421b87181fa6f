package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/schollz/progressbar/v3"

	"github.com/outrigger-io/outrigger/collector/cmd/outrigger/internal/apiclient"
	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/loop"
)

// watchBulk waits out a collector's restart, as the bulk action itself does.
func (c *bulkFlags) watchBulk(ctx context.Context, client *apiclient.Client, path string) error {
	bulk, err := apiclient.Get[wire.Bulk](ctx, client, path, nil)
	if err != nil {
		return err
	}
	screen := io.Discard
	if isTerminal(os.Stderr) {
		screen = os.Stderr
	}
	bar := progressbar.NewOptions64(max(bulk.Matched, 1), progressbar.OptionSetWriter(screen),
		progressbar.OptionShowCount(), progressbar.OptionClearOnFinish(), progressbar.OptionSetRenderBlankState(true))
	for bulk.State == wire.BulkRunning || bulk.State == wire.BulkStopped && bulk.Waiting() > 0 {
		_ = bar.Set64(bulk.Finished())
		if !loop.Sleep(ctx, pollInterval) {
			return ctx.Err()
		}
		switch latest, err := apiclient.Get[wire.Bulk](ctx, client, path, nil); {
		case err == nil:
			bulk = latest
			bar.Describe("")
		case exitCode(err) == exitUnavailable:
			bar.Describe("waiting for the collector")
		default:
			return err
		}
	}
	_ = bar.Finish()
	if err := c.show(bulk, func(w io.Writer) { writeBulk(w, bulk) }); err != nil {
		return err
	}
	switch stopped := bulk.State == wire.BulkStopped; {
	case bulk.Cancels() && (stopped || bulk.Delivered > 0):
		return errors.New("not every call was cancelled")
	case stopped || bulk.Failed > 0:
		return errors.New("not every call was delivered")
	}
	return nil
}

func (c *bulkFlags) stopBulk(ctx context.Context, client *apiclient.Client, path string) error {
	bulk, err := apiclient.Send[wire.Bulk](ctx, client, http.MethodDelete, path+"?"+url.Values{"note": {c.Note}}.Encode(), nil)
	if err != nil {
		return err
	}
	return c.show(bulk, func(w io.Writer) { writeBulk(w, bulk) })
}

func confirm(ctx context.Context, question string) error {
	if !isTerminal(os.Stdin) {
		return usagef("there is no terminal to ask on: add --yes to go ahead")
	}
	fmt.Fprint(os.Stderr, question, " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		var answer string
		_, _ = fmt.Scanln(&answer)
		answers <- strings.ToLower(answer)
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return errors.New("nothing was done")
		}
		return nil
	}
}
