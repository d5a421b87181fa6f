package alert

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/policy"
)

func TestABudgetIsThatOfTheWholeWindow(t *testing.T) {
	api := &policy.API{Title: "CRM", SLO: policy.SLO{Availability: 99.9}}
	down := func(hour, sixHours, month float64) model.Attainment {
		return model.Attainment{SLO: api.SLO, Latest: map[time.Duration]model.Uptime{
			time.Hour: {DownSeconds: hour}, 6 * time.Hour: {DownSeconds: sixHours}, api.SLO.Period(): {ObservedSeconds: month + 1, DownSeconds: month},
		}}
	}
	for _, calm := range []model.Attainment{{}, down(0.5, 0.5, 0.5), down(51, 129, 2592)} {
		require.Equal(t, levelClear, burnCondition(api, calm).level)
		require.Equal(t, levelClear, budgetCondition(api, calm).level)
	}
	require.Equal(t, "Budget burning for CRM – down for 52s in the last 1h; 98% is left of the budget for 99.9% over 30d.", burnCondition(api, down(52, 52, 52)).message)
	require.Contains(t, burnCondition(api, down(0, 130, 130)).message, "2m10s in the last 6h")
	require.Equal(t, "Objective missed for CRM – down for 43m13s in the last 30d, where 99.9% allows 43m12s.", budgetCondition(api, down(0, 0, 2593)).message)
}
