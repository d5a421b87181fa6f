package operator

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

const (
	rulesFile     = "deploy/helm/outrigger/files/alerts.yaml"
	dashboardFile = "deploy/helm/outrigger/files/dashboard.json"
)

// testAnalytics gives an API an eventful history, in which every query that we ship must find something.
func (s system) testAnalytics(t *testing.T) {
	t.Parallel()
	prometheus := s.startPrometheus(t)
	post(t, s.REST, s.Client(t, 0), harness.NewVendor(t), http.StatusOK, 1) // an unlisted host
	s.post(t, "busy", http.StatusOK, 1)
	s.post(t, "busy", http.StatusServiceUnavailable, 5)
	s.WaitSQL(t, "SELECT count() > 0 FROM breaker_events WHERE api = 'busy' AND scope = 'fleet'", "1")
	s.WaitSQL(t, "SELECT count() FROM incidents WHERE api = 'busy' AND started_at < now64(3) - 1", "1")
	s.vendors["busy"].SetStatus(http.StatusOK)
	id := do[bulk](t, s.REST, http.StatusOK, "POST /bulk-retries", body{"api": "busy"}).ID
	settled(t, s.REST, "target="+id, "delivered")
	s.post(t, "busy", http.StatusNotFound, 1)

	t.Run("manual", s.testManualQueries)
	t.Run("dashboard", func(t *testing.T) {
		var dashboard struct {
			Panels []struct{ Targets []struct{ Expr string } }
		}
		require.NoError(t, json.Unmarshal([]byte(repoFile(t, dashboardFile)), &dashboard))
		require.NotEmpty(t, dashboard.Panels)
		for _, panel := range dashboard.Panels {
			for _, target := range panel.Targets {
				prometheus.await(t, strings.NewReplacer("$api", "busy", "$__rate_interval", "5m").Replace(target.Expr))
			}
		}
	})
	t.Run("the rules' metrics exist", func(t *testing.T) {
		for _, name := range regexp.MustCompile(`outrigger_\w+`).FindAllString(repoFile(t, rulesFile), -1) {
			// These need a cluster and a fault: see e2e/kube and e2e/health.
			if name != "outrigger_pods_without_agent" && name != "outrigger_fault" {
				prometheus.await(t, name)
			}
		}
	})
}

func manualBlocks(t *testing.T, language string) [][]string {
	blocks := regexp.MustCompile("(?s)```"+language+"\n(.*?)\n```").FindAllStringSubmatch(repoFile(t, "docs/analytics.md"), -1)
	require.NotEmpty(t, blocks)
	return blocks
}

// addAnalyst does what the manual says.
func (s system) addAnalyst(t *testing.T) {
	dir := filepath.Join(s.Dir, "clickhouse", "users.d")
	require.NoError(t, os.Mkdir(dir, 0o700))
	harness.WriteFile(t, filepath.Join(dir, "analyst.xml"), manualBlocks(t, "xml")[0][1])
	require.NoError(t, s.Process.Stop())
	s.Process.Restart()
}

// testManualQueries runs the manual's queries as its analyst.
func (s system) testManualQueries(t *testing.T) {
	dsn, err := url.Parse(s.ClickHouse.DSN)
	require.NoError(t, err)
	dsn.User = url.UserPassword("analyst", "choose-a-password")
	analyst := harness.Database{DSN: dsn.String(), HTTP: s.ClickHouse.HTTP}
	for _, block := range manualBlocks(t, "sql") {
		harness.Eventually(t, "rows from "+block[1], func() bool { return analyst.SQL(t, block[1]) != "" })
	}
	for _, forbidden := range []string{"SELECT * FROM tokens", "SELECT * FROM sessions", "TRUNCATE TABLE audit_log"} {
		_, err := analyst.TrySQL(forbidden)
		require.ErrorContains(t, err, "ACCESS_DENIED", forbidden)
	}
	require.Empty(t, s.SQL(t, `SELECT table, name FROM system.columns WHERE database = currentDatabase() AND comment = ''
		AND table IN (SELECT name FROM system.tables WHERE database = currentDatabase() AND engine = 'View')`), "columns with no comment")
}

type prometheus string

func (s system) startPrometheus(t *testing.T) prometheus {
	dir, addr := t.TempDir(), harness.Addr(t)
	config := filepath.Join(dir, "prometheus.yaml")
	harness.WriteFile(t, config, fmt.Sprintf(`
global: {scrape_interval: 1s}
scrape_configs:
  - {job_name: outrigger-collector, static_configs: [{targets: [%q]}]}
  - {job_name: outrigger-agent, static_configs: [{targets: [%q]}]}
`, strings.TrimPrefix(s.API, "http://"), strings.TrimPrefix(s.Agents[0].Admin, "http://")))
	harness.StartProcess(t, []string{
		testenv.Tool(t, "prometheus", "prometheus"), "--config.file=" + config, "--storage.tsdb.path=" + dir, "--web.listen-address=" + addr,
	}, nil, func() bool {
		answer, err := harness.TrySend(nil, http.MethodGet, "http://"+addr+"/-/ready", "")
		return err == nil && answer.Status == http.StatusOK
	})
	return prometheus("http://" + addr)
}

// await waits until a query finds a series.
func (p prometheus) await(t *testing.T, query string) {
	harness.Eventually(t, "a series from "+query, func() bool {
		answer := harness.Send(t, nil, http.MethodGet, string(p)+"/api/v1/query?query="+url.QueryEscape(query), "")
		require.Equal(t, http.StatusOK, answer.Status, answer.Body)
		var found struct{ Data struct{ Result []any } }
		answer.Decode(t, &found)
		return len(found.Data.Result) > 0
	})
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	promtool := testenv.Tool(t, "promtool", "prometheus")
	for _, command := range [][]string{
		{promtool, "check", "rules", filepath.Join(harness.Root(t), rulesFile)},
		{promtool, "test", "rules", filepath.Join(harness.Root(t), "e2e/operator/testdata/alerts.yaml")},
	} {
		result := harness.Run(t, nil, command...)
		require.Zero(t, result.Code, result.Stdout+result.Stderr)
	}
}
