package archive

import (
	"context"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

// texts are a query's parameters. They travel in hex, so that no byte of a user's is read as an escape.
type texts []any

// add returns the SQL that stands for the text.
func (t *texts) add(text string) string {
	name := fmt.Sprintf("text%d", len(*t))
	*t = append(*t, clickhouse.Named(name, hex.EncodeToString([]byte(text))))
	return "unhex({" + name + ":String})"
}

// wholeDaysAndHours has each hour of a period once, in a day's row where that fits.
var wholeDaysAndHours = func() string {
	days := "period >= toDateTime(intDiv({since:UInt32} + 86399, 86400) * 86400) AND period < least(toDateTime(intDiv({until:UInt32}, 86400) * 86400), " + store.UnsummedDay + ")"
	return store.UsageByDay.Series() + " WHERE " + days + " UNION ALL " + store.UsageByHour.Series() + " WHERE NOT (" + days + ")"
}()

// Usage adds up the rollup in groups, those with the most attempts first.
func (a *Archive) Usage(ctx context.Context, q model.UsageQuery) ([]model.UsageGroup, error) {
	scoped := store.Scoped{Scope: q.Scope}
	args := texts(scoped.Args())
	column := func(d model.Dimension) string {
		if d.Kind == model.ByLabel || d.Kind == model.ByField {
			return string(d.Kind) + "s[" + args.add(d.Name) + "]"
		}
		return string(d.Kind)
	}
	values, groups := make([]string, len(q.By)), make([]string, len(q.By))
	for i, d := range q.By {
		groups[i] = column(d)
		values[i] = "toString(" + groups[i] + ")"
	}
	where := "period >= toDateTime({since:UInt32}) AND period < toDateTime({until:UInt32}) AND " + scoped.HasRecord()
	for name, value := range map[string]string{"api": q.API, "owner": q.Owner, "workload": q.Workload, "method": q.Method, "endpoint": q.Endpoint} {
		if value != "" {
			where += " AND " + name + " = " + args.add(value)
		}
	}
	for name, value := range q.Labels {
		where += " AND " + column(model.Dimension{Kind: model.ByLabel, Name: name}) + " = " + args.add(value)
	}
	series := wholeDaysAndHours
	if q.ByMinute {
		series = store.UsageByMinute.Series()
	}
	query := `SELECT CAST([` + strings.Join(values, ", ") + `], 'Array(String)') AS shared, sum(calls) AS made, sum(succeeded), sum(api_failures), sum(retries) AS retried,
			sum(timed), sum(duration_us), sum(first_byte_us), sumMap(CAST(totals, 'Map(String, Float64)'))
		FROM (` + series + `) WHERE ` + where + ` GROUP BY ` + strings.Join(groups, ", ") + ` ORDER BY made + retried DESC, shared LIMIT {limit:UInt32}`
	rows, err := a.db.Query(ctx, query, append(args,
		clickhouse.Named("since", max(q.Since.Unix(), 0)), clickhouse.Named("until", max(q.Until.Unix(), 0)), clickhouse.Named("limit", q.Limit))...)
	found, err := store.Collect(rows, err, func(row driver.Rows, g *model.UsageGroup) error {
		return row.Scan(&g.Values, &g.Calls, &g.Succeeded, &g.APIFailures, &g.Retries, &g.Timed, &g.DurationUS, &g.FirstByteUS, &g.Totals)
	})
	if err != nil {
		return nil, fmt.Errorf("add up usage: %w", err)
	}
	return found, nil
}

// labelConditions is SQL that a record meets if it has these labels, and lacks those whose value is empty.
func labelConditions(labels map[string]string, args *texts) (sql string) {
	for name, value := range labels {
		if value == "" {
			sql += " AND position(concat(char(10), label_lines), " + args.add("\n"+name+"=") + ") = 0"
		} else {
			sql += " AND position(concat(char(10), label_lines), " + args.add("\n"+name+"="+value+"\n") + ") > 0"
		}
	}
	return sql
}
