package ops

import (
	"context"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// agentFaults leaves out those of the collector's own that a Status has fields for.
func (s *Service) agentFaults() []wire.Fault {
	faults := []wire.Fault{}
	for _, f := range s.o.Faults.Current() {
		if f.Event == policy.KeyMissing || len(f.Workloads) > 0 {
			faults = append(faults, wire.Fault{Event: string(f.Event), API: f.API, Workloads: append([]string{}, f.Workloads...), CallsFail: f.CallsFail, Message: f.Message})
		}
	}
	return faults
}

// teamFiles shows a file's errors, which quote it, to its owner's people. One of no known owner may be anyone's, and is only named.
func (s *Service) teamFiles(ctx context.Context) (files []wire.TeamFile) {
	scope := s.reach(ctx, model.Viewer)
	for _, t := range s.o.Policy.Troubles() {
		switch file := (wire.TeamFile{File: t.File, Owner: t.Owner, Kept: t.Kept, Error: t.Problems.Error()}); {
		case scope.Covers([]string{t.Owner}):
			files = append(files, file)
		case t.Owner == "":
			file.Error = t.File + ": `outrigger check --team` says why"
			files = append(files, file)
		}
	}
	return files
}

// withFault keeps an API whose calls fail in the agents from showing as healthy. Probes skip its plugins, and cannot tell.
func (s *Service) withFault(name string, health wire.Health) wire.Health {
	if f, ok := s.o.Faults.Breaking(name); ok && health.State != "unhealthy" {
		return wire.Health{State: "unhealthy", Detail: f.Message, OwnFault: true}
	}
	return health
}
