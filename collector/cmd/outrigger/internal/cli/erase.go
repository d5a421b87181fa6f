package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/cmd/outrigger/internal/apiclient"
	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/loop"
)

const erasuresPath = "/erasures"

type eraseCommand struct {
	remote
	Value     string     `arg:"" optional:"" help:"The e-mail address or id. With -, it is read from standard input, and stays out of the shell's history."`
	Note      string     `short:"m" placeholder:"TEXT" help:"Why; kept in the audit log, without the value."`
	DryRun    bool       `help:"Count where it is, and remove nothing."`
	AllowMany bool       `help:"Go ahead although most calls hold the value."`
	Yes       bool       `short:"y" help:"Do not ask before starting."`
	NoWait    bool       `help:"Return once it has started."`
	Watch     *uuid.UUID `placeholder:"ID" help:"Follow an erasure that has already started."`
}

func (c *eraseCommand) Run(ctx context.Context) error {
	if (c.Value == "") == (c.Watch == nil) {
		return usagef("give a value to erase, or --watch ID")
	}
	client, err := c.connect()
	if err != nil {
		return err
	}
	var erasure wire.Erasure
	if c.Watch != nil {
		erasure, err = apiclient.Get[wire.Erasure](ctx, client, erasuresPath+"/"+c.Watch.String(), nil)
	} else {
		erasure, err = c.start(ctx, client)
	}
	if err == nil && !c.NoWait {
		erasure, err = followErasure(ctx, client, erasure)
	}
	if problem, ok := errors.AsType[*wire.Problem](err); ok {
		problem.Detail = strings.Replace(problem.Detail, "Set allow_", "Give --allow-", 1)
	}
	if err != nil {
		return err
	}
	return c.show(erasure, func(w io.Writer) { writeErasure(w, erasure) })
}

// start shows a dry run and asks, unless it is told not to.
func (c *eraseCommand) start(ctx context.Context, client *apiclient.Client) (erasure wire.Erasure, err error) {
	request := wire.ErasureRequest{Value: c.Value, Note: c.Note, AllowMany: c.AllowMany, DryRun: c.DryRun || !c.Yes}
	if c.Value == "-" {
		if request.Value, err = bufio.NewReader(os.Stdin).ReadString('\n'); err != nil && !errors.Is(err, io.EOF) {
			return erasure, err
		}
	}
	if erasure, err = apiclient.Post[wire.Erasure](ctx, client, erasuresPath, request); err != nil || c.DryRun || c.Yes {
		return erasure, err
	}
	if erasure, err = followErasure(ctx, client, erasure); err != nil {
		return erasure, err
	}
	writeErasure(os.Stderr, erasure)
	if err := confirm(ctx, "Erase them for good?"); err != nil {
		return erasure, err
	}
	request.DryRun = false
	return apiclient.Post[wire.Erasure](ctx, client, erasuresPath, request)
}

// followErasure waits out a collector's restart, as the erasure itself does.
func followErasure(ctx context.Context, client *apiclient.Client, e wire.Erasure) (wire.Erasure, error) {
	if e.Running() {
		fmt.Fprintf(os.Stderr, "It goes on if you press Ctrl-C; to follow it again: outrigger erase --watch %s\n", e.ID)
	}
	for said := ""; e.Running(); {
		if now := erasureProgress(e); now != said {
			said = now
			fmt.Fprintln(os.Stderr, now)
		}
		if !loop.Sleep(ctx, pollInterval) {
			return e, ctx.Err()
		}
		switch latest, err := apiclient.Get[wire.Erasure](ctx, client, erasuresPath+"/"+e.ID.String(), nil); {
		case err == nil:
			e = latest
		case exitCode(err) != exitUnavailable:
			return e, err
		}
	}
	if e.State == wire.ErasureRefused {
		return e, wire.NewProblem(http.StatusConflict, wire.CodeTooCommon, "%s", e.Detail)
	}
	return e, nil
}

func erasureProgress(e wire.Erasure) string {
	switch {
	case e.Detail != "":
		return plain(e.Detail)
	case e.State == wire.ErasureSearching:
		return fmt.Sprintf("Searching: %d%%.", 100*e.Searched/max(e.Total, 1))
	case e.State == wire.ErasureRemoving:
		return "Cancelling and emptying the calls."
	}
	return "Waiting for ClickHouse to delete the files that it has replaced."
}

func writeErasure(w io.Writer, e wire.Erasure) {
	if e.Running() {
		fmt.Fprintln(w, e.ID)
		return
	}
	verb, fate := "Erased", "were"
	if e.DryRun {
		verb, fate = "Would erase", "would be"
	}
	fmt.Fprintf(w, "%s %d of %d calls, and %d notes, filters or labels.\n", verb, e.Matched, e.Searched, e.Texts)
	if e.Owed+e.Undelivered > 0 {
		fmt.Fprintf(w, "%d waiting for a retry and %d undelivered %s cancelled.\n", e.Owed, e.Undelivered, fate)
	}
	if e.Unreadable > 0 {
		fmt.Fprintf(w, "%d calls have a sealed copy that could not be searched. If a key has left the key ring, put it back and erase again.\n", e.Unreadable)
	}
	if e.DryRun {
		writeSample(w, e.Sample)
	}
	if e.Joined > 0 {
		fmt.Fprintf(w, "%d other calls hold it within a longer name, and %s left. If that is the same person's, erase it as a value of its own.\n", e.Joined, fate)
		writeSample(w, e.JoinedSample)
	}
}

func writeSample(w io.Writer, ids []uuid.UUID) {
	if len(ids) > 0 {
		fmt.Fprintln(w, "Among them:")
	}
	for _, id := range ids {
		fmt.Fprintln(w, " ", id)
	}
}
