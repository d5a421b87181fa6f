package chaos_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// told is what the application heard of one call.
type told struct {
	answered bool   // false if its agent died first
	retry    string // the Outrigger-Retry header
	refused  bool   // by an open breaker, so never sent
	doomed   bool   // its agent was killed just after, which may cost an unpromised record
}

// stored is what ClickHouse says of one call.
type stored struct {
	rows    int
	state   string
	replied int // attempts with a status
	sent    int // attempts that may have reached the vendor
}

// check judges the run by the vendor's ledger, and returns every broken promise.
func check(app map[int]told, ledger map[int]entry, calls map[int]stored) (faults []string) {
	for _, serial := range slices.Sorted(maps.Keys(app)) {
		heard, truth, row := app[serial], ledger[serial], calls[serial]
		fault := func(broken bool, what string) {
			if broken {
				faults = append(faults, fmt.Sprintf("call %d: %s (told %+v, ledger %+v, stored %+v)", serial, what, heard, truth, row))
			}
		}
		promised := heard.retry == "scheduled"
		visiblyEnded := row.state == "failed" || row.state == "maxed_out"
		fault(promised && truth.applied == 0 && !visiblyEnded, "lost")
		fault(truth.applied > 1, "duplicated")
		fault(heard.retry == "none" && (truth.hits > 1 || heard.refused && truth.hits > 0), "sent again after `none`")
		fault(row.state == "success" && truth.applied == 0, "shown as delivered")
		fault(row.rows > 1, "counted twice")
		fault(row.rows == 0 && (promised || heard.answered && !heard.doomed), "not recorded")
		fault(row.rows == 1 && (truth.hits < row.replied || truth.hits > row.sent), "attempts miscounted")
	}
	return faults
}

func TestCheckerFindsALossAndADuplicate(t *testing.T) {
	promised, delivered := told{answered: true, retry: "scheduled"}, stored{rows: 1, state: "success", replied: 2, sent: 2}
	app := map[int]told{1: promised, 2: promised, 3: promised}
	calls := map[int]stored{1: delivered, 2: delivered, 3: delivered}
	ledger := map[int]entry{1: {2, 1}, 2: {2, 1}, 3: {2, 1}}
	require.Empty(t, check(app, ledger, calls))

	ledger[2], ledger[3] = entry{hits: 2}, entry{hits: 2, applied: 2}
	faults := check(app, ledger, calls)
	require.Len(t, faults, 3)
	require.Contains(t, faults[0], "call 2: lost")
	require.Contains(t, faults[1], "call 2: shown as delivered")
	require.Contains(t, faults[2], "call 3: duplicated")
}
