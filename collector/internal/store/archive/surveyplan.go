package archive

import (
	"cmp"
	"context"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

const (
	granule      = 4096 // the fewest records that reading a minute costs
	leastOfQueue = 100
)

// surveyPlan is which records to read, worked out from the per-minute counts.
type surveyPlan struct {
	model.SurveyRequest
	calls   map[model.Queue]int64 // in the whole period
	minutes []int64               // as Unix times; nil is all
	// Of each thinned queue, one call in its stride is read. The first is no queue, since ClickHouse needs one.
	thinned []model.Queue
	strides []int64
}

type queueCount struct {
	model.Queue
	calls, lastMinute int64
}

func (a *Archive) planSurvey(ctx context.Context, r model.SurveyRequest, budget surveyBudget) (*surveyPlan, error) {
	plan := &surveyPlan{SurveyRequest: r, calls: map[model.Queue]int64{}, thinned: []model.Queue{{}}, strides: []int64{1}}
	queues, err := a.countQueues(ctx, plan)
	if err != nil {
		return nil, err
	}
	for _, q := range queues {
		plan.calls[q.Queue] = q.calls
	}
	costs, err := a.countMinutes(ctx, plan)
	if err != nil {
		return nil, err
	}
	if plan.minutes = chooseMinutes(costs, queues, budget.scan); plan.minutes != nil {
		if queues, err = a.countQueues(ctx, plan); err != nil {
			return nil, err
		}
	}
	room := budget.look
	for i, q := range queues { // the quietest first, so that the room that they leave goes to the busier
		share := max(room/int64(len(queues)-i), leastOfQueue)
		if room -= min(q.calls, share); q.calls > share {
			plan.thinned, plan.strides = append(plan.thinned, q.Queue), append(plan.strides, (q.calls+share-1)/share)
		}
	}
	return plan, nil
}

// countQueues lists the quietest first.
func (a *Archive) countQueues(ctx context.Context, plan *surveyPlan) ([]queueCount, error) {
	rows, err := a.db.Query(ctx, `SELECT api, workload, toInt64(sum(calls)) AS n, toInt64(max(minute)) FROM rollups FINAL
		WHERE calls > 0 AND `+trafficPeriod+` AND `+plan.among("minute")+` GROUP BY api, workload ORDER BY n, api, workload`, plan.args()...)
	return store.Collect(rows, err, func(row driver.Rows, q *queueCount) error {
		return row.Scan(&q.API, &q.Workload, &q.calls, &q.lastMinute)
	})
}

// countMinutes gives the records of each minute, whatever their API: they are stored together.
func (a *Archive) countMinutes(ctx context.Context, plan *surveyPlan) (map[int64]int64, error) {
	rows, err := a.db.Query(ctx, `SELECT toInt64(minute), toInt64(sum(attempts)) FROM rollups FINAL WHERE `+trafficPeriod+` GROUP BY minute`, plan.args()...)
	pairs, err := store.Collect(rows, err, func(row driver.Rows, pair *[2]int64) error { return row.Scan(&pair[0], &pair[1]) })
	costs := make(map[int64]int64, len(pairs))
	for _, pair := range pairs {
		costs[pair[0]] = pair[1]
	}
	return costs, err
}

// chooseMinutes returns nil if all fit. Otherwise it takes each queue's latest minute, and then others from all over the period.
func chooseMinutes(costs map[int64]int64, queues []queueCount, budget int64) (chosen []int64) {
	var total int64
	for _, cost := range costs {
		total += cost
	}
	if total <= budget {
		return nil
	}
	var wanted []int64
	for _, q := range slices.Backward(queues) {
		wanted = append(wanted, q.lastMinute)
	}
	// In the order of their numbers' reversed bits, any first few minutes are evenly spread.
	wanted = append(wanted, slices.SortedFunc(maps.Keys(costs), func(a, b int64) int {
		return cmp.Compare(bits.Reverse64(uint64(a/60)), bits.Reverse64(uint64(b/60)))
	})...)
	taken := map[int64]bool{}
	for _, minute := range wanted {
		if cost := costs[minute] + granule; !taken[minute] && (cost <= budget || chosen == nil) {
			chosen, taken[minute], budget = append(chosen, minute), true, budget-cost
		}
	}
	return chosen
}

// among is the condition that picks the plan's rows, given their column of time.
func (p *surveyPlan) among(column string) string {
	condition := "true"
	if p.APIs != nil {
		condition += " AND api IN splitByChar(' ', {apis:String})"
	}
	if p.minutes != nil {
		condition += " AND toUInt32(toStartOfMinute(" + column + ")) IN {minutes:Array(UInt32)}"
	}
	return condition
}

func (p *surveyPlan) args(more ...any) []any {
	return millisecondPeriod(p.From, p.To, append(more, clickhouse.Named("apis", strings.Join(p.APIs, " ")), clickhouse.Named("minutes", numbers(p.minutes)))...)
}
