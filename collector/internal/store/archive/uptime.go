package archive

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/policy"
)

var uptimeSQL = "SELECT api, observed_seconds, down_seconds FROM (" + store.Uptime{From: "{from:Int64}", To: "{to:Int64}", Step: math.MaxInt64 / 4}.SQL() + ")"

// Uptime gives, by API, how much of a period it was observed, and how much it was down.
func (a *Archive) Uptime(ctx context.Context, from, to time.Time) (map[string]model.Uptime, error) {
	all := map[string]model.Uptime{}
	rows, err := a.db.Query(ctx, uptimeSQL, millisecondPeriod(from, to)...)
	_, err = store.Collect(rows, err, func(row driver.Rows, api *string) error {
		var u model.Uptime
		err := row.Scan(api, &u.ObservedSeconds, &u.DownSeconds)
		all[*api] = u
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("sum the time that APIs were down: %w", err)
	}
	return all, nil
}

// Attainments says how each API that has an objective stands now. With no such API it asks nothing.
func (a *Archive) Attainments(ctx context.Context, apis []*policy.API) (map[string]model.Attainment, error) {
	now, attainments := time.Now(), map[string]model.Attainment{}
	latest := map[time.Duration]map[string]model.Uptime{}
	for _, api := range apis {
		if api.SLO.Availability == 0 {
			continue
		}
		attainment := model.Attainment{SLO: api.SLO, Latest: map[time.Duration]model.Uptime{}}
		for _, window := range attainment.Windows() {
			if latest[window] == nil {
				var err error
				if latest[window], err = a.Uptime(ctx, now.Add(-window), now); err != nil {
					return nil, err
				}
			}
			attainment.Latest[window] = latest[window][api.Name]
		}
		attainments[api.Name] = attainment
	}
	return attainments, nil
}
