package fleet

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/policy"
)

func TestALimitIsSharedByTheWorkloadsThatCallItsAPI(t *testing.T) {
	crm := &policy.API{Name: "crm", Workloads: []string{"shop", "batch"}}
	c := census{elsewhere: []AgentInfo{{ID: "1", Workload: "shop"}, {ID: "2", Workload: "shop"}, {ID: "3", Workload: "batch"}, {ID: "4", Workload: "mail"}}}
	c.count(nil)
	require.EqualValues(t, 3, c.sharers(crm, "shop"), "all that may call it, until one has")

	c.count([]AgentInfo{{ID: "1", Workload: "shop", LimitsUsed: []string{"crm"}}}) // which has moved here
	require.EqualValues(t, 2, c.sharers(crm, "shop"))
	require.EqualValues(t, 3, c.sharers(crm, "batch"))
}

func TestOtherCollectorsAgentsStayCountedWhileRedisIsAway(t *testing.T) {
	f, crm := New(Options{}), &policy.API{Name: "crm", Workloads: []string{"*"}}
	f.elsewhere = []AgentInfo{{ID: "1", Workload: "shop"}, {ID: "2", Workload: "shop"}}
	f.recount(true)
	f.elsewhere = nil
	for _, traded := range []bool{false, true} {
		f.recount(traded)
		require.EqualValues(t, 2, f.census.sharers(crm, "shop"))
	}
	f.blindUntil = time.Now().Add(-absentAfter)
	f.recount(true)
	require.Zero(t, f.census.sharers(crm, "shop"))
}
