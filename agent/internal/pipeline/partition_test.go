package pipeline

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

const refreshing = "breaker: {mode: disabled}, retry: {mode: fail_and_queue, refresh_headers: [Authorization]}, partition_by: "

// repartition changes partition_by, as a new policy would.
func (r *rig) repartition(by string) {
	text := fmt.Sprintf("version: 1\napis:\n  - {name: crm, match: [%q], %s}", r.api.URL+"/*", refreshing+by)
	p, err := policy.Parse("test.yaml", []byte(text), nil)
	require.NoError(r.t, err)
	r.Configure(p, r.keys, []byte("identity"))
}

func (r *rig) callAs(shop, token string) result {
	time.Sleep(2 * time.Millisecond) // a call's id has its time only in milliseconds
	return r.do(r.request(http.MethodPost, token, "Shop", shop, "Region", "eu", "Authorization", token))
}

func (r *rig) tokenOfRetry(failed result) string {
	r.Retry(r.t.Context(), r.errand(failed))
	return r.next().RequestHeader.Get("Authorization")
}

func TestARetryNeverCarriesAnotherAccountsToken(t *testing.T) {
	for name, c := range map[string]struct{ shop, other, before, after, want string }{
		"its own account":      {"a", "b", `["header:Shop"]`, `["header:Shop"]`, "renewed"},
		"the empty partition":  {"", "", `["header:Shop"]`, `["header:Shop"]`, "first"},
		"a part is missing":    {"", "", `[host, "header:Shop"]`, `[host, "header:Shop"]`, "first"},
		"partition_by is new":  {"a", "b", `[]`, `["header:Shop"]`, "renewed"},
		"it has become finer":  {"a", "b", `[host]`, `[host, "header:Shop"]`, "renewed"},
		"it has become wider":  {"a", "b", `[host, "header:Shop"]`, `[host]`, "first"},
		"it selects otherwise": {"a", "b", `["header:Shop"]`, `["header:Region"]`, "first"},
		"it is gone":           {"a", "b", `["header:Shop"]`, `[]`, "first"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, refreshing+c.before, answer(503, ""))
			failed := r.callAs(c.shop, "first")
			r.repartition(c.after)
			r.callAs(c.shop, "renewed")
			r.callAs(c.other, "foreign")
			require.Equal(t, c.want, r.tokenOfRetry(failed))
		})
	}
}

func TestOnePartitionsNameUnderTwoPoliciesIsTwoAccounts(t *testing.T) {
	r := newRig(t, refreshing+`["header:Shop"]`, answer(503, ""))
	failed := r.callAs("eu", "first")
	r.repartition(`["header:Region"]`)
	r.callAs("b", "foreign")
	r.repartition(`["header:Shop"]`)
	require.Equal(t, "first", r.tokenOfRetry(failed))
}

func TestBusyAccountsDoNotEvictATokenThatARetryWants(t *testing.T) {
	r := newRig(t, refreshing+`["header:Shop"]`, answer(503, ""))
	r.credentials = newCredentials(4000)
	failed := r.callAs("a", "first")
	for _, want := range []string{"first", "renewed"} {
		r.callAs("a", "renewed")
		for i := range 20 {
			r.callAs(fmt.Sprint(i), "foreign")
		}
		require.Equal(t, want, r.tokenOfRetry(failed))
		require.Less(t, r.credentials.sent.Len(), 15)
	}
}

func TestTwoAccountsWritesAreNeverTheSame(t *testing.T) {
	r := newRig(t, refreshing+`["header:User-Agent", "json:shop"]`, answer(503, ""))
	for _, key := range []string{"", "order-1"} {
		put := func(agent, shop string) call.Identity {
			return r.do(r.request(http.MethodPut, `{"shop":"`+shop+`"}`, "User-Agent", agent, "Authorization", agent+shop, "Idempotency-Key", key)).Identity
		}
		one := put("x", "a")
		require.Equal(t, one, put("x", "a"))
		for _, other := range []call.Identity{put("y", "a"), put("x", "b")} {
			require.NotEqual(t, one.Resource, other.Resource)
			require.NotEqual(t, [2]call.Hash{one.Operation, one.Content}, [2]call.Hash{other.Operation, other.Content})
		}
	}
}

func TestOneAccountsRetryAfterHoldsNoOther(t *testing.T) {
	r := newRig(t, refreshing+`["header:Shop"]`, answer(429, "", "Retry-After", "60"))
	a, b := r.callAs("a", "a"), r.callAs("b", "b")
	var causes []call.Cause
	for _, failed := range []result{a, a, b} {
		require.False(t, r.Retry(t.Context(), r.errand(failed)), "the API needs no rest")
		causes = append(causes, r.next().Cause)
	}
	require.Equal(t, []call.Cause{call.CauseStatus, call.CauseThrottled, call.CauseStatus}, causes)
}

func TestATunnelMeetsItsHostsBreaker(t *testing.T) {
	r := newRig(t, "", nil)
	dead, other := fmt.Sprint(testenv.FreePort(t)), fmt.Sprint(testenv.FreePort(t))
	p, err := policy.Parse("test.yaml", fmt.Appendf(nil,
		"version: 1\napis: [{name: crm, match: ['https://127.0.0.1:%s', 'https://127.0.0.1:%s'], partition_by: [host]}]", dead, other), nil)
	require.NoError(t, err)
	r.Configure(p, r.keys, nil)
	open := func(port string) call.Cause {
		_, refusal := r.Open(t.Context(), Destination{Host: "127.0.0.1", Port: port}, nil)
		require.NoError(t, refusal.Body.Close())
		return r.next().Cause
	}
	for range 5 {
		require.Equal(t, call.CauseConnect, open(dead))
	}
	require.Equal(t, []call.Cause{call.CauseBreakerOpen, call.CauseConnect}, []call.Cause{open(dead), open(other)})
	refused := r.do(httptest.NewRequest(http.MethodGet, "https://127.0.0.1:"+dead+"/", nil))
	require.Contains(t, refused.body, `"partition":"127.0.0.1:`+dead+`"`)
}
