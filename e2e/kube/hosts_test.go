//go:build linux

package kube

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
	"github.com/outrigger-io/outrigger/shared/seal"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

func TestComposeIsValidAfterASetupThatKeepsItsKeys(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "openssl", "openssl")
	dir := t.TempDir()
	setup := filepath.Join(dir, "setup.sh")
	harness.WriteFile(t, setup, readFile(t, deployed(t, "compose/setup.sh")))
	made := func() (files []string) {
		run(t, "sh", setup)
		for _, name := range []string{"secrets/keyring", "secrets/tls.key", ".env"} {
			files = append(files, readFile(t, filepath.Join(dir, name)))
		}
		return files
	}
	first := made()
	_, err := seal.ParseRing([]byte(first[0]))
	require.NoError(t, err)
	require.Equal(t, first, made())

	compose := filepath.Join(dir, "compose.yaml")
	harness.WriteFile(t, compose, readFile(t, deployed(t, "compose/compose.yaml")))
	require.Regexp(t, `OUTRIGGER_TOKEN: \w{48}`, run(t, testenv.Tool(t, "docker-compose", "docker-compose"), "--file", compose, "config"))
}

func TestTheProgramsKnowTheUnitsFlags(t *testing.T) {
	t.Parallel()
	for _, unit := range []string{"agent", "collector", "redirect"} {
		commands := regexp.MustCompile(`(?m)^Exec\w+=/usr/local/bin/(.*)$`).FindAllStringSubmatch(readFile(t, deployed(t, "systemd/outrigger-"+unit+".service")), -1)
		require.NotEmpty(t, commands, unit)
		for _, command := range commands {
			words := strings.Fields(command[1])
			words[0] = harness.Bin(t, words[0])
			run(t, append(words, "--help")...)
			require.NotZero(t, harness.Run(t, nil, append(words, "--no-such-flag", "--help")...).Code, "--help must not hide a bad flag")
		}
	}
}
