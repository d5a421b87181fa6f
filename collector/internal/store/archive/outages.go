package archive

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

const partColumns = "began, through, lapses, ending, cause, status, failures, affected, saved"

// OutageHours is the parts of one API's outages, by the hour that they lie in.
type OutageHours map[model.Milli][]model.OutagePart

// StoredOutages returns, by API, those of the hours in [from, to).
func (a *Archive) StoredOutages(ctx context.Context, from, to time.Time) (map[string]OutageHours, error) {
	const query = `SELECT api, toInt64(hour) * 1000, ` + partColumns + ` FROM outage_hours FINAL ARRAY JOIN ` + partColumns + `
		WHERE hour >= toDateTime(greatest(0, intDiv({from:Int64}, 1000))) AND hour < toDateTime(intDiv({to:Int64}, 1000))
		ORDER BY began SETTINGS select_sequential_consistency = 1`
	stored := map[string]OutageHours{}
	rows, err := a.db.Query(ctx, query, millisecondPeriod(from, to)...)
	_, err = store.Collect(rows, err, func(row driver.Rows, api *string) error {
		var hour model.Milli
		var p model.OutagePart
		err := row.Scan(api, (*int64)(&hour), (*int64)(&p.Began), (*int64)(&p.Through), (*int64)(&p.Lapses), (*uint8)(&p.Ending),
			(*string)(&p.Cause), &p.Status, &p.Failures, &p.Affected, &p.Saved)
		if stored[*api] == nil {
			stored[*api] = OutageHours{}
		}
		stored[*api][hour] = append(stored[*api][hour], p)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read outages: %w", err)
	}
	return stored, nil
}

// TracedHour replaces what is stored of one hour of one API.
type TracedHour struct {
	API, Owner string
	Hour       model.Milli
	Parts      []model.OutagePart
}

// PutOutages stores hours. Of two tracings, the one that began later stands.
func (a *Archive) PutOutages(ctx context.Context, began time.Time, hours []TracedHour) error {
	return a.db.Insert(ctx, "INSERT INTO outage_hours (hour, api, traced_at, owner, "+partColumns+")", len(hours), func(batch driver.Batch, i int) error {
		h := hours[i]
		var starts, through, lapses []int64
		var endings []uint8
		var causes []string
		var statuses []uint16
		var failures, affected, saved []uint64
		for _, p := range h.Parts {
			starts, through, lapses = append(starts, int64(p.Began)), append(through, int64(p.Through)), append(lapses, int64(p.Lapses))
			endings, causes, statuses = append(endings, uint8(p.Ending)), append(causes, string(p.Cause)), append(statuses, p.Status)
			failures, affected, saved = append(failures, p.Failures), append(affected, p.Affected), append(saved, p.Saved)
		}
		return batch.Append(h.Hour.Time(), h.API, began, h.Owner, starts, through, lapses, endings, causes, statuses, failures, affected, saved)
	})
}

// Outages returns those of an API that began in [from, to], oldest first.
func (a *Archive) Outages(ctx context.Context, api string, from, to time.Time, limit int) ([]model.Outage, error) {
	const query = `SELECT started_at, down_until, ongoing, cause, status FROM outages
		WHERE api = {api:String} AND started_at >= fromUnixTimestamp64Milli({from:Int64}) AND started_at <= fromUnixTimestamp64Milli({to:Int64})
		ORDER BY started_at LIMIT {limit:UInt32}`
	rows, err := a.db.Query(ctx, query, ofAPI(api, from, to, limit)...)
	return store.Collect(rows, err, func(row driver.Rows, o *model.Outage) error {
		return row.Scan(&o.Start, &o.DownUntil, &o.Ongoing, (*string)(&o.Cause), &o.Status)
	})
}

// RetainOutages removes what is derived from the rollups of the days before the cutoff's.
func (a *Archive) RetainOutages(ctx context.Context, cutoff time.Time) error {
	before := fmt.Sprintf(" < toDateTime(%d)", max(cutoff.Truncate(24*time.Hour).Unix(), 0))
	return errors.Join(a.db.DeleteWhere(ctx, "rollup_spans", "start"+before),
		a.db.DeleteWhere(ctx, "signs", "minute"+before), a.db.DeleteWhere(ctx, "outage_hours", "hour"+before))
}
