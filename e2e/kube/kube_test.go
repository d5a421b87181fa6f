//go:build linux

// Package kube tests the chart, the injector and the packages.
//
// The cluster is a real etcd, API server and controller manager, in a network
// namespace with no way out. There is no container engine, so kubelet_test.go
// runs the pods that the cluster admits, from the images that `make images` builds.
package kube

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
	"github.com/outrigger-io/outrigger/shared/child"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

const (
	// distVariable is set only for the run inside the namespace.
	distVariable = "KUBE_TEST_DIST"
	version      = "v0.0.0-e2e"
)

func TestRelease(t *testing.T) {
	if dist := os.Getenv(distVariable); dist != "" {
		t.Run("cluster", func(t *testing.T) { testCluster(t, dist) })
		return
	}
	dist := t.TempDir()
	run(t, "make", "-C", harness.Root(t), "dist", "images", "PLATFORMS=linux/"+runtime.GOARCH, "VERSION="+version, "DIST="+dist)

	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		for binary, pkg := range map[string]string{
			"kube-apiserver": "kubernetes-server", "kube-controller-manager": "kubernetes-server", "etcd": "etcd", "helm": "kubernetes-helm",
			"ip": "iproute2", "nsenter": "util-linux", "setpriv": "util-linux", "redis-server": "redis-server", "curl": "curl", "openssl": "openssl",
		} {
			testenv.Tool(t, binary, pkg)
		}
		harness.StartClickHouse(t).Kill() // builds and fetches the engine while there is a network
		runInNamespace(t, distVariable+"="+dist)
	})
	t.Run("archive", func(t *testing.T) { t.Parallel(); testArchive(t, dist) })
	t.Run("install", func(t *testing.T) { t.Parallel(); testInstallFromClone(t) })
}

func testCluster(t *testing.T, dist string) {
	c := startCluster(t, dist)
	v := startVendor(t)
	r := install(t, c, v)

	t.Run("admission", func(t *testing.T) { testAdmission(t, c) })
	t.Run("pods without an agent", func(t *testing.T) { testPodsWithoutAnAgent(t, r) })
	t.Run("delivery", func(t *testing.T) { testDelivery(t, r, v) })
	t.Run("teams", func(t *testing.T) { testTeams(t, r) })
	t.Run("upgrade", func(t *testing.T) { testUpgrade(t, r) })
	t.Run("outage", func(t *testing.T) { testOutage(t, r, v) })
	t.Run("renders", func(t *testing.T) { testRenders(t, r) })
	t.Run("adoption", func(t *testing.T) { testAdoption(t, r) })
	t.Run("uninstall", func(t *testing.T) { testUninstall(t, r) })
}

func runInNamespace(t *testing.T, env string) {
	var output strings.Builder
	cmd := exec.Command(os.Args[0], "-test.run=^TestRelease$", "-test.v", "-test.parallel=8", "-test.timeout=8m")
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), env), &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	inside, err := child.Start(cmd)
	if errors.Is(err, os.ErrPermission) {
		testenv.Skip(t, "network namespaces need root")
	}
	require.NoError(t, err)
	err = inside.Wait()
	t.Log(output.String())
	require.NoError(t, err)
}

// run requires success, and returns what the command printed.
func run(t *testing.T, command ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	require.NoError(t, err, "%v:\n%s%s", command, output, &stderr)
	return string(output)
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}
