package upgrade_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

// released is the commit that users upgrade from.
const released = "a4fa63d20550e89e910ad011b35da760d47a342f"

var building sync.Mutex

// buildRelease returns the directory of the released programs, which it builds from the repository's history once.
func buildRelease(t *testing.T) string {
	building.Lock()
	defer building.Unlock()
	root := harness.Root(t)
	programs := filepath.Join(root, ".tools", "released-"+released[:7])
	if _, err := os.Stat(programs); err == nil {
		return programs
	}
	git := testenv.Tool(t, "git", "git")
	if exec.Command(git, "-C", root, "cat-file", "-e", released+"^{commit}").Run() != nil {
		testenv.SkipEvenInCI(t, "the upgrade test builds commit "+released[:7]+", which this checkout lacks; run `git fetch --unshallow`, or use a full clone")
	}
	run := func(dir string, command ...string) {
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Dir, cmd.Env = dir, append(cmd.Environ(), "CGO_ENABLED=0", "GOWORK=auto")
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%v: %s", command, output)
	}
	source := t.TempDir()
	run(root, git, "archive", "--output", filepath.Join(source, "source.tar"), released)
	run(source, "tar", "-xf", "source.tar")

	// They take their place in one step, so that an interrupted build is never taken for a whole one.
	require.NoError(t, os.MkdirAll(filepath.Dir(programs), 0o755))
	built, err := os.MkdirTemp(filepath.Dir(programs), "building-")
	require.NoError(t, err)
	defer os.RemoveAll(built)
	run(source, "go", "build", "-tags=grpcnotrace", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", built,
		"./agent/cmd/outrigger-agent", "./collector/cmd/outrigger-collector", "./plugins/cmd/outrigger-plugin-jq")
	if err := os.Rename(built, programs); err != nil {
		require.DirExists(t, programs, "%v", err) // another run came first
	}
	return programs
}
