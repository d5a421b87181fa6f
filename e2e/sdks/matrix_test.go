package sdks

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

// sdk is one vendor's SDK in one language, and how it behaves.
type sdk struct {
	language, name string
	vendor         vendor
	attempts       int    // that it makes at a 503
	says           string // in its error, when the breaker is open
	short          bool   // it runs without -all
}

const (
	breakerOpen = "Outrigger: The API's circuit breaker is open"
	queued      = "Outrigger: This call repeats one that is already queued"
)

var sdks = []sdk{
	{"node", "stripe", stripe, 3, breakerOpen, true},
	{"node", "openai", openai, 3, breakerOpen, true},
	{"node", "slack", slack, 3, "statusCode = 503", true},
	{"node", "twilio", twilio, 1, breakerOpen, false},
	{"node", "aws", aws, 3, queued, false},
	{"python", "stripe", stripe, 3, breakerOpen, true},
	{"python", "stripe_aiohttp", stripe, 3, breakerOpen, false},
	{"python", "openai", openai, 3, breakerOpen, false},
	{"python", "slack", slack, 3, queued, false},
	{"python", "twilio", twilio, 1, breakerOpen, false},
	{"python", "aws", aws, 5, queued, false},
	{"go", "stripe", stripe, 1, breakerOpen, false},
	{"go", "openai", openai, 3, "503 Service Unavailable", false},
	{"go", "slack", slack, 3, "503 Service Unavailable", false},
}

// programs give the command, in each language, that takes an SDK's name.
var programs = map[string]func(*testing.T) []string{
	"node":   func(t *testing.T) []string { return []string{node(t), "testdata/node/call.cjs"} },
	"python": func(t *testing.T) []string { return []string{python(t), "testdata/python/call.py"} },
	"go": func(t *testing.T) []string {
		return []string{installed(t, filepath.Join(harness.Root(t), ".tools/sdks-go"))}
	},
}

// cell is one SDK in one scenario, with an API and a stand-in of its own. Only
// the agent trusts the stand-in's certificate, so no call can go round it.
type cell struct {
	sdk
	api     string
	standIn *standIn
	stack   *harness.Stack
	secret  string
}

// outcome is what the application got from its SDK.
type outcome struct{ ID, Error string }

// running bounds the programs that run at once. They mostly sleep between attempts.
var running = make(chan struct{}, 4*runtime.NumCPU())

func (c *cell) write(t *testing.T, env ...string) (got outcome) {
	t.Helper()
	command := underExec(t, c.stack, append(programs[c.language](t), c.name)...)
	running <- struct{}{}
	defer func() { <-running }()
	result := harness.Run(t, append(clean("BASE_URL="+c.standIn.URL, "SECRET="+c.secret, "NOTE="+note), env...), command...)
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &got), result.Stdout+result.Stderr)
	t.Logf("%+v", got)
	return got
}

// query selects from the records of the SDK's attempts.
func (c *cell) query(columns string) string {
	return fmt.Sprintf("SELECT %s FROM calls WHERE api = '%s' AND method = 'POST'", columns, c.api)
}

func (c *cell) explainFailure(t *testing.T) {
	if !t.Failed() {
		return
	}
	t.Log("calls:\n" + c.stack.SQL(t, c.query("created_at, state, reason, duplicate_of")))
	t.Log("breaker:\n" + c.stack.SQL(t, "SELECT * FROM breaker_events WHERE api = '"+c.api+"'"))
	for _, request := range c.standIn.Requests() {
		t.Log(request.Time.Format(time.TimeOnly), request.Method, request.URI, request.Status)
	}
}

func TestSDKs(t *testing.T) {
	t.Parallel()
	secret, policy := "sk_"+rand.Text(), "version: 1\napis:\n"
	cells := map[*cell]scenario{}
	for _, sdk := range sdks {
		for _, scenario := range scenarios {
			if !*all && !sdk.short {
				continue
			}
			programs[sdk.language](t)
			c := &cell{sdk: sdk, standIn: startStandIn(t, sdk.vendor), secret: secret}
			c.api = strings.ReplaceAll(sdk.language+"."+sdk.name+"."+scenario.name, "_", "-")
			policy += fmt.Sprintf("  - {name: %s, preset: %s, match: [%q], tls: {ca_file: %q}, retry: {mode: %s}}\n",
				c.api, sdk.vendor.preset, c.standIn.URL, c.standIn.CAFile, scenario.mode)
			cells[c] = scenario
		}
	}
	stack := harness.Up(t, policy)

	// Not t.Parallel, whose limit would have cells wait out each other's backoff.
	var group sync.WaitGroup
	for c, scenario := range cells {
		c.stack = stack
		group.Go(func() {
			t.Run(c.api, func(t *testing.T) {
				defer c.explainFailure(t)
				scenario.run(t, c)
			})
		})
	}
	group.Wait()

	t.Run("no credential is stored", func(t *testing.T) {
		basic := base64.StdEncoding.EncodeToString([]byte("AC" + strings.Repeat("0", 32) + ":" + secret)) // Twilio's
		require.Empty(t, tablesHolding(t, stack, secret))
		require.Empty(t, tablesHolding(t, stack, basic))
		require.Contains(t, tablesHolding(t, stack, note), "calls")
		for _, log := range []string{"agent-0", "collector"} {
			require.NotContains(t, stack.Log(log), secret)
		}
	})
}

func tablesHolding(t *testing.T, stack *harness.Stack, text string) []string {
	tables := strings.Fields(stack.SQL(t, "SELECT name FROM system.tables WHERE database = currentDatabase() AND (engine LIKE '%MergeTree' OR name = 'calls')"))
	return slices.DeleteFunc(tables, func(table string) bool {
		return !strings.Contains(stack.SQL(t, "SELECT * FROM `"+table+"` FORMAT RowBinary"), text)
	})
}
