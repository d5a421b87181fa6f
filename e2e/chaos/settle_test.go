package chaos_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

// serialsAPage bounds the memory of the query that reads every call back.
const serialsAPage = 250_000

// settle waits, for as long as there is progress, until every spool is empty and no call is owed.
func (s *system) settle() {
	s.drainBacklog("SELECT count() FROM owed FINAL WHERE NOT ended") // first, since a spool is seldom empty while retries flow
	for _, agent := range s.agents {
		harness.Eventually(s.t, "the spool to drain", func() bool { return spooled(s.t, agent) == 0 })
	}
	s.drainBacklog("SELECT count() FROM calls WHERE state = 'retrying'")
}

func (s *system) drainBacklog(count string) {
	logs := rate.Sometimes{Interval: 10 * time.Second}
	for last := ""; last != "0"; {
		began := time.Now()
		harness.Eventually(s.t, "the backlog to shrink from "+last, func() bool {
			owed, err := s.clickhouse.TrySQL(count)
			progress := err == nil && owed != last
			if progress {
				last = owed
			}
			return progress
		})
		logs.Do(func() { s.t.Logf("%s calls are owed", last) })
		time.Sleep(min(4*time.Since(began), 3*time.Second)) // leaves ClickHouse time for the drain
	}
}

func spooled(t *testing.T, agent *harness.Agent) (records float64) {
	found := false
	for line := range strings.Lines(harness.Send(t, nil, http.MethodGet, agent.Admin+"/metrics", "").Body) {
		if strings.HasPrefix(line, "outrigger_spool_records") {
			n, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			require.NoError(t, err)
			records, found = records+n, true
		}
	}
	require.True(t, found, "the agent has no outrigger_spool_records")
	return records
}

func (s *system) storedCalls(serials int) map[int]stored {
	const query = `WITH toUInt32OrZero(splitByChar('/', url)[-1]) AS serial
		SELECT serial, count(), countIf(state = 'success'), countIf(reason = 'unsafe_to_repeat'), sum(replied), sum(sent), sum(unheard)
		FROM (SELECT id, url, state, reason FROM calls WHERE serial BETWEEN %[1]d AND %[2]d) AS c
		JOIN (SELECT call_id, countIf(status > 0) AS replied, countIf(outcome != 'not_sent') AS sent, countIf(outcome = 'unknown' AND status = 0) AS unheard
			FROM attempts GROUP BY call_id) AS a ON id = a.call_id
		GROUP BY serial`
	calls := make(map[int]stored, serials)
	for first := 1; first <= serials; first += serialsAPage {
		for line := range strings.Lines(s.clickhouse.SQL(s.t, fmt.Sprintf(query, first, first+serialsAPage-1))) {
			var serial int
			var row stored
			_, err := fmt.Sscan(line, &serial, &row.rows, &row.successes, &row.unsafe, &row.replied, &row.sent, &row.unheard)
			require.NoError(s.t, err, line)
			calls[serial] = row
		}
	}
	return calls
}
