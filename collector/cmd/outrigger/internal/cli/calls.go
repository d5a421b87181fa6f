package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/cmd/outrigger/internal/apiclient"
	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

type callsCommand struct {
	remote
	callFilter
	ID     string `arg:"" optional:"" help:"Show this call, with its attempts. The end of its id will do."`
	Limit  int    `short:"n" default:"20" help:"The most calls to list."`
	Follow bool   `short:"f" help:"Keep printing calls as they are made or change state."`
	Bodies bool   `help:"Include the bodies in a JSON list. This is audited."`
}

func (c *callsCommand) Run(ctx context.Context) error {
	filter, err := c.parse()
	if err != nil {
		return err
	}
	query := filter.Values()
	switch {
	case c.Limit < 1:
		return usagef("--limit must be at least 1")
	case c.ID != "" && (c.Follow || len(query) > 0):
		return usagef("give a call's id, or filters and --follow, but not both")
	case c.Bodies && (!c.JSON || c.Follow):
		return usagef("--bodies needs --json, and does not go with --follow")
	case c.Bodies:
		query.Set("bodies", "true")
	}
	client, err := c.connect()
	if err != nil {
		return err
	}
	if c.Follow {
		return c.follow(ctx, client, query)
	}
	if c.ID != "" {
		id, err := completeID(ctx, client, c.ID)
		if err != nil {
			return err
		}
		detail, err := apiclient.Get[wire.CallDetail](ctx, client, callPath(id), nil)
		if err != nil {
			return err
		}
		return c.show(detail, func(w io.Writer) { writeCall(w, detail) })
	}

	list, err := apiclient.List[wire.Call](ctx, client, "/calls", query, c.Limit)
	if err != nil {
		return err
	}
	return c.show(list, func(w io.Writer) {
		if len(list.Items) == 0 {
			fmt.Fprintln(os.Stderr, "No calls match.")
			return
		}
		t := newTable(w, "TIME", "ID", "API", "STATE", "STATUS", "RETRIES", "REASON", "REQUEST")
		for _, call := range list.Items {
			t.row(clock(call.CreatedAt), call.ID, call.API, call.State, httpStatus(call.Status), call.RetryCount, call.Reason, requestLine(call)+matchNote(call.Match))
		}
		t.flush()
		if list.Next != "" {
			fmt.Fprintln(os.Stderr, "There are more; raise --limit to see them.")
		}
	})
}

// completeID takes a call's id whole, or by one of its ends.
func completeID(ctx context.Context, client *apiclient.Client, typed string) (uuid.UUID, error) {
	typed = strings.TrimSpace(typed)
	if id, err := uuid.Parse(typed); err == nil {
		return id, nil
	}
	digits, _ := model.ShortID(typed)
	if digits == "" {
		return uuid.Nil, usagef("%.60q is not a call's id, or 8 or more digits from one end of it", typed)
	}
	found, err := apiclient.List[wire.Call](ctx, client, "/calls", url.Values{"q": {"…" + digits}}, 2)
	switch {
	case err != nil:
		return uuid.Nil, err
	case len(found.Items) == 0:
		return uuid.Nil, wire.NewProblem(http.StatusNotFound, wire.CodeNotFound, "No call's id starts or ends with %s.", digits)
	case len(found.Items) > 1:
		return uuid.Nil, usagef("more than one call's id starts or ends with %s; give more of it", digits)
	}
	return found.Items[0].ID, nil
}

func matchNote(m *wire.Match) string {
	if m == nil {
		return ""
	}
	return fmt.Sprintf("  [%s: %s]", m.In, strings.Join(strings.Fields(m.Before+"«"+m.Text+"»"+m.After), " "))
}

func callPath(id uuid.UUID) string { return "/calls/" + id.String() }

func requestLine(call wire.Call) string { return shorten(call.Method+" "+call.URL, 100) }

func writeCall(w io.Writer, d wire.CallDetail) {
	t := newTable(w)
	t.row("Call", d.ID)
	t.row("Request", d.Method+" "+d.URL)
	t.row("API", d.API)
	t.row("Owner", d.Owner)
	if d.Partition != "" {
		t.row("Partition", d.Partition)
	}
	t.row("Workload", d.Workload)
	t.row("Endpoint", d.Endpoint)
	if len(d.Labels) > 0 {
		t.row("Labels", pairsText(d.Labels))
	}
	if len(d.Fields) > 0 {
		t.row("Fields", pairsText(d.Fields))
	}
	t.row("Trace", d.TraceID)
	if d.ParentID != nil {
		t.row("Copy of", d.ParentID.String())
	}
	if d.ChildID != nil {
		t.row("Replaced by", d.ChildID.String())
	}
	if d.DuplicateOf != nil {
		t.row("Twin of", d.DuplicateOf.String())
	}
	t.row("State", d.State)
	t.row("Why", d.Explanation.Why)
	if d.Behind != nil {
		t.row("Behind", d.Behind.ID.String())
	}
	t.row("Next", d.Explanation.Next)
	if d.NextRetryAt != nil {
		t.row("Next retry", clock(*d.NextRetryAt))
	}
	t.flush()

	fmt.Fprintln(w)
	t = newTable(w, "ATTEMPT", "TIME", "KIND", "STATUS", "OUTCOME", "CAUSE", "TOOK", "ERROR")
	for _, a := range d.Attempts {
		t.row(a.Number, clock(a.StartedAt), a.Kind, httpStatus(a.Status), a.Outcome, a.Cause, millis(a.DurationMS), a.Error)
	}
	t.flush()
	if len(d.Audit) > 0 {
		fmt.Fprintln(w)
		writeAudit(w, d.Audit)
	}
	writeBody(w, "Request body", d.RequestBody, d.RequestBodyEncoding)
	writeBody(w, "Response body", d.ResponseBody, d.ResponseBodyEncoding)
}

func writeBody(w io.Writer, title string, body *string, encoding string) {
	if body == nil || *body == "" {
		return
	}
	if encoding != "" {
		title += " (" + plain(encoding) + ")"
	}
	fmt.Fprintf(w, "\n%s:\n%s\n", title, plainLines(*body))
}
