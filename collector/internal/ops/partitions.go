package ops

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/schedule"
	"github.com/outrigger-io/outrigger/shared/call"
)

// cursorMark keeps the cursor of the empty partition from being empty.
const cursorMark = "p"

// Partitions lists, by name, those of an API's partitions that are open, held or owed calls.
func (s *Service) Partitions(ctx context.Context, name string, f wire.PartitionFilter, page wire.Page) (wire.List[wire.Partition], error) {
	return readOwn(ctx, s, model.Viewer, func(ctx context.Context, scope *model.Scope) (list wire.List[wire.Partition], _ error) {
		limit := cmp.Or(page.Limit, wire.DefaultLimit)
		if limit < 0 || limit > wire.MaxLimit {
			return list, wire.Invalid("limit", "must be from 1 to %d", wire.MaxLimit)
		}
		encoded, paged := strings.CutPrefix(page.Cursor, cursorMark)
		after, err := base64.RawURLEncoding.DecodeString(encoded)
		if err != nil || !paged && page.Cursor != "" {
			return list, wire.Invalid("cursor", "is not the next of an earlier page")
		}
		if err := checkAPI(scope, name); err != nil {
			return list, err
		}
		all, err := s.partitionsOf(ctx, name)
		list.Items = slices.DeleteFunc(all, func(p wire.Partition) bool {
			return paged && string(p.Partition) <= string(after) || f.InTrouble && !p.InTrouble() || f.Partition != "" && p.Partition != f.Partition
		})
		if len(list.Items) > limit {
			list.Items = list.Items[:limit]
			list.Next = cursorMark + base64.RawURLEncoding.EncodeToString([]byte(list.Items[limit-1].Partition))
		}
		return list, err
	})
}

// TroubledPartitions returns an API's partitions that are in trouble, those with the longest backlog first.
// Another owner's API has none to show.
func (s *Service) TroubledPartitions(ctx context.Context, name string) ([]wire.Partition, error) {
	return readOwn(ctx, s, model.Viewer, func(ctx context.Context, scope *model.Scope) ([]wire.Partition, error) {
		if !scope.HasAPI(name) {
			return nil, nil
		}
		all, err := s.partitionsOf(ctx, name)
		all = slices.DeleteFunc(all, func(p wire.Partition) bool { return !p.InTrouble() })
		slices.SortStableFunc(all, func(a, b wire.Partition) int { return cmp.Compare(b.Backlog, a.Backlog) })
		return all, err
	})
}

// partitionsOf describes the partitions that there is something to say of, and any that are named, by name.
func (s *Service) partitionsOf(ctx context.Context, name string, also ...call.Partition) ([]wire.Partition, error) {
	if err := s.checkKnown(ctx, name); err != nil {
		return nil, err
	}
	lines, err := s.o.Ledger.Lines(ctx)
	paced, _ := s.o.Retry.Schedule.Holds(ctx, []string{name}) // without Redis, the rest is still worth showing
	held := s.o.Dispatcher.HeldPartitions(s.o.Policy.Current().API(name), paced[name])

	owed := map[call.Partition][]model.LineBacklog{}
	for _, line := range lines {
		if line.API == name {
			owed[line.Partition] = append(owed[line.Partition], line)
		}
	}
	names := slices.Concat(also, slices.Collect(maps.Keys(owed)), slices.Collect(maps.Keys(held)), slices.Collect(maps.Keys(s.o.Breakers.Partitions(name))))
	slices.Sort(names)
	described := []wire.Partition{}
	for _, partition := range slices.Compact(names) {
		described = append(described, s.describePartition(model.Account{API: name, Partition: partition}, held[partition], owed[partition]))
	}
	return described, err
}

func (s *Service) describePartition(account model.Account, hold schedule.Hold, owed []model.LineBacklog) wire.Partition {
	breaker, pause := s.o.Breakers.PartitionStatus(account.API, account.Partition), s.o.Pauses.PartitionStatus(account)
	p := wire.Partition{
		Partition: account.Partition, Hold: hold.Reason, HeldUntil: timeOrNil(hold.Until),
		Paused: pause.Paused, PausedBy: pause.Actor, PausedAt: timeOrNil(pause.Time), PauseNote: pause.Note,
		Breaker: wire.PartitionBreaker{State: string(breaker.State), Since: timeOrNil(breaker.Since), Forced: breaker.Forced, ForcedUntil: timeOrNil(breaker.ForcedUntil)},
	}
	for _, line := range owed {
		p.Backlog, p.Unauthorized = p.Backlog+int64(line.Count), p.Unauthorized+int64(line.Unauthorized)
		if p.OldestAt == nil || line.Oldest.Before(*p.OldestAt) {
			p.OldestAt = timeOrNil(line.Oldest)
		}
	}
	if p.Backlog > 0 && p.Unauthorized == p.Backlog {
		p.Hold = cmp.Or(p.Hold, call.ReasonUnauthorized)
	}
	return p
}
