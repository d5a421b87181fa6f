package archive

import (
	"context"
	_ "embed"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

//go:embed sql/top_endpoints.sql
var topEndpointsSQL string

const (
	countColumns = `toInt64(sum(calls)), toInt64(sum(calls) - sum(delivered)), toInt64(sum(api_failures)),
		toInt64(sum(fast_fails) + sum(forced_fails)), toInt64(sum(retries))`
	trafficColumns = countColumns + `, quantilesBFloat16Merge(0.5, 0.95, 0.99)(latency)`
	// trafficPeriod picks, from rollups, every minute that a period touches.
	trafficPeriod = `minute >= toStartOfMinute(fromUnixTimestamp64Milli({from:Int64})) AND minute < fromUnixTimestamp64Milli({to:Int64})`
)

// trafficIn selects the same minutes, in the longest rows that do not straddle a step.
func trafficIn(step time.Duration) string {
	return "(" + store.Traffic{
		From: "intDiv({from:Int64}, 60000) * 60", To: "intDiv({to:Int64} + 999, 1000)", Hours: step%time.Hour == 0, Days: step%(24*time.Hour) == 0,
	}.SQL() + ")"
}

// Traffic returns every API that had any in the period, busiest first.
func (a *Archive) Traffic(ctx context.Context, from, to time.Time) ([]model.APITraffic, error) {
	query := `SELECT api, argMax(owner, start), min(unlisted), ` + trafficColumns + ` FROM ` + trafficIn(0) + ` GROUP BY api ORDER BY sum(calls) DESC, api`
	rows, err := a.db.Query(ctx, query, millisecondPeriod(from, to)...)
	all, err := store.Collect(rows, err, func(row driver.Rows, t *model.APITraffic) error {
		return scanTraffic(row, &t.Traffic, &t.API, &t.Owner, &t.Unlisted)
	})
	if err != nil {
		return nil, fmt.Errorf("read traffic: %w", err)
	}
	return all, nil
}

// TrafficSteps returns the steps in which one API had traffic. Steps are whole minutes, counted from the Unix epoch.
func (a *Archive) TrafficSteps(ctx context.Context, api string, from, to time.Time, step time.Duration) ([]model.APIPoint, error) {
	return a.steps(ctx, trafficColumns, "api = {api:String}", api, from, to, step)
}

// CountSteps is TrafficSteps for every listed API. It leaves out the latencies, which are most of the cost.
func (a *Archive) CountSteps(ctx context.Context, from, to time.Time, step time.Duration) ([]model.APIPoint, error) {
	return a.steps(ctx, countColumns+", emptyArrayFloat64()", "NOT unlisted", "", from, to, step)
}

func (a *Archive) steps(ctx context.Context, columns, condition, api string, from, to time.Time, step time.Duration) ([]model.APIPoint, error) {
	query := `SELECT api, toDateTime(intDiv(toUInt32(start), {step:UInt32}) * {step:UInt32}, 'UTC') AS point, ` + columns + `
		FROM ` + trafficIn(step) + ` WHERE ` + condition + ` GROUP BY api, point`
	rows, err := a.db.Query(ctx, query,
		millisecondPeriod(from, to, clickhouse.Named("api", api), clickhouse.Named("step", int64(step.Seconds())))...)
	points, err := store.Collect(rows, err, func(row driver.Rows, p *model.APIPoint) error { return scanTraffic(row, &p.Traffic, &p.API, &p.Time) })
	if err != nil {
		return nil, fmt.Errorf("read traffic over time: %w", err)
	}
	return points, nil
}

// HasTraffic reports whether any call was ever counted under this name.
func (a *Archive) HasTraffic(ctx context.Context, api string) (bool, error) {
	var n uint64
	const query = "SELECT count() FROM (SELECT 1 FROM rollups WHERE api = {api:String} LIMIT 1)"
	err := a.db.QueryRow(ctx, query, clickhouse.Named("api", api)).Scan(&n)
	return n > 0, err
}

// Limit: the newest calls over which an API's endpoints are ranked.
const endpointSample = 10_000

// TopEndpoints returns the most called endpoints of each of these APIs, most called first. It counts unlisted calls, and those in the scope.
func (a *Archive) TopEndpoints(ctx context.Context, scope *model.Scope, apis []string, from, to time.Time, each int) ([]model.APIEndpoint, error) {
	if len(apis) == 0 {
		return nil, nil
	}
	scoped := store.Scoped{Scope: scope}
	query := strings.NewReplacer("$endpoint", store.Endpoint, "$scoped", scoped.HasRecord()).Replace(topEndpointsSQL)
	args := append(scoped.Args(), clickhouse.Named("apis", strings.Join(apis, " ")), clickhouse.Named("sample", endpointSample), clickhouse.Named("each", each))
	rows, err := a.db.Query(ctx, query, millisecondPeriod(from, to, args...)...)
	endpoints, err := store.Collect(rows, err, func(row driver.Rows, e *model.APIEndpoint) error {
		return row.Scan(&e.API, &e.Method, &e.Path, &e.Calls, &e.SampleURL)
	})
	if err != nil {
		return nil, fmt.Errorf("rank endpoints: %w", err)
	}
	return endpoints, nil
}

func millisecondPeriod(from, to time.Time, more ...any) []any {
	return append(more, clickhouse.Named("from", from.UnixMilli()), clickhouse.Named("to", store.CeilMilli(to)))
}

// scanTraffic reads a row that ends with trafficColumns.
func scanTraffic(row driver.Rows, t *model.Traffic, first ...any) error {
	var latency []float64
	if err := row.Scan(append(first, &t.Calls, &t.Errors, &t.APIFailures, &t.FastFails, &t.Retries, &latency)...); err != nil {
		return err
	}
	if t.Calls > 0 {
		t.ErrorRate = float64(t.Errors) / float64(t.Calls)
	}
	if len(latency) == 3 && !math.IsNaN(latency[0]) { // NaN: no call was sent
		t.P50MS, t.P95MS, t.P99MS = latency[0], latency[1], latency[2]
	}
	return nil
}
