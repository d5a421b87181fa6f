package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/order"
)

const (
	inChain = `SELECT order_key, place, id, workload, ended, has_turn FROM chains FINAL
		WHERE (NOT ended OR busy_until > fromUnixTimestamp64Milli({now:Int64}))`
	// ClickHouse sorts a UUID by its second half, and its text as order.Mark does.
	frontsFirst = ` ORDER BY order_key, place, toString(id) LIMIT {most:UInt32} BY order_key`
)

// PutStandings stores rows of chains. One that saw fewer facts never replaces one that saw more.
func (l *Ledger) PutStandings(ctx context.Context, standings []model.Standing) error {
	const insert = "INSERT INTO chains (order_key, place, id, workload, facts, ended, has_turn, busy_until)"
	err := l.db.Insert(ctx, insert, len(standings), func(batch driver.Batch, i int) error {
		s := &standings[i]
		return batch.Append(uuid.UUID(s.Key), int64(s.Place), s.ID, s.Workload, s.Facts, s.Ended, s.HasTurn, time.UnixMilli(max(s.BusyUntil.UnixMilli(), 0)))
	})
	if err != nil {
		return fmt.Errorf("insert into chains: %w", err)
	}
	return nil
}

func (l *Ledger) standings(ctx context.Context, query string, now time.Time, args ...any) ([]model.Standing, error) {
	rows, err := l.db.Query(ctx, query+longQueries, append(args, clickhouse.Named("now", now.UnixMilli()))...)
	found, err := store.Collect(rows, err, func(row driver.Rows, s *model.Standing) error {
		return row.Scan((*uuid.UUID)(&s.Key), (*int64)(&s.Place), &s.ID, &s.Workload, &s.Ended, &s.HasTurn)
	})
	if err != nil {
		return nil, fmt.Errorf("read the chains of order keys: %w", err)
	}
	return found, nil
}

// Fronts returns the first so many calls in the chain of each key.
func (l *Ledger) Fronts(ctx context.Context, keys []call.Hash, most int, now time.Time) (map[call.Hash][]model.Standing, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	found, err := l.standings(ctx, inChain+" AND order_key"+amongKeys+frontsFirst, now, keysOf(keys), clickhouse.Named("most", most))
	fronts := make(map[call.Hash][]model.Standing, len(keys))
	for _, s := range found {
		fronts[s.Key] = append(fronts[s.Key], s)
	}
	return fronts, err
}

// StalledFronts returns the first call of each chain that the schedule will not move:
// it has not been given its turn, or is no longer owed.
func (l *Ledger) StalledFronts(ctx context.Context, now time.Time) ([]model.Standing, error) {
	const query = "SELECT * FROM (" + inChain + frontsFirst + ") WHERE NOT has_turn OR id NOT IN (SELECT id FROM owed FINAL WHERE NOT ended)"
	return l.standings(ctx, query, now, clickhouse.Named("most", 1))
}

// InChains returns a page of the calls in all chains. The next page comes after the last of this one.
func (l *Ledger) InChains(ctx context.Context, after order.Mark, limit int, now time.Time) ([]model.Standing, error) {
	const query = inChain + ` AND order_key >= {key:UUID} AND (order_key, place, id) > ({key:UUID}, {place:Int64}, {id:UUID})
		ORDER BY order_key, place, id LIMIT {limit:UInt32}`
	return l.standings(ctx, query, now, clickhouse.Named("key", uuid.UUID(after.Key).String()), clickhouse.Named("place", int64(after.Place)),
		clickhouse.Named("id", after.ID.String()), clickhouse.Named("limit", limit))
}

// ChainsSize counts the rows of chains and of facts, which costs no reading. While neither changes, no chain does.
func (l *Ledger) ChainsSize(ctx context.Context) (chains, facts uint64, err error) {
	err = l.db.QueryRow(ctx, "SELECT assumeNotNull((SELECT count() FROM chains)), assumeNotNull((SELECT count() FROM facts))").Scan(&chains, &facts)
	return chains, facts, err
}

// CompactChains is CompactOwed for the chains.
func (l *Ledger) CompactChains(ctx context.Context, kept time.Duration) error {
	return l.compact(ctx, "chains", fmt.Sprintf("ended AND toUInt32(busy_until) < %d", time.Now().Unix()), kept)
}

// MarkingAgents returns the agents that may have promises of ordered calls in their spools.
func (l *Ledger) MarkingAgents(ctx context.Context) ([]string, error) {
	rows, err := l.db.Query(ctx, "SELECT agent FROM marking_agents FINAL WHERE present SETTINGS select_sequential_consistency = 1")
	return store.Collect(rows, err, func(row driver.Rows, agent *string) error { return row.Scan(agent) })
}

// PutMarkingAgents says that these agents have come, or gone.
func (l *Ledger) PutMarkingAgents(ctx context.Context, agents []string, present bool) error {
	return l.db.Insert(ctx, "INSERT INTO marking_agents (agent, present)", len(agents), func(batch driver.Batch, i int) error {
		return batch.Append(agents[i], present)
	})
}
