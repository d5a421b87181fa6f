package policy

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite docs/policy.schema.json")

func TestPublishedSchemaIsCurrent(t *testing.T) {
	const path = "../../docs/policy.schema.json"
	if *update {
		require.NoError(t, os.WriteFile(path, Schema(), 0o644))
	}
	published, err := os.ReadFile(path)
	require.NoError(t, err)
	require.True(t, string(Schema()) == string(published), "run: go test ./shared/policy -run Schema -update")
}

func anyURL(string) (string, bool) { return "https://hooks.example.com/x", true }

func TestExamplesAreValid(t *testing.T) {
	paths, err := filepath.Glob("../../examples/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		p, err := Parse(path, text, anyURL)
		require.NoError(t, err)
		require.Empty(t, p.Warnings())
	}
}

func TestPoliciesInTheManualAreValid(t *testing.T) {
	for _, page := range []string{"getting-started.md", "policy.md", "accounts.md", "alerts.md", "analytics.md", "breaker.md", "plugins.md"} {
		text, err := os.ReadFile("../../docs/" + page)
		require.NoError(t, err)
		blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(text), -1)
		require.NotEmpty(t, blocks)
		for _, block := range blocks {
			policy := block[1]
			if !regexp.MustCompile(`(?m)^(apis|alerts):`).MatchString(policy) { // the keys of one API
				policy = "defaults:\n  " + strings.ReplaceAll(policy, "\n", "\n  ")
			}
			_, err := Parse(page, []byte(policy), anyURL)
			require.NoError(t, err, policy)
		}
	}
}

func TestThreeRetriesExample(t *testing.T) {
	p, err := Load("../../examples/three-retries.yaml")
	require.NoError(t, err)
	for _, api := range p.APIs {
		require.NotEqual(t, Manual, api.Retry.Mode)
		require.Equal(t, 3, api.Retry.MaxRetries)
		require.Equal(t, Backoff{Initial: 15 * time.Minute, Factor: 2, Max: time.Hour}, api.Retry.Backoff)
		require.Equal(t, time.Hour, api.Health.Interval)
	}
}
