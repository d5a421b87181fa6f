package operator

import (
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

func (s system) testRetryNow(t *testing.T) {
	t.Parallel()
	vendor, id := s.vendors["single"], s.post(t, "single", http.StatusInternalServerError, 1)[0]
	retry := "POST /calls/" + id + "/retry"
	vendor.SetStatus(http.StatusOK)
	require.Equal(t, "unsafe_to_repeat", do[problem](t, s.REST, http.StatusConflict, retry, nil).Code)

	// It meets the breaker like any other retry.
	do[body](t, s.REST, http.StatusOK, "POST /apis/single/breaker", body{"state": "open", "for": "1h"})
	var clicks sync.WaitGroup
	for range 4 {
		clicks.Go(func() {
			_, _ = harness.TrySend(nil, http.MethodPost, s.API+"/api/v1/calls/"+id+"/retry", `{"allow_duplicate": true, "note": "not in their ledger"}`,
				"Authorization", "Bearer "+s.Token, "Content-Type", "application/x-www-form-urlencoded")
		})
	}
	clicks.Wait()
	harness.Eventually(t, "the call to wait for the breaker", func() bool { return get[call](t, s.REST, "/calls/"+id).Reason == "forced_open" })
	require.Contains(t, get[call](t, s.REST, "/calls/"+id).Explanation.Why, "holding")
	require.Equal(t, 1, get[struct{ Backlog int }](t, s.REST, "/apis/single").Backlog)
	require.Empty(t, vendor.Accepted())

	do[body](t, s.REST, http.StatusOK, "POST /apis/single/breaker", body{"state": "auto"})
	s.WaitSQL(t, "SELECT a.actor, a.note, a.result FROM attempts t JOIN audit a ON t.request_id = a.id WHERE t.call_id = '"+id+"'",
		"local\tnot in their ledger\tdelivered")
	requireEachSentOnce(t, vendor, 1)
	require.Len(t, get[call](t, s.REST, "/calls/"+id).Attempts, 2)
	require.Equal(t, "already_delivered", do[problem](t, s.REST, http.StatusConflict, retry, nil).Code)

	id = s.post(t, "single", http.StatusBadRequest, 1)[0]
	do[call](t, s.REST, http.StatusOK, "POST /calls/"+id+"/retry", nil)
	require.Contains(t, settled(t, s.REST, "action=retry&target="+id, "failed").Detail, "400")
}

func (s system) testBulkRetry(t *testing.T) {
	t.Parallel()
	vendor := s.vendors["bulk"]
	ids := s.post(t, "bulk", http.StatusServiceUnavailable, 20)
	s.post(t, "bulk", http.StatusInternalServerError, 2)
	vendor.SetStatus(http.StatusOK)

	preview := do[bulk](t, s.REST, http.StatusOK, "POST /bulk-retries", body{"api": "bulk", "since": "1h", "dry_run": true})
	require.Equal(t, bulk{ID: preview.ID, State: "preview", Matched: 22, Queued: 20, Skipped: 2, Unsafe: 2}, preview)

	for matched, filter := range map[int]body{0: {"until": "1h"}, 22: {"states": []string{"failed"}}} {
		filter["api"], filter["dry_run"] = "bulk", true
		require.EqualValues(t, matched, do[bulk](t, s.REST, http.StatusOK, "POST /bulk-retries", filter).Matched, filter)
	}
	require.Len(t, get[list[call]](t, s.REST, "/calls?api=bulk&owner=sales&workload=local").Items, 22)
	for _, name := range []string{"api", "owner", "workload"} {
		do[problem](t, s.REST, http.StatusBadRequest, "POST /bulk-retries", body{name: "other"})
	}

	do[body](t, s.REST, http.StatusOK, "POST /apis/bulk/pause", nil)
	stopped := do[bulk](t, s.REST, http.StatusOK, "POST /bulk-retries", body{"api": "bulk"})
	harness.Eventually(t, "the calls to be queued", func() bool { return get[bulk](t, s.REST, "/bulk-retries/"+stopped.ID).Queued == 20 })
	require.Equal(t, "cancelled", do[call](t, s.REST, http.StatusOK, "POST /calls/"+ids[0]+"/cancel", nil).State)
	require.Equal(t, "stopped", do[bulk](t, s.REST, http.StatusOK, "DELETE /bulk-retries/"+stopped.ID, nil).State)
	do[body](t, s.REST, http.StatusOK, "POST /apis/bulk/resume", nil)
	settled(t, s.REST, "action=bulk_retry&target="+stopped.ID, "stopped")
	require.Empty(t, vendor.Accepted())

	started := do[bulk](t, s.REST, http.StatusOK, "POST /bulk-retries", body{"api": "bulk", "note": "vendor is back"})
	require.Equal(t, "This call was delivered, status 200.", settled(t, s.REST, "action=bulk_retry&target="+ids[1], "delivered").Detail)
	done := settled(t, s.REST, "action=bulk_retry&target="+started.ID, "delivered")
	require.Equal(t, entry{started.ID, "local", "bulk_retry", started.ID, "vendor is back", "delivered", "21 matched: 19 delivered, 0 failed, 2 skipped"}, done)
	requireEachSentOnce(t, vendor, 19)
	require.Equal(t, started.ID, get[call](t, s.REST, "/calls/"+ids[1]).Attempts[1].RequestID)
}
