package cli

import (
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/outrigger-io/outrigger/collector/cmd/outrigger/internal/apiclient"
	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

type reportCommand struct {
	remote
	Since  string `default:"7d" help:"The start of the period: 30d, 2026-03-01, or RFC 3339."`
	Until  string `default:"now" help:"Its end, which is not included."`
	Format string `default:"text" enum:"text,json,csv" help:"text, json or csv."`
}

func (c *reportCommand) Run(ctx context.Context) error {
	if c.JSON && c.Format == "csv" {
		return usagef("--json and --format=csv do not go together")
	}
	c.JSON = c.JSON || c.Format == "json"
	query, err := period(c.Since, c.Until)
	if err != nil {
		return err
	}
	client, err := c.connect()
	if err != nil {
		return err
	}
	report, err := apiclient.Get[wire.Report](ctx, client, "/report", query)
	if err != nil {
		return err
	}
	if c.Format == "csv" {
		return writeReportCSV(os.Stdout, report)
	}
	return c.show(report, func(w io.Writer) { writeReport(w, report) })
}

func writeReport(w io.Writer, report wire.Report) {
	fmt.Fprintf(w, "From %s to %s\n\n", clock(report.Since), clock(report.Until))
	t := newTable(w, "API", "OWNER", "CALLS", "API FAILURES", "FAST FAILS", "AVAILABLE", "SUCCEEDED", "DOWN", "SLO", "PERIOD'S BUDGET LEFT", "P50", "P95", "P99", "OPEN", "LIMIT")
	for _, r := range report.Items {
		target, left, limit := "", "", percent(r.MaxOpenPercent)
		if r.Target != nil && r.BudgetLeft != nil {
			target, left = fmt.Sprintf("%g%%", *r.Target), percent(*r.BudgetLeft)
		}
		if r.Breach {
			limit += " (breached)"
		}
		t.row(r.API, r.Owner, r.Calls, r.APIFailures, r.FastFails, wire.Nines(r.Availability), wire.Nines(r.Success), lasted(r.DownSeconds), target, left,
			millis(r.P50MS), millis(r.P95MS), millis(r.P99MS), openTime(r.OpenPercent, r.ForcedPercent), limit)
	}
	t.flush()
}

func writeReportCSV(w io.Writer, report wire.Report) error {
	number := func(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }
	optional := func(f *float64) string {
		if f == nil {
			return ""
		}
		return number(*f)
	}
	rows := [][]string{{
		"since", "until", "api", "title", "owner", "calls", "errors", "api_failures", "fast_fails", "retries",
		"availability_percent", "p50_ms", "p95_ms", "p99_ms", "open_percent", "max_open_percent", "breach",
		"success_percent", "down_seconds", "observed_seconds", "slo_percent", "budget_left_percent",
	}}
	for _, r := range report.Items {
		rows = append(rows, []string{
			report.Since.UTC().Format(time.RFC3339), report.Until.UTC().Format(time.RFC3339),
			spreadsheetText(r.API), spreadsheetText(r.Title), spreadsheetText(r.Owner),
			fmt.Sprint(r.Calls), fmt.Sprint(r.Errors), fmt.Sprint(r.APIFailures), fmt.Sprint(r.FastFails), fmt.Sprint(r.Retries),
			optional(r.Availability), number(r.P50MS), number(r.P95MS), number(r.P99MS),
			number(r.OpenPercent), number(r.MaxOpenPercent), fmt.Sprint(r.Breach),
			optional(r.Success), number(r.DownSeconds), number(r.ObservedSeconds), optional(r.Target), optional(r.BudgetLeft),
		})
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// spreadsheetText keeps a spreadsheet from running the text as a formula.
func spreadsheetText(text string) string {
	text = plain(text)
	if strings.IndexAny(strings.TrimSpace(text), "=+-@") == 0 {
		return "'" + text
	}
	return text
}
