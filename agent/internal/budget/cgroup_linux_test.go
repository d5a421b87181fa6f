package budget

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/testenv"
)

const rootVariable = "BUDGET_TEST_ROOT"

// Each case runs in a process of its own, whose root holds the files that the kernel would show it.
func TestContainerLimit(t *testing.T) {
	if root := os.Getenv(rootVariable); root != "" {
		require.NoError(t, syscall.Chroot(root))
		fmt.Printf("limit %d\n", ContainerLimit())
		return
	}
	const (
		v1      = "36 35 0:31 /pods/a /sys/fs/cgroup/memory ro,nosuid - cgroup cgroup rw,memory\n"
		v2      = "37 35 0:32 / /sys/fs/cgroup ro,nosuid - cgroup2 cgroup2 rw\n"
		unified = "38 35 0:33 / /sys/fs/cgroup/unified ro,nosuid - cgroup2 cgroup2 rw\n"
	)
	v1Files := func(limit string) map[string]string {
		return map[string]string{"memory/memory.limit_in_bytes": limit, "memory/memory.stat": "cache 0\nhierarchical_memory_limit " + limit}
	}
	for name, c := range map[string]struct {
		mounts, groups string
		files          map[string]string
		want           int64
	}{
		"v1":                {v1, "4:memory:/pods/a\n", v1Files("134217728"), 128 << 20},
		"v1 beside v2":      {v1 + unified, "4:memory:/pods/a\n0::/\n", v1Files("134217728"), 128 << 20},
		"v1 with no limit":  {v1, "4:memory:/pods/a\n", v1Files("9223372036854771712"), 0},
		"v2":                {v2, "0::/\n", map[string]string{"memory.max": "536870912"}, 512 << 20},
		"v2, from a parent": {v2, "0::/slice/unit\n", map[string]string{"slice/memory.max": "67108864", "slice/unit/memory.max": "max"}, 64 << 20},
		"v2 with no limit":  {v2, "0::/\n", map[string]string{"memory.max": "max"}, 0},
		"no cgroups":        {},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			put := func(name, text string) {
				require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
				require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o644))
			}
			put("proc/self/mountinfo", c.mounts)
			put("proc/self/cgroup", c.groups)
			for name, text := range c.files {
				put("sys/fs/cgroup/"+name, text+"\n")
			}
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestContainerLimit$")
			child.Env = append(os.Environ(), rootVariable+"="+root)
			if uid := os.Getuid(); uid != 0 {
				child.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: []syscall.SysProcIDMap{{HostID: uid, Size: 1}}}
			}
			output, err := child.CombinedOutput()
			if err != nil && child.SysProcAttr != nil {
				testenv.Skip(t, "changing the root takes a user namespace, or root")
			}
			require.Contains(t, string(output), fmt.Sprintf("limit %d\n", c.want))
		})
	}
}
