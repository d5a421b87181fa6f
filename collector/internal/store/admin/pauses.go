package admin

import (
	"context"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

// Pauses share the table health_changes, and so the view health_events, with what the probes find.
var pauseStates = map[bool]string{true: "paused", false: "resumed"}

// InsertPause returns once the change is on disk.
func (a *Admin) InsertPause(ctx context.Context, p model.Pause) error {
	previous := ""
	if p.Seq > 1 {
		previous = pauseStates[!p.Paused]
	}
	return a.db.Insert(ctx, "INSERT INTO health_changes (api, kind, seq, previous, state, actor, detail)", 1, func(batch driver.Batch, _ int) error {
		return batch.Append(p.API, "pause", p.Seq, previous, pauseStates[p.Paused], p.Actor, p.Note)
	})
}

// LatestPauses returns the latest pause or resumption of each API.
func (a *Admin) LatestPauses(ctx context.Context) (map[string]model.Pause, error) {
	rows, err := a.db.Query(ctx, `SELECT api, seq, time, toBool(state = 'paused'), actor, detail FROM health_changes FINAL
		WHERE kind = 'pause' ORDER BY seq DESC LIMIT 1 BY api`)
	pauses, err := store.Collect(rows, err, func(row driver.Rows, p *model.Pause) error {
		return row.Scan(&p.API, &p.Seq, &p.Time, &p.Paused, &p.Actor, &p.Note)
	})
	latest := make(map[string]model.Pause, len(pauses))
	for _, pause := range pauses {
		latest[pause.API] = pause
	}
	return latest, err
}
