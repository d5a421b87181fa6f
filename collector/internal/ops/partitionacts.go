package ops

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

// longestPartition is the longest name that an agent gives one.
const longestPartition = 128

// PausePartition holds one partition's retries. Live calls go on.
func (s *Service) PausePartition(ctx context.Context, name string, partition call.Partition, note string) (wire.API, error) {
	return s.setPartitionPause(ctx, model.AuditEntry{Action: model.ActionPause, Target: name, Note: note}, partition)
}

// ResumePartition ends a partition's own pause.
func (s *Service) ResumePartition(ctx context.Context, name string, partition call.Partition, note string) (wire.API, error) {
	return s.setPartitionPause(ctx, model.AuditEntry{Action: model.ActionResume, Target: name, Note: note}, partition)
}

func (s *Service) setPartitionPause(ctx context.Context, entry model.AuditEntry, partition call.Partition) (wire.API, error) {
	return s.actOnPartition(ctx, model.Operator, entry, partition, func(ctx context.Context, name, actor string) error {
		return s.o.Pauses.SetPartition(ctx, partition, model.Pause{API: name, Actor: actor, Note: entry.Note, Paused: entry.Action == model.ActionPause})
	})
}

// actOnPartition is actOnAPI for one partition, which the audit entry and the answer then name.
func (s *Service) actOnPartition(ctx context.Context, needed model.Role, entry model.AuditEntry, partition call.Partition, do func(ctx context.Context, name, actor string) error) (wire.API, error) {
	text := string(partition)
	if len(text) > longestPartition || strings.TrimSpace(text) != text || strings.ContainsFunc(text, func(c rune) bool { return !unicode.IsPrint(c) }) {
		return wire.API{}, wire.Invalid("partition", "%.40q is not a partition's name; give one as its calls show it", text)
	}
	entry.Params = strings.TrimPrefix(entry.Params+"&"+url.Values{"partition": {text}}.Encode(), "&")
	holds := func(name string) heldBy {
		return holdsOf(s.o.Pauses.PartitionStatus(model.Account{API: name, Partition: partition}), s.o.Breakers.PartitionStatus(name, partition))
	}
	api, err := s.actOnAPI(ctx, needed, entry, holds, func(ctx context.Context, name, actor string) error {
		// A pause can outlive partition_by, and must still be lifted.
		if listed := s.o.Policy.Current().API(name); listed != nil && len(listed.PartitionBy) == 0 && entry.Action != model.ActionResume {
			return wire.Invalid("partition", "%s has no partition_by; leave this out to act on the whole API", name)
		}
		return do(ctx, name, actor)
	})
	if err != nil {
		return api, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	all, err := s.partitionsOf(ctx, entry.Target, partition)
	s.logFault(err) // it has happened all the same
	if i := slices.IndexFunc(all, func(p wire.Partition) bool { return p.Partition == partition }); i >= 0 {
		api.Partition = &all[i]
	}
	return api, nil
}
