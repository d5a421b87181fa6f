package cli

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/outrigger-io/outrigger/collector/cmd/outrigger/internal/apiclient"
	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

type undeliveredCommand struct {
	remote
	API   string `placeholder:"NAME" help:"Only those to this API."`
	Limit int    `short:"n" default:"20" help:"The most groups to list."`
}

func (c *undeliveredCommand) Run(ctx context.Context) error {
	if c.Limit < 1 {
		return usagef("--limit must be at least 1")
	}
	client, err := c.connect()
	if err != nil {
		return err
	}
	all := wire.Undelivered{List: wire.List[wire.UndeliveredGroup]{Items: []wire.UndeliveredGroup{}}}
	for more := true; more; more = all.Next != "" && len(all.Items) < c.Limit {
		query := url.Values{"api": {c.API}, "cursor": {all.Next}, "limit": {strconv.Itoa(min(c.Limit-len(all.Items), wire.MaxLimit))}}
		page, err := apiclient.Get[wire.Undelivered](ctx, client, "/undelivered", query)
		if err != nil {
			return err
		}
		all.Items, all.Next, all.Total = append(all.Items, page.Items...), page.Next, page.Total
	}
	return c.show(all, func(w io.Writer) {
		fmt.Fprintf(w, "Undelivered writes that nobody has dealt with: %d\n", all.Total)
		for _, group := range all.Items {
			writeGroup(w, group)
		}
		if all.Next != "" {
			fmt.Fprintln(os.Stderr, "There are more groups; raise --limit to see them.")
		}
	})
}

func writeGroup(w io.Writer, g wire.UndeliveredGroup) {
	fmt.Fprintf(w, "\n%d  %s\n", g.Count, plain(fmt.Sprintf("%s  %s  %d  %s %s", g.API, g.Reason, g.Status, g.Method, g.Endpoint)))
	if reply := g.Sample.ResponseBody; reply != nil && *reply != "" && g.Sample.ResponseBodyEncoding == "" {
		fmt.Fprintln(w, "  Reply:", plain(shorten(strings.Join(strings.Fields(*reply), " "), 200)))
	}
	verb := "retry"
	if g.Action == wire.RemedyDismiss {
		verb = "cancel"
	}
	fmt.Fprintf(w, "  %s\n  outrigger %s --api %s --reason %s --status %d --method %s --endpoint %s\n",
		plain(g.Why+" "+g.Advice), verb, quoted(g.API), quoted(string(g.Reason)), g.Status, quoted(g.Method), quoted(g.Endpoint))
	if g.FixesBody() {
		fmt.Fprintln(w, "  Add --jq PROGRAM to change their bodies first.")
	}
}

// quoted makes text one word of a shell's command.
func quoted(text string) string {
	if text != "" && strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789_-./:") == "" {
		return text
	}
	return "'" + strings.ReplaceAll(plain(text), "'", `'\''`) + "'"
}
