package ops

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/impact"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Limit: waiting calls that check --against reads.
const waitingRead = 10_000

// CheckPolicy says what a policy would change for the traffic of a period, by default the last 7 days, and for what is
// stored now. The policy may hold secrets: it goes no further than here, and what is wrong with it is told only to the caller.
func (s *Service) CheckPolicy(ctx context.Context, check wire.PolicyCheck, since, until time.Time) (wire.Impact, error) {
	return readFigures(ctx, s, since, until, week, func(ctx context.Context, p period) (result wire.Impact, _ error) {
		current := s.o.Policy.Current()
		next, err := s.candidate(ctx, check)
		if err != nil {
			return result, err
		}
		survey, surveyed, err := s.survey(ctx, p, model.SurveyRequest{Depth: max(current.Depth(), next.Depth())})
		if err != nil {
			return result, err
		}
		waiting, sampled, err := s.o.Ledger.SampleWaiting(ctx, waitingRead)
		if err != nil {
			return result, err
		}
		result = wire.Impact{Surveyed: surveyed, CurrentVersion: current.Version(), Version: next.Version()}
		if len(survey.Unread) > 0 {
			result.Notes = append(result.Notes, fmt.Sprintf("No call was read of %.400s.", strings.Join(survey.Unread, ", ")))
		}
		if sampled {
			result.Notes = append(result.Notes, fmt.Sprintf("Waiting calls are estimated from %d of them, with some from each queue.", len(waiting)))
		}
		scope, comparison := s.reach(ctx, model.Viewer), impact.Compare(current, next)
		waiting = slices.DeleteFunc(waiting, func(w model.Waiting) bool { return !scope.HasCall(w.Owner, w.API) && !scope.HasAPI(w.API) })
		result.Notes = append(result.Notes, unseenPaths(scope, survey.Routes, check.Policy)...)
		result.Traffic = showChanges(&result, comparison.Traffic(originsOutside(scope, survey.Routes)))
		result.Waiting = showChanges(&result, comparison.Waiting(waiting, time.Now()))
		return result, s.addHistory(ctx, &result, current.Retention, next.Retention)
	})
}

// candidate lets an owner's people try only their own file. Any other's patterns could find out what is in others' URLs.
func (s *Service) candidate(ctx context.Context, check wire.PolicyCheck) (next *policy.Policy, err error) {
	// Included is never nil, which would have this collector's own files read.
	draft := &policy.Draft{Name: "policy", Text: check.Policy, Included: map[string]string{}, LookupEnv: func(name string) (string, bool) {
		value, set := check.Variables[name]
		return value, set
	}}
	maps.Copy(draft.Included, check.Included)
	switch scope, team := s.reach(ctx, model.Viewer), draft.IsTeams(); {
	case team && scope.Covers([]string{draft.Owner()}):
		next, err = s.o.Policy.Try(draft)
	case scope == nil:
		next, err = s.o.Policy.TryMain(draft)
	default:
		return nil, outside(scope)
	}
	if err != nil {
		return nil, wire.Invalid("policy", "cannot be used:\n%v", err)
	}
	return next, nil
}

// unseenPaths warns of the unlisted hosts that a team's file names, since "no change" would be false if it lists a part of one.
func unseenPaths(scope *model.Scope, routes []model.Route, file string) (notes []string) {
	calls := map[string]int64{}
	for _, route := range routes {
		if u := model.Address(route.URL); u != nil && route.Owner == "" && !scope.HasCall("", route.API) && strings.Contains(strings.ToLower(file), u.Hostname()) {
			calls[u.Host] += route.Calls
		}
	}
	for _, host := range slices.Sorted(maps.Keys(calls)) {
		notes = append(notes, fmt.Sprintf("%d calls to %s are nobody's yet, so their paths were not compared. "+
			"An entry for a path there would list those below it, and retry them as it says.", calls[host], host))
	}
	return notes
}

// originsOutside drops the paths of calls that the scope may not read, which patterns could otherwise spell out letter by letter.
func originsOutside(scope *model.Scope, routes []model.Route) []model.Route {
	for i, route := range routes {
		if u := model.Address(route.URL); u != nil && !scope.HasCall(route.Owner, route.API) {
			routes[i].URL = u.Scheme + "://" + u.Host
		}
	}
	return routes
}

func showChanges(result *wire.Impact, changes []impact.Change) []wire.Effect {
	shown := make([]wire.Effect, len(changes))
	for i, c := range changes {
		shown[i] = wire.Effect{Kind: string(c.Kind), Loss: c.Loss, From: c.From, To: c.To, Calls: c.Calls, Message: c.Message, Workloads: c.Workloads, Origins: c.Origins}
		result.Loss = result.Loss || c.Loss
	}
	return shown
}

func (s *Service) addHistory(ctx context.Context, result *wire.Impact, from, to policy.Retention) error {
	result.History = []wire.HistoryChange{}
	for _, r := range []model.RetentionPeriod{
		{Kind: "calls", Before: from.Calls, Wanted: to.Calls}, {Kind: "rollups", Before: from.Rollups, Wanted: to.Rollups},
		{Kind: "events", Before: from.Events, Wanted: to.Events}, {Kind: "audit", Before: from.Audit, Wanted: to.Audit},
	} {
		if !r.Shortens() {
			continue
		}
		// It takes effect after its notice, by when more has grown old.
		old, err := s.o.Archive.Expiring(ctx, r.Kind, time.Now().Add(model.RetentionNotice-r.Wanted))
		if err != nil {
			return err
		}
		result.Loss = result.Loss || old.Rows > 0
		result.History = append(result.History, wire.HistoryChange{
			Key: r.Key(), From: policy.FormatDuration(r.Before), To: policy.FormatDuration(r.Wanted), Deleted: old.Rows, Estimated: old.Estimated,
		})
	}
	return nil
}
