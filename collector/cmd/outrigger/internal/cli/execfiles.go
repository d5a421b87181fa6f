package cli

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/outrigger-io/outrigger/shared/appenv"
)

// nodeLoader returns a file that Node can preload. A copy apart from the agent's
// files is best, since it is still there for a process that starts after they have gone.
func nodeLoader(trustDir string) (string, error) {
	path, err := keepFile("node-loader.cjs", []byte(appenv.NodeLoader), 0o644, cacheDirs())
	if err == nil {
		return path, nil
	}
	published := filepath.Join(trustDir, appenv.NodeLoaderFile)
	if _, unreadable := os.ReadFile(published); unreadable != nil {
		return "", errors.Join(err, unreadable)
	}
	return published, nil
}

// joinBundles returns a file with the certificates of both.
func joinBundles(ownFile, agentFile string) (string, error) {
	own, err := os.ReadFile(ownFile)
	if errors.Is(err, os.ErrNotExist) {
		return agentFile, nil
	} else if err != nil {
		return "", err
	}
	agent, err := os.ReadFile(agentFile)
	if err != nil {
		return "", err
	}
	if bytes.Contains(own, agent) {
		return ownFile, nil
	}
	// A bundle may hold a client's key too, so this one is private.
	return keepFile("joined.pem", slices.Concat(own, []byte("\n"), agent), 0o600, append([]string{filepath.Dir(agentFile)}, cacheDirs()...))
}

// joinPHPRoots returns a file with the agent's bundle and the roots that PHP's own settings name.
func joinPHPRoots(trustDir string) (bundle string, problems error) {
	bundle = filepath.Join(trustDir, appenv.BundleFile)
	for _, own := range appenv.PHPRoots() {
		if joined, err := joinBundles(own, bundle); err != nil {
			problems = errors.Join(problems, err)
		} else {
			bundle = joined
		}
	}
	return bundle, problems
}

// keepFile stores data in the first of dirs that will take it. The file is named
// by its content, because nothing is left to delete it when the command ends.
func keepFile(name string, data []byte, mode os.FileMode, dirs []string) (string, error) {
	err := errors.New("there is no cache directory; set OUTRIGGER_CACHE_DIR")
	for _, dir := range dirs {
		path := filepath.Join(dir, fmt.Sprintf("%.8x-%s", sha256.Sum256(data), name))
		if kept, err := os.ReadFile(path); err == nil && bytes.Equal(kept, data) {
			return filepath.Abs(path)
		}
		if err = os.MkdirAll(dir, 0o755); err != nil {
			continue
		}
		if err = renameio.WriteFile(path, data, mode, renameio.WithTempDir(dir), renameio.IgnoreUmask()); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", err
}

func cacheDirs() (dirs []string) {
	if dir := os.Getenv("OUTRIGGER_CACHE_DIR"); dir != "" {
		return []string{dir}
	}
	if os.Geteuid() == 0 { // the command may become a user who cannot read root's home
		dirs = append(dirs, "/var/cache/outrigger")
	}
	if dir, err := os.UserCacheDir(); err == nil {
		dirs = append(dirs, filepath.Join(dir, "outrigger"))
	}
	return dirs
}
