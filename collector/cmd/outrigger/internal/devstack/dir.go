package devstack

import (
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/outrigger-io/outrigger/shared/dirlock"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/seal"
)

//go:embed starter.yaml
var starterPolicy []byte

// secrets last between runs, so that sign-in links and scripts keep working.
type secrets struct {
	Version    int    `json:"version"`
	Admin      string `json:"admin_token"`
	Agent      string `json:"agent_token"`
	ClickHouse string `json:"clickhouse_password"`
	Redis      string `json:"redis_password"`
}

// openDir takes the directory for this process, and creates what it lacks.
func (s *Stack) openDir() (err error) {
	if s.options.Dir, err = filepath.Abs(s.options.Dir); err != nil {
		return err
	}
	_, missing := os.Stat(s.options.Dir)
	if err := os.MkdirAll(s.path("logs"), 0o700); err != nil {
		return fmt.Errorf("create --dir: %w", err)
	}
	if missing != nil {
		// It holds keys, and is usually made inside someone's repository.
		if err := os.WriteFile(s.path(".gitignore"), []byte("*\n"), 0o600); err != nil {
			return err
		}
	}
	if s.lock, err = dirlock.Take(s.options.Dir); errors.Is(err, dirlock.ErrHeld) {
		return fmt.Errorf("another `outrigger up` is running in %s: stop it, or choose another --dir", s.options.Dir)
	} else if err != nil {
		return err
	}
	_ = os.Remove(s.path(stateFile)) // left by a run that was killed

	if s.options.Policy == "" {
		s.options.Policy = s.path("policy.yaml")
		if _, err := readOrCreate(s.options.Policy, starterPolicy); err != nil {
			return err
		}
	}
	// As the collector reads it: a team's broken file stops nobody else.
	if _, err := policy.NewSource(s.options.Policy, slog.New(slog.DiscardHandler)); err != nil {
		return err
	}
	if _, err := readOrCreate(s.path("keyring"), []byte(seal.NewRingLine()+"\n")); err != nil {
		return err
	}
	fresh, _ := json.Marshal(secrets{1, rand.Text(), rand.Text(), rand.Text(), rand.Text()})
	text, err := readOrCreate(s.path("secrets.json"), fresh)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, &s.secrets); err != nil || s.secrets.Version != 1 {
		return fmt.Errorf("%s is damaged or from a newer version: delete it to get new passwords; no data is lost", s.path("secrets.json"))
	}
	return nil
}

func readOrCreate(path string, fresh []byte) ([]byte, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fresh, writePrivate(path, fresh)
	}
	return text, err
}
