package ops

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/fleet"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

func TestWhichAttemptsMakeAnAPIFailing(t *testing.T) {
	// Newest first: delivered, unauthorized, forbidden, throttled, unavailable, rejected, and a look-up that missed.
	statuses := map[rune]int{'.': 200, 'a': 401, 'f': 403, 't': 429, 'u': 503, 'r': 422, 'm': 404}
	for history, want := range map[string]bool{
		"": false, "aa": false, "aaa": true, "fff.....": true, "ttt": true, "uuu.................": true,
		"rrrr": false, "rrrrr.": true, "mmmmmmmmmm": false, strings.Repeat("m", judged): true,
		".uuuuuuuuuuuuuuuuuuu": false, ".u.uu.uu.u": true, "...u.uuuuuuu": false, "u...u...u...": false, "r.r.r.r.r.r.": false,
	} {
		var latest []model.Sent
		for _, r := range history {
			latest = append(latest, model.Sent{Method: "GET", Status: statuses[r], Outcome: call.OutcomeOf(statuses[r])})
		}
		require.Equal(t, want, failingOf(latest) != nil, history)
	}
}

func TestFailingFollowsTheLatestAttempts(t *testing.T) {
	t.Parallel()
	f, ctx, at := newFixture(t), as(t, model.Viewer), time.Now().Add(-10*time.Minute)
	after := func(n, status int, change func(*model.Row)) *wire.Failing {
		var rows []model.Row
		for range n {
			at = at.Add(3 * time.Second)
			rows = append(rows, attempt(at, status))
			change(&rows[len(rows)-1])
		}
		f.insert(t, rows...)
		require.NoError(t, second(f.o.Archive.RollUp(ctx)))
		api, err := f.API(ctx, "crm", time.Time{}, time.Time{})
		require.NoError(t, err)
		return api.Failing
	}
	asIs := func(*model.Row) {}
	require.Nil(t, after(50, 200, asIs))
	require.Equal(t, "the API answered 401 Unauthorized", after(4, 401, asIs).Cause)
	require.Equal(t, "the API answered 503 Service Unavailable", after(1, 503, asIs).Cause)
	failedFast := after(60, 503, func(r *model.Row) { r.Status, r.Outcome, r.Cause = 0, call.NotSent, call.CauseBreakerOpen })
	require.Equal(t, 5, failedFast.Failed, "calls that were held back say nothing of the API")
	require.Nil(t, after(1, 200, func(r *model.Row) { r.Attempt, r.ErrandID = 1, call.NewID() }), "a retry counts")
}

func TestDroppedRecordsAreNewsForAWhile(t *testing.T) {
	var watch dropWatch
	now, agents := time.Now(), []fleet.AgentInfo{
		{ID: "a", Workload: "shop", DroppedRecords: 2}, {ID: "b", Workload: "shop", DroppedRecords: 3, Silent: true}, {ID: "c", Workload: "web"},
	}
	reporting, dropping := watch.survey(agents, now)
	require.Equal(t, 2, reporting)
	require.Equal(t, []wire.Dropping{{Workload: "shop", Records: 5}}, dropping)
	_, afterTheyLeft := watch.survey(nil, now.Add(time.Minute))
	require.Equal(t, dropping, afterTheyLeft)
	agents[0].DroppedRecords++
	_, dropping = watch.survey(agents, now.Add(dropNews))
	require.Equal(t, []wire.Dropping{{Workload: "shop", Records: 3}}, dropping)
}
