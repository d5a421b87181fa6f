package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/outrigger-io/outrigger/collector/cmd/outrigger/internal/apiclient"
	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// againstFlag is a switch that may be followed by a collector's URL.
type againstFlag struct {
	on  bool
	url string
}

func (*againstFlag) IsBool() bool { return true }

func (f *againstFlag) Decode(ctx *kong.DecodeContext) error {
	f.on = true
	if next := ctx.Scan.Peek(); next.Type == kong.FlagValueToken || next.IsValue() && strings.Contains(next.String(), "://") {
		f.url = ctx.Scan.Pop().String()
	}
	return nil
}

// lossError is the verdict that CI goes by.
type lossError struct{}

func (lossError) Error() string { return "this change loses protection, waiting calls or history" }
func (lossError) ExitCode() int { return exitLoss }

// readCandidate reads a policy, and notes what a collector needs to read the same.
func readCandidate(path string, team bool) (*policy.Policy, wire.PolicyCheck, error) {
	request := wire.PolicyCheck{Variables: map[string]string{}}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, request, fmt.Errorf("read the policy: %w", err)
	}
	request.Policy = string(text)
	draft := policy.Draft{Name: path, Text: request.Policy, Team: team, LookupEnv: func(name string) (string, bool) {
		value, set := os.LookupEnv(name)
		if set {
			request.Variables[name] = value
		}
		return value, set
	}}
	p, err := draft.Policy()
	request.Included = draft.Included
	return p, request, err
}

func (c *checkCommand) compare(ctx context.Context, request wire.PolicyCheck) error {
	query, err := period(c.Since, "now")
	if err != nil {
		return err
	}
	request.Since, c.URL = query.Get("since"), cmp.Or(c.Against.url, c.URL)
	client, err := c.connect()
	if err != nil {
		return err
	}
	impact, err := apiclient.Post[wire.Impact](ctx, client, "/policy-checks", request)
	if err != nil {
		return err
	}
	if err := c.show(impact, func(w io.Writer) { writeImpact(w, impact) }); err != nil || !impact.Loss {
		return err
	}
	return lossError{}
}

func writeImpact(w io.Writer, impact wire.Impact) {
	if impact.Version == impact.CurrentVersion {
		fmt.Fprintln(w, "\nIt is the policy in force, so nothing would change.")
		return
	}
	fmt.Fprintf(w, "\nAgainst the policy in force (version %s):\n", plain(impact.CurrentVersion))
	about := map[bool]string{true: "about "}
	fmt.Fprintf(w, "\nTraffic, by %s since %s\n", number(impact.CallsRead, "call"), clock(impact.Since))
	writeChanges(w, impact.Traffic, about[impact.Sampled], "call")
	fmt.Fprintln(w, "\nWaiting calls")
	writeChanges(w, impact.Waiting, "", "waiting call")
	fmt.Fprintln(w, "\nHistory")
	nouns := map[string]string{"retention.calls": "call", "retention.rollups": "per-minute count", "retention.events": "event", "retention.audit": "audit record"}
	for _, h := range impact.History {
		fmt.Fprintf(w, "  %s  %s\n", mark(h.Deleted > 0), plain(fmt.Sprintf("%s goes from %s to %s, which deletes %s%s after a day's notice",
			h.Key, h.From, h.To, about[h.Estimated], number(h.Deleted, cmp.Or(nouns[h.Key], "row")))))
	}
	if len(impact.History) == 0 {
		fmt.Fprintln(w, "  None is deleted.")
	}
	for _, note := range impact.Notes {
		fmt.Fprintln(w, "\n"+plain(note))
	}
}

func writeChanges(w io.Writer, changes []wire.Effect, about, noun string) {
	for _, c := range changes {
		api := cmp.Or(c.From, "(unlisted)")
		if c.To != "" && c.To != c.From {
			api += " -> " + c.To
		}
		if c.Calls == 0 {
			fmt.Fprintf(w, "  %s  %s\n", mark(c.Loss), plain(api+": it had no traffic; its calls "+c.Message))
			continue
		}
		fmt.Fprintf(w, "  %s  %s\n", mark(c.Loss), plain(api+": "+about+number(c.Calls, noun)+" "+c.Message))
		fmt.Fprintf(w, "        %s\n", plain("from "+strings.Join(c.Workloads, ", ")+" to "+strings.Join(c.Origins, ", ")))
	}
	if len(changes) == 0 {
		fmt.Fprintln(w, "  No change.")
	}
}

func mark(loss bool) string {
	if loss {
		return "LOSS"
	}
	return "note"
}

func number(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
