package plugins

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

// tutorial returns the code blocks of one language from the manual's tutorial.
func tutorial(t *testing.T, language string) (blocks []string) {
	page, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", "plugins.md"))
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(page), "## Write your own")
	for _, m := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, m[1])
	}
	require.NotEmpty(t, blocks)
	return blocks
}

// followTutorial does as the manual says, in a folder outside the workspace.
func followTutorial(t *testing.T, pluginDir string) {
	root, dir := harness.Root(t), t.TempDir()
	sources := tutorial(t, "go")
	harness.WriteFile(t, filepath.Join(dir, "main.go"), sources[0])
	harness.WriteFile(t, filepath.Join(dir, "main_test.go"), sources[1])
	// Known checksums spare the build a visit to the checksum database.
	sums, err := os.ReadFile(filepath.Join(root, "plugins", "go.sum"))
	require.NoError(t, err)
	harness.WriteFile(t, filepath.Join(dir, "go.sum"), string(sums))

	script := exec.CommandContext(t.Context(), "sh", "-ec", tutorial(t, "sh")[0]+"go test -vet=off")
	script.Dir, script.Env = dir, append(os.Environ(), "OUTRIGGER="+root, "PLUGINS="+pluginDir, "GOWORK=off")
	output, err := script.CombinedOutput()
	require.NoError(t, err, string(output))
}

func TestTutorialPlugin(t *testing.T) {
	t.Parallel()
	pluginDir, vendor := t.TempDir(), harness.NewTLSVendor(t)
	policy := strings.ReplaceAll(tutorial(t, "yaml")[0], "https://crm.example.com", vendor.URL) +
		"defaults: {tls: {ca_file: " + vendor.CAFile + "}, retry: {mode: accept_and_queue, backoff: {max: 1s}, max_retries: 1000}}\n"
	s := harness.Up(t, policy, harness.Env("OUTRIGGER_PLUGIN_DIR="+pluginDir))
	client := s.Client(t, 0)

	// Until it is built, it is named as missing and its API's calls wait.
	checked := harness.Run(t, nil, harness.Bin(t, "outrigger"), "check", s.PolicyFile)
	require.Equal(t, 1, checked.Code)
	require.Contains(t, checked.Stderr, ":5: crm: transforms[0]: plugin tenant: outrigger-plugin-tenant does not exist")
	t.Run("agents", func(t *testing.T) {
		harness.Eventually(t, "the agent to name the missing plugin", func() bool {
			return strings.Contains(s.Do(t, http.MethodGet, "/agents", nil).Body, "outrigger-plugin-tenant does not exist")
		})
	})
	require.Equal(t, http.StatusAccepted, harness.Send(t, client, http.MethodPost, vendor.URL+"/leads", "early").Status)

	followTutorial(t, pluginDir)
	checked = harness.Run(t, nil, harness.Bin(t, "outrigger"), "check", "--plugin-dir", pluginDir, s.PolicyFile)
	require.Zero(t, checked.Code, checked.Stderr)
	s.WaitSQL(t, "SELECT state FROM calls", "success")

	require.Equal(t, http.StatusOK, harness.Send(t, client, http.MethodPost, vendor.URL+"/leads", "live").Status)
	refused := harness.Send(t, client, http.MethodDelete, vendor.URL+"/leads/1", "")
	require.Equal(t, http.StatusBadGateway, refused.Status)
	s.WaitSQL(t, "SELECT error FROM records WHERE method = 'DELETE'", "transform tenant: refused: tenant acme may not delete")
	s.WaitSQL(t, "SELECT state FROM calls WHERE method = 'DELETE'", "failed")
	require.Len(t, vendor.Requests(), 2)
	for _, got := range vendor.Requests() {
		require.Equal(t, "acme", got.Header.Get("X-Tenant"))
	}
}

func TestCheck(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"jq", "oauth2", "sign", "sigv4"} {
		harness.Bin(t, "outrigger-plugin-"+name)
	}
	check := func(args ...string) harness.Result {
		return harness.Run(t, nil, append([]string{harness.Bin(t, "outrigger"), "check"}, args...)...)
	}
	good := check(filepath.Join(harness.Root(t), "examples", "transforms.yaml"), "--match", "https://crm.example.com/v2/a", "--match", "https://crm.example.com/v1")
	require.Zero(t, good.Code, good.Stderr)
	require.Contains(t, good.Stdout, "/v2/a: crm\nhttps://crm.example.com/v1: unlisted\n")

	file := harness.PolicyFile(t, `apis:
  - name: crm
    match: crm.example.com
    transforms:
      - {plugin: jq, config: {program: ".a |"}}
      - {plugin: sign, config: {secret: hunter2}}
      - {plugin: oauth2, phase: response}`)
	bad := check(file)
	require.Equal(t, 1, bad.Code)
	require.Contains(t, bad.Stderr, file+":5: crm: transforms[0]: plugin jq: program: ")
	require.Contains(t, bad.Stderr, file+":6: crm: transforms[1]: plugin sign: secret: write it as {file: PATH} or {env: NAME}")
	require.Contains(t, bad.Stderr, file+":7: crm: transforms[2]: plugin oauth2: this plugin transforms only requests")
	require.Zero(t, check("--skip-plugins", file).Code)
}
