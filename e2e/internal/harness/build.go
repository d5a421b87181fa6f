// Package harness runs the built programs for black-box tests: the whole system
// through Up, or one process at a time through the Start functions. Whatever it
// starts is on loopback, ends with the test, and shows its log if the test fails.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

var programs = map[string]string{
	"outrigger":           "./collector/cmd/outrigger",
	"outrigger-collector": "./collector/cmd/outrigger-collector",
	"outrigger-agent":     "./agent/cmd/outrigger-agent",
}

const pluginPrefix = "outrigger-plugin-"

var builds sync.Map // program name to func() error

// Root is the top of the repository.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	require.NoError(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.work")); err == nil {
			return dir
		}
	}
	t.Fatal("no go.work above the working directory")
	return ""
}

// Bin returns the path of a program or of a bundled outrigger-plugin-NAME. It is
// taken from $OUTRIGGER_BIN if that is set, and otherwise built at first use.
// All land in one directory.
func Bin(t testing.TB, name string) string {
	t.Helper()
	if dir := os.Getenv("OUTRIGGER_BIN"); dir != "" {
		return filepath.Join(dir, name)
	}
	source, ok := programs[name]
	if !ok {
		require.True(t, strings.HasPrefix(name, pluginPrefix), "no program is named %s", name)
		source = "./plugins/cmd/" + name
	}
	root := Root(t)
	path := filepath.Join(root, ".tools", "e2e", name)
	once, _ := builds.LoadOrStore(name, sync.OnceValue(func() error { return build(root, source, path) }))
	require.NoError(t, once.(func() error)())
	return path
}

// build takes a lock because test packages run side by side. Those that come
// second find the program up to date.
func build(root, source, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	lock, err := os.Create(filepath.Join(filepath.Dir(path), ".lock"))
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	cmd := exec.Command("go", "build", "-tags=grpcnotrace", "-ldflags=-s -w", "-o", path, source)
	cmd.Dir, cmd.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go build %s: %w\n%s", source, err, output)
	}
	return nil
}
