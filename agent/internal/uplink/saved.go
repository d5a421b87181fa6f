package uplink

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"google.golang.org/protobuf/proto"

	"github.com/outrigger-io/outrigger/shared/control"
)

const savedName = "config-v1.pb"

// SaveConfig keeps a Config for the next start. Only the owner can read it, since it holds keys.
func SaveConfig(dir string, config *control.Config) error {
	data, err := proto.Marshal(config)
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, savedName), data, 0o600, renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o600))
}

// SavedConfig returns nil if there is none.
func SavedConfig(dir string) (*control.Config, error) {
	path := filepath.Join(dir, savedName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	config := new(control.Config)
	if err := proto.Unmarshal(data, config); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return config, nil
}
