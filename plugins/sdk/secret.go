package sdk

import (
	"errors"
	"fmt"
	"os"
	"strings"
)

// Secret is a setting whose value stays on the agent's host. In a policy it is
// {file: PATH} or {env: NAME}, never the value itself.
type Secret struct {
	File string `json:"file"`
	Env  string `json:"env"`
}

var errSecretForm = errors.New("write it as {file: PATH} or {env: NAME}")

// IsSet reports whether the config gives the setting.
func (s Secret) IsSet() bool { return s != Secret{} }

// Check is for Configure: it reports a secret that is missing from the config or,
// unless this is a dry run, cannot be read. The error calls the setting key.
func (s Secret) Check(setup *Setup, key string) (err error) {
	if (s.File == "") == (s.Env == "") {
		err = errSecretForm
	} else if !setup.DryRun {
		_, err = s.Read()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

// Read returns the value without the white space round it. A file is read each
// time, so a rotated secret takes effect at once.
func (s Secret) Read() (string, error) {
	switch {
	case s.File != "":
		text, err := os.ReadFile(s.File)
		if err != nil {
			return "", err
		}
		if value := strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")); value != "" {
			return value, nil
		}
		return "", fmt.Errorf("%s is empty", s.File)
	case s.Env != "":
		if value := strings.TrimSpace(os.Getenv(s.Env)); value != "" {
			return value, nil
		}
		return "", fmt.Errorf("%s is not set; set it for the agent, and name it in the step's env list", s.Env)
	}
	return "", errSecretForm
}
