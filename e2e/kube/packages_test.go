//go:build linux

package kube

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

func testArchive(t *testing.T, dist string) {
	checked := run(t, "env", "-C", dist, "sha256sum", "--check", "SHA256SUMS")
	require.Equal(t, 4, strings.Count(checked, "\n"), "an archive, the chart and two images:\n%s", checked)

	dir, name := t.TempDir(), "outrigger-"+version+"-linux-"+runtime.GOARCH
	run(t, "tar", "-xzf", filepath.Join(dist, name+".tar.gz"), "-C", dir)
	require.FileExists(t, filepath.Join(dir, name, "LICENSE"))
	checkPrograms(t, filepath.Join(dir, name, "bin"))
}

func testInstallFromClone(t *testing.T) {
	if _, err := os.Stat(filepath.Join(harness.Root(t), ".git")); err != nil {
		testenv.Skip(t, "installing from a clone needs a git checkout")
	}
	clone, prefix := t.TempDir(), filepath.Join(t.TempDir(), "a prefix")
	run(t, "git", "clone", "--quiet", harness.Root(t), clone)
	run(t, "make", "-C", clone, "install", "PREFIX="+prefix, "VERSION="+version)
	require.NoError(t, os.RemoveAll(clone))
	checkPrograms(t, filepath.Join(prefix, "bin"))
}

// checkPrograms runs them away from any checkout.
func checkPrograms(t *testing.T, bin string) {
	programs, err := os.ReadDir(bin)
	require.NoError(t, err)
	require.Greater(t, len(programs), 3, "three programs, and the plugins")
	for _, program := range programs {
		require.Contains(t, run(t, filepath.Join(bin, program.Name()), "--version"), version, program.Name())
	}
	demo := harness.Run(t, nil, "env", "-C", t.TempDir(), filepath.Join(bin, "outrigger"), "demo", "--exit")
	require.Zero(t, demo.Code, "%s%s", demo.Stdout, demo.Stderr)
	require.Contains(t, strings.ToLower(demo.Stdout), "delivered")
}

// image is an unpacked OCI archive.
type image struct {
	root       string
	entrypoint []string
}

// loadImages reads the archives as a runtime would, checking each digest. The result is by name.
func loadImages(t *testing.T, dist string) map[string]image {
	type descriptor struct {
		Digest      string
		Size        int
		Annotations map[string]string
	}
	type document struct {
		Manifests, Layers []descriptor
		Config            struct {
			descriptor
			Entrypoint []string
		}
	}
	archives, err := filepath.Glob(filepath.Join(dist, "*.oci.tar"))
	require.NoError(t, err)
	images := map[string]image{}
	for _, archive := range archives {
		layout, root := t.TempDir(), t.TempDir()
		run(t, "tar", "-xf", archive, "-C", layout)
		blob := func(d descriptor) string {
			path := filepath.Join(layout, "blobs", strings.Replace(d.Digest, ":", "/", 1))
			data := []byte(readFile(t, path))
			require.Equal(t, d.Digest, fmt.Sprintf("sha256:%x", sha256.Sum256(data)))
			require.Equal(t, d.Size, len(data))
			return path
		}
		decode := func(path string) (d document) {
			require.NoError(t, json.Unmarshal([]byte(readFile(t, path)), &d))
			return d
		}
		named := decode(filepath.Join(layout, "index.json")).Manifests[0]
		manifest := decode(blob(decode(blob(named)).Manifests[0]))
		run(t, "tar", "-xzf", blob(manifest.Layers[0]), "-C", root)
		require.NoError(t, os.Chmod(root, 0o755))
		images[named.Annotations["io.containerd.image.name"]] = image{root, decode(blob(manifest.Config.descriptor)).Config.Entrypoint}
	}
	return images
}
