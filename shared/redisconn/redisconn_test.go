package redisconn

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/testenv"
)

func TestBadURLsAreExplainedWithoutThePassword(t *testing.T) {
	for url, want := range map[string]string{
		"http://u:hunter2@127.0.0.1":                      "must start with redis://",
		"hunter2:x@127.0.0.1":                             "must start with redis://",
		"redis+ring://u:hunter2@127.0.0.1":                "must start with redis://",
		"redis://u:hunter2%zz@127.0.0.1":                  "malformed",
		"redis://u:hunter2@":                              "names no host",
		"redis://u:hunter2@127.0.0.1/x":                   "database number",
		"redis+cluster://u:hunter2@127.0.0.1/1":           "database number",
		"redis://u:hunter2@127.0.0.1?addr=127.0.0.1:1":    `parameter "addr"`,
		"redis+cluster://127.0.0.1?addr=127.0.0.1":        "HOST:PORT",
		"redis+sentinel://u:hunter2@127.0.0.1":            "master_name",
		"redis+sentinel://127.0.0.1?master_name=hunter2%": "malformed query",
	} {
		_, err := Open(url, nil)
		require.ErrorContains(t, err, want, url)
		require.NotContains(t, err.Error(), "hunter2")
	}
	_, err := Open("rediss://127.0.0.1", []byte("not PEM"))
	require.ErrorContains(t, err, "no PEM certificate")
}

func TestSentinelURL(t *testing.T) {
	url, err := WithLogin("rediss+sentinel://boss:one@[::1]/2?master_name=m&addr=127.0.0.1:5&sentinel_password=two", "agent", "p@ss")
	require.NoError(t, err)
	opts, topology, err := parse(url, nil)
	require.NoError(t, err)
	require.Equal(t, "sentinel", topology)
	require.Equal(t, []string{"[::1]:26379", "127.0.0.1:5"}, opts.Addrs)
	require.Equal(t, []string{"agent", "p@ss", "agent", "p@ss", "m"},
		[]string{opts.Username, opts.Password, opts.SentinelUsername, opts.SentinelPassword, opts.MasterName})
	require.Equal(t, 2, opts.DB)
	require.NotNil(t, opts.TLSConfig)
}

func TestACommandThatTimedOutIsNotSentAgain(t *testing.T) {
	server := testenv.Redis(t)
	client, err := Open(server.URL, nil)
	require.NoError(t, err)
	defer client.Close()
	require.NoError(t, client.Set(t.Context(), "n", 0, 0).Err())

	server.Freeze()
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	require.Error(t, client.Incr(ctx, "n").Err())
	server.Thaw()
	n, err := client.Get(t.Context(), "n").Int()
	require.NoError(t, err)
	require.LessOrEqual(t, n, 1)
}
