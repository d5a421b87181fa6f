package transform

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/policy"
)

func eventually(t *testing.T, done func() bool) {
	t.Helper()
	require.Eventually(t, done, time.Minute, 5*time.Millisecond)
}

func pidOf(t *testing.T, h *Host, api *policy.API) int {
	t.Helper()
	e, err := send(h, api, request(t, "/", ""))
	require.NoError(t, err)
	pid, err := strconv.Atoi(e.got.Header.Get("Pid"))
	require.NoError(t, err)
	return pid
}

func gone(pid int) func() bool { return func() bool { return syscall.Kill(pid, 0) != nil } }

func TestCrashedOrHungPluginIsReplaced(t *testing.T) {
	h := newHost(t)
	p := configure(t, h, `{test}`, `{test}`)
	api, neighbour := p.API("a"), pidOf(t, h, p.API("b"))
	hasty := *api
	hasty.Transforms = []policy.Transform{api.Transforms[0]}
	hasty.Transforms[0].Timeout = 50 * time.Millisecond

	for _, c := range []struct {
		api        *policy.API
		path, want string
	}{{api, "/crash", "exited"}, {&hasty, "/hang", "did not answer within 50ms"}} {
		before := pidOf(t, h, api)
		e, err := send(h, c.api, request(t, c.path, ""))
		require.ErrorContains(t, err, c.want)
		require.Nil(t, e.got)
		require.NotEqual(t, before, pidOf(t, h, api))
		eventually(t, gone(before))
	}
	require.Equal(t, neighbour, pidOf(t, h, p.API("b")))

	h.Close()
	require.True(t, gone(neighbour)())
	_, err := send(h, api, request(t, "/", ""))
	require.ErrorIs(t, err, errStopped)
}

func TestReloadDropsNoCall(t *testing.T) {
	h := newHost(t)
	var current atomic.Pointer[policy.Policy]
	current.Store(configure(t, h, `{test, config: {append: v0}}`, `{test}`))
	first, unchanged := pidOf(t, h, current.Load().API("a")), pidOf(t, h, current.Load().API("b"))

	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for {
				api := current.Load().API("a")
				e, err := send(h, api, request(t, "/", ""))
				assert.NoError(t, err)
				assert.JSONEq(t, string(api.Transforms[0].Config), fmt.Sprintf(`{"append": %q}`, e.body))
				if t.Failed() || e.body == "v3" {
					return
				}
			}
		})
	}
	for _, version := range []string{"v1", "v2", "v3"} {
		current.Store(configure(t, h, `{test, config: {append: `+version+`}}`, `{test}`))
		pidOf(t, h, current.Load().API("a"))
	}
	callers.Wait()
	eventually(t, gone(first))
	require.Equal(t, unchanged, pidOf(t, h, current.Load().API("b")))
}

func TestProblemsNameOnlyTheirOwnAPI(t *testing.T) {
	h := newHost(t)
	program, err := os.ReadFile(filepath.Join(h.options.Dir, "outrigger-plugin-test"))
	require.NoError(t, err)
	chatty := filepath.Join(h.options.Dir, "outrigger-plugin-chatty")
	require.NoError(t, os.WriteFile(chatty, []byte("#!/bin/sh\necho hello\nexec /bin/sleep 600\n"), 0o700))
	p := configure(t, h,
		fmt.Sprintf(`{test, sha256: "%x"}`, sha256.Sum256(program)),
		`{plugin: late, timeout: 60s}`,
		`{test, config: {apend: x}}`,
		fmt.Sprintf(`{test, sha256: "%x"}`, sha256.Sum256(nil)),
		`{plugin: chatty, timeout: 60s}`)

	want := map[string]string{"b": "does not exist", "c": `unknown field "apend"`, "d": "not the one that the policy pins", "e": "print nothing before it serves"}
	for name, text := range want {
		eventually(t, func() bool {
			_, err := send(h, p.API(name), request(t, "/", ""))
			return err != nil && strings.Contains(err.Error(), text)
		})
	}
	pidOf(t, h, p.API("a"))
	require.Len(t, h.Problems(), len(want))
	for _, problem := range h.Problems() {
		require.Contains(t, problem.Message, want[problem.Api])
	}

	require.NoError(t, os.Symlink("outrigger-plugin-test", filepath.Join(h.options.Dir, "outrigger-plugin-late")))
	configure(t, h, ``, `{plugin: late}`)
	eventually(t, func() bool { return len(h.Problems()) == 0 })
	pidOf(t, h, p.API("b"))
}
