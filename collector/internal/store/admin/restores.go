package admin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

// pulsesKept is a day less than the table keeps them. An older one that is missing proves nothing.
// Limit: the age of a witness that can still reveal a restored disk.
const pulsesKept = 30 * 24 * time.Hour

// Writes counts the batches that this collector has inserted, in any table.
func (a *Admin) Writes() uint64 { return a.db.Writes() }

// PutPulse marks the present moment.
func (a *Admin) PutPulse(ctx context.Context) error {
	return a.db.Exec(ctx, "INSERT INTO pulses (pulse) SELECT toUnixTimestamp64Micro(now64(6))")
}

// Present says where the database stands, and which of these pulses it should have and has not.
func (a *Admin) Present(ctx context.Context, pulses []model.Pulse) (p model.Present, _ error) {
	const query = `SELECT
		(SELECT any(uuid) FROM system.tables WHERE database = currentDatabase() AND name = 'restore_log'),
		toUInt64(toUnixTimestamp64Micro(now64(6))),
		(SELECT max(pulse) FROM pulses),
		(SELECT groupArray(pulse) FROM pulses WHERE pulse IN {pulses:Array(UInt64)})`
	asked := []uint64{0}
	for _, pulse := range pulses {
		asked = append(asked, uint64(pulse))
	}
	var found []uint64
	if err := a.db.QueryRow(ctx, query, clickhouse.Named("pulses", asked)).Scan(&p.Home, (*uint64)(&p.Now), (*uint64)(&p.Newest), &found); err != nil {
		return p, fmt.Errorf("read the database's pulses: %w", err)
	}
	for _, pulse := range pulses {
		if !slices.Contains(found, uint64(pulse)) && p.Now.Time().Sub(pulse.Time()) < pulsesKept {
			p.Missing = append(p.Missing, pulse)
		}
	}
	return p, nil
}

type restoreKind string

const (
	restoreSettled    restoreKind = "settled"
	restoreNoticed    restoreKind = "noticed"
	restoreReleased   restoreKind = "released"
	restoreReinstated restoreKind = "reinstated"
)

type restoreRow struct {
	kind            restoreKind
	restore, home   uuid.UUID
	at              time.Time
	pulse, explains uint64
	text            string
}

const restoreColumns = "kind, restore, home, at, pulse, explains, text"

// Restores returns the latest restore, and every home that the database is known to have had.
func (a *Admin) Restores(ctx context.Context) (latest model.Restore, homes []uuid.UUID, _ error) {
	rows, err := a.db.Query(ctx, "SELECT "+restoreColumns+" FROM restore_log ORDER BY explains, restore, at")
	log, err := store.Collect(rows, err, func(row driver.Rows, r *restoreRow) error {
		return row.Scan((*string)(&r.kind), &r.restore, &r.home, &r.at, &r.pulse, &r.explains, &r.text)
	})
	if err != nil {
		return latest, nil, fmt.Errorf("read the log of restores: %w", err)
	}
	for _, r := range log {
		if r.home != uuid.Nil {
			homes = append(homes, r.home)
		}
		if r.kind == restoreNoticed {
			latest = model.Restore{ID: r.restore, NoticedAt: r.at, Evidence: r.text, BackTo: model.Pulse(r.pulse), Explains: model.Pulse(r.explains)}
		}
	}
	for _, r := range log {
		switch {
		case r.restore != latest.ID:
		case r.kind == restoreReleased && latest.Held():
			latest.ReleasedAt, latest.ReleasedBy = r.at, r.text
		case r.kind == restoreReinstated:
			latest.Reinstated = append(latest.Reinstated, r.text)
		}
	}
	return latest, homes, nil
}

// PutHome notes the first home of a database.
func (a *Admin) PutHome(ctx context.Context, home uuid.UUID) error {
	return a.logRestore(ctx, restoreRow{kind: restoreSettled, home: home, at: time.Now()})
}

// PutRestore notes a restore, and the home in which it was noticed.
func (a *Admin) PutRestore(ctx context.Context, r model.Restore, home uuid.UUID) error {
	return a.logRestore(ctx, restoreRow{restoreNoticed, r.ID, home, r.NoticedAt, uint64(r.BackTo), uint64(r.Explains), r.Evidence})
}

// ReleaseRestore ends a restore's hold on sending.
func (a *Admin) ReleaseRestore(ctx context.Context, id uuid.UUID, actor string) error {
	return a.logRestore(ctx, restoreRow{kind: restoreReleased, restore: id, at: time.Now(), text: actor})
}

// ReinstateToken ends a restore's suspension of one token.
func (a *Admin) ReinstateToken(ctx context.Context, id uuid.UUID, hash string) error {
	return a.logRestore(ctx, restoreRow{kind: restoreReinstated, restore: id, at: time.Now(), text: hash})
}

func (a *Admin) logRestore(ctx context.Context, r restoreRow) error {
	return a.db.Insert(ctx, "INSERT INTO restore_log ("+restoreColumns+")", 1, func(batch driver.Batch, _ int) error {
		return batch.Append(string(r.kind), r.restore, r.home, r.at, r.pulse, r.explains, r.text)
	})
}
