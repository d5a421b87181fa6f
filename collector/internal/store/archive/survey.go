package archive

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

//go:embed sql/survey.sql
var surveySQL string

// surveyBudget bounds the records that a survey passes over, those that it looks at, and the routes that it returns.
type surveyBudget struct{ scan, look, routes int64 }

var (
	fullSurvey  = surveyBudget{scan: 10_000_000, look: 200_000, routes: 50_000}
	quickSurvey = surveyBudget{scan: 500_000, look: 20_000, routes: 5_000}
)

// Survey sums up where a period's calls went. Past its budget it reads a sample, in which a quiet queue has as much room as a busy one.
func (a *Archive) Survey(ctx context.Context, r model.SurveyRequest) (model.Survey, error) {
	budget := fullSurvey
	if r.Quick {
		budget = quickSurvey
	}
	survey, err := a.survey(ctx, r, budget)
	if err != nil {
		return survey, fmt.Errorf("survey the traffic: %w", err)
	}
	return survey, nil
}

func (a *Archive) survey(ctx context.Context, r model.SurveyRequest, budget surveyBudget) (survey model.Survey, _ error) {
	plan, err := a.planSurvey(ctx, r, budget)
	if err != nil {
		return survey, err
	}
	endpoint, some, most := "''", 0, 3*budget.look
	if r.Detailed {
		endpoint, some = store.Endpoint, 100
	}
	query := strings.NewReplacer("$endpoint", endpoint, "$among", plan.among("created_at"), "$scan", strconv.FormatInt(2*budget.scan, 10)).Replace(surveySQL)
	rows, err := a.db.Query(ctx, query, plan.args(store.Queues(plan.thinned), clickhouse.Named("strides", numbers(plan.strides)),
		clickhouse.Named("depth", r.Depth), clickhouse.Named("some", some), clickhouse.Named("most", most), clickhouse.Named("routes", budget.routes))...)
	read := map[model.Queue]int64{}
	survey.Routes, err = store.Collect(rows, err, func(row driver.Rows, route *model.Route) error {
		var micros, ofQueue int64
		err := row.Scan(&route.API, &route.Workload, &route.Owner, &route.Method, &route.URL, &route.Endpoint, &route.Calls, &route.Answered, &micros, &route.Some, &ofQueue)
		route.Slowest, read[route.Queue] = time.Duration(micros)*time.Microsecond, ofQueue
		return err
	})
	for _, n := range read {
		survey.Read += n
	}
	survey.Sampled = plan.minutes != nil || len(plan.thinned) > 1 || survey.Read >= most || int64(len(survey.Routes)) == budget.routes
	if !survey.Sampled {
		return survey, err
	}
	for i := range survey.Routes {
		route := &survey.Routes[i]
		route.Calls = max(route.Calls, route.Calls*plan.calls[route.Queue]/read[route.Queue])
	}
	for queue, calls := range plan.calls {
		if calls > 0 && read[queue] == 0 {
			survey.Unread = append(survey.Unread, queue.API)
		}
	}
	slices.Sort(survey.Unread)
	survey.Unread = slices.Compact(survey.Unread)
	return survey, err
}

// Payloads returns the start of what was recorded of these calls. It stops early rather than read over a gigabyte for them.
func (a *Archive) Payloads(ctx context.Context, ids []uuid.UUID) ([]model.Payload, error) {
	const query = `SELECT id, method, left(url, 2048), left(request_headers, 4096), left(response_headers, 4096), left(request_body, 8192), left(response_body, 8192)
		FROM records PREWHERE attempt = 0 AND ` + store.AmongIDs + ` LIMIT 1 BY id
		SETTINGS max_bytes_to_read = 1000000000, read_overflow_mode = 'break', max_threads = 2`
	payloads, err := store.QueryByIDs(ctx, a.db, query, ids, func(row driver.Rows, p *model.Payload) error {
		return row.Scan(&p.ID, &p.Method, &p.URL, &p.RequestHeaders, &p.ResponseHeaders, &p.RequestBody, &p.ResponseBody)
	})
	if err != nil {
		return nil, fmt.Errorf("read payloads: %w", err)
	}
	return payloads, nil
}

// numbers is an array as a query's parameter.
func numbers(values []int64) string { return strings.ReplaceAll(fmt.Sprint(values), " ", ",") }
