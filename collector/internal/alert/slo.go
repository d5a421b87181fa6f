package alert

import (
	"context"
	"fmt"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store/archive"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	topicBurn   Topic = "slo_burn"
	topicBudget Topic = "slo_budget"
)

// WatchBurn announces slo_burn.
func WatchBurn(s *archive.Archive, p *policy.Source) Watch { return watchSLO(s, p, burnCondition) }

// WatchBudget announces slo_breach.
func WatchBudget(s *archive.Archive, p *policy.Source) Watch { return watchSLO(s, p, budgetCondition) }

func watchSLO(s *archive.Archive, p *policy.Source, judge func(*policy.API, model.Attainment) condition) Watch {
	return Watch{2 * queryEvery, func(ctx context.Context) (func(*policy.API) condition, error) {
		attainments, err := s.Attainments(ctx, p.Current().APIs)
		return func(api *policy.API) condition { return judge(api, attainments[api.Name]) }, err
	}}
}

func burnCondition(api *policy.API, s model.Attainment) condition {
	within := s.Burning()
	if within == 0 {
		return condition{topic: topicBurn}
	}
	return condition{topicBurn, levelFiring, policy.SLOBurn, fmt.Sprintf("Budget burning for %s – down for %s in the last %gh; %.0f%% is left of the budget for %g%% over %s.",
		api.Title, downFor(s.Latest[within]), within.Hours(), max(0, s.BudgetLeft()), s.Availability, days(s.Period()))}
}

func budgetCondition(api *policy.API, s model.Attainment) condition {
	if s.BudgetLeft() >= 0 {
		return condition{topic: topicBudget}
	}
	return condition{topicBudget, levelFiring, policy.SLOBreach, fmt.Sprintf("Objective missed for %s – down for %s in the last %s, where %g%% allows %s.",
		api.Title, downFor(s.Uptime()), days(s.Period()), s.Availability, s.Budget(s.Period()).Round(time.Second))}
}

func downFor(u model.Uptime) time.Duration {
	return time.Duration(u.DownSeconds * float64(time.Second)).Round(time.Second)
}

func days(d time.Duration) string { return fmt.Sprintf("%.4gd", d.Hours()/24) }
