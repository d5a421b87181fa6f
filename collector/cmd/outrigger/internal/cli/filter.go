package cli

import (
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

// callFilter is the flags that select calls, for `calls` and for a bulk `retry` or `cancel`.
type callFilter struct {
	API       string   `group:"Filter" placeholder:"NAME" help:"Calls to this API."`
	Partition *string  `group:"Filter" placeholder:"NAME" help:"Of this partition."`
	State     []string `group:"Filter" help:"In any of these states: success, retrying, failed, maxed_out, skipped, cancelled."`
	Owner     string   `group:"Filter" placeholder:"NAME" help:"To the APIs of this owner."`
	Workload  string   `group:"Filter" placeholder:"NAME" help:"Made by this workload."`
	Method    string   `group:"Filter" placeholder:"METHOD" help:"With this method."`
	Status    string   `group:"Filter" placeholder:"CODE" help:"With this status (503), class (5xx), or 0 for no answer."`
	Reason    string   `group:"Filter" placeholder:"CODE" help:"With this reason code."`
	Endpoint  string   `group:"Filter" placeholder:"NAME" help:"To this endpoint, as outrigger usage shows it."`
	Label     []string `group:"Filter" sep:"none" placeholder:"NAME=VALUE" help:"With all of these labels."`
	Bulk      string   `group:"Filter" placeholder:"ID" help:"In this bulk retry, bulk cancel or preview."`
	Since     string   `group:"Filter" placeholder:"TIME" help:"Made at or after: 2h, 7d, 2026-03-01, or RFC 3339."`
	Until     string   `group:"Filter" placeholder:"TIME" help:"Made before."`
	Search    string   `group:"Filter" short:"q" placeholder:"TEXT" help:"With this call id, trace id, or text in the URL or bodies."`
	Exact     bool     `group:"Filter" help:"The text must not be part of a longer word or id: order-10 does not find order-103."`
}

// parse reads times here, so that a date means midnight where the user is.
func (f callFilter) parse() (wire.CallFilter, error) {
	var partition string
	if f.Partition != nil {
		if partition = *f.Partition; strings.TrimSpace(partition) == "" {
			return wire.CallFilter{}, wire.ErrBlankPartition
		}
	}
	return wire.ParseCallFilter(url.Values{
		"api": {f.API}, "partition": {partition}, "state": f.State, "owner": {f.Owner}, "workload": {f.Workload}, "method": {f.Method},
		"endpoint": {f.Endpoint}, "bulk": {f.Bulk}, "label": f.Label,
		"status": {f.Status}, "reason": {f.Reason}, "since": {f.Since}, "until": {f.Until}, "q": {f.Search}, "exact": {strconv.FormatBool(f.Exact)},
	}, time.Now())
}

// period is the query parameters for the flags --since and --until.
func period(sinceText, untilText string) (url.Values, error) {
	since, until, err := wire.ParsePeriod(sinceText, untilText, time.Now())
	return wire.CallFilter{Since: since, Until: until}.Values(), err
}
