package breakers

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/redisconn"
	"github.com/outrigger-io/outrigger/shared/seal"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

func newLogin(t *testing.T, url string) (*Login, *atomic.Value) {
	ring, err := seal.ParseRing([]byte(seal.NewRingLine()))
	require.NoError(t, err)
	var published atomic.Value
	login, err := NewLogin(url, nil, ring, func(url string, _ []byte) { published.Store(url) })
	require.NoError(t, err)
	return login, &published
}

func TestTheAgentsLoginReachesTheirOwnKeysOnly(t *testing.T) {
	server := testenv.Redis(t, "--requirepass", "collectors-own")
	url := "redis://:collectors-own@" + server.Addr
	login, published := newLogin(t, url)
	require.NoError(t, redisconn.EachServer(t.Context(), url, nil, login.make))
	require.NotContains(t, published.Load(), "collectors-own")

	override := breaker.Override{State: breaker.Open, Since: 1, Until: 2}
	require.NoError(t, breaker.NewConn(dial(t, url)).SetOverride(t.Context(), "crm", override))
	agent := dial(t, published.Load().(string))
	board, _, err := breaker.NewConn(agent).Sync(t.Context(), breaker.Report{})
	require.NoError(t, err)
	require.Equal(t, override, board.Overrides["crm"])

	for _, key := range []string{"outrigger:v1:limit:crm", "outrigger:v1:order:crm"} {
		require.NoError(t, agent.Set(t.Context(), key, 1, 0).Err())
	}

	require.ErrorContains(t, breaker.NewConn(agent).SetOverride(t.Context(), "crm", breaker.Override{Since: 2}), "NOPERM")
	for _, command := range [][]any{
		{"HSET", "outrigger:v1:override:{b}", "crm", "{}"},
		{"DEL", "outrigger:v1:override:{b}"},
		{"EVAL", "return redis.call('DEL', 'outrigger:v1:override:{b}')", 0},
		{"HGETALL", "outrigger:v1:sched:queue"},
		{"DEL", "outrigger:v1:sched:queue"},
		{"PUBLISH", "outrigger:v1:sched:wake", "x"},
		{"KEYS", "*"},
		{"FLUSHALL"},
		{"ACL", "LIST"},
	} {
		err := agent.Do(t.Context(), command...).Err()
		require.Error(t, err, command)
		require.Regexp(t, "NOPERM|ACL failure|can't access", err.Error(), command)
	}
}
