package certs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/outrigger-io/outrigger/shared/appenv"
)

// publishHooks writes the hooks for Node, Python and PHP, and the CA that they add to a client's own roots.
func publishHooks(dir string, chain [][]byte) error {
	var ca []byte
	for _, der := range chain {
		ca = append(ca, encodePEM(der)...)
	}
	if err := writeFile(filepath.Join(dir, appenv.AgentCAFile), ca, 0o644); err != nil {
		return err
	}
	hooks, err := appenv.Hooks()
	if err != nil {
		return err
	}
	err = fs.WalkDir(hooks, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() {
			return publicDir(filepath.Join(dir, name))
		}
		text, err := fs.ReadFile(hooks, name)
		if err != nil {
			return err
		}
		return writeFile(filepath.Join(dir, name), text, 0o644)
	})
	if err != nil {
		return err
	}
	for name, target := range appenv.HookLinks() {
		link := filepath.Join(dir, name)
		if err := publicDir(filepath.Dir(link)); err != nil {
			return err
		}
		if err := os.Symlink(target, link); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// publicDir makes a directory that any user can read, whatever the umask.
func publicDir(path string) error {
	if err := os.Mkdir(path, 0o755); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return os.Chmod(path, 0o755)
}
