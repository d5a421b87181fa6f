package ops

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/health"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

// trouble is what may be wrong with each API now, beyond the states of its breaker and its health.
type trouble struct {
	latest        map[string][]model.Sent
	probeFailures map[string]string
	forcedPercent map[string]float64
	holds         []model.QueueHold
}

func (s *Service) readTrouble(ctx context.Context, g *errgroup.Group, t *trouble) {
	now := time.Now()
	g.Go(func() (err error) {
		t.latest, err = s.o.Archive.LatestAttempts(ctx, now.Add(-judgedWithin), judged, shortRun)
		return err
	})
	g.Go(func() (err error) {
		t.forcedPercent, err = s.o.Archive.ForcedShare(ctx, now.Add(-model.OpenWindow), now)
		return err
	})
	g.Go(func() (err error) { t.holds, err = s.o.Ledger.Holds(ctx); return })
	g.Go(func() error { t.probeFailures = s.o.Health.LatestFailures(ctx); return nil })
}

// addTrouble takes an API whose health and backlog are filled in.
func (f figures) addTrouble(api *wire.API, listed bool) {
	api.Breaker.ForcedPercent7d, api.Stranded = f.forcedPercent[api.Name], !listed && api.Backlog > 0
	if detail := f.probeFailures[api.Name]; detail != "" && !api.Health.OwnFault {
		api.Health.Detail = detail
	}
	latest := f.latest[api.Name]
	// Probes that pass again end an outage with no call to show it. They prove nothing of credentials or quotas.
	recovered := len(latest) > 0 && latest[0].APIFailure && api.Health.State == string(health.Healthy) &&
		api.Health.Since != nil && api.Health.Since.After(latest[0].At)
	if !recovered {
		api.Failing = failingOf(latest)
	}
	for _, hold := range f.holds {
		owed := func(q model.QueueBacklog) bool { return q.Queue == hold.Queue }
		if hold.API == api.Name && hold.Reason == call.ReasonNoAgent && slices.ContainsFunc(f.backlog, owed) {
			api.NoAgent = append(api.NoAgent, hold.Workload)
		}
	}
}

// strandedSample is how many of a stranded backlog's newest calls are read for their addresses.
const strandedSample = 200

// Rescue writes the policy entry that would take over the backlog of an API that has left the policy.
func (s *Service) Rescue(ctx context.Context, name string) (string, error) {
	return readOwn(ctx, s, model.Viewer, func(ctx context.Context, scope *model.Scope) (string, error) {
		ids, err := s.o.Archive.FindCalls(ctx, model.Search{API: name, Scope: scope, States: []call.State{call.Retrying}}, uuid.Nil, strandedSample)
		if err != nil {
			return "", err
		}
		calls, err := s.o.Archive.Calls(ctx, ids, false)
		var patterns []string
		for _, c := range calls {
			// The policy would read ${NAME} from the collector's environment.
			patterns = append(patterns, strconv.Quote(strings.ReplaceAll(patternOrigin.FindString(c.URL), "$", "%24")+"/*"))
		}
		slices.Sort(patterns)
		return fmt.Sprintf("  - name: %q\n    match: [%s]\n    retry: {mode: fail_and_queue}\n", name, strings.Join(slices.Compact(patterns), ", ")), err
	})
}
