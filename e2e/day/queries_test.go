package day

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

// drift allows for the time that passes between a query and the script's sum, in a figure that runs up to now.
const drift = 0.01

// answer holds a query's figures, by "KEY COLUMN". Rows with the same key are added up, and the column "rows" counts them.
type answer struct {
	key     []string
	figures map[string]float64
}

func by(key ...string) *answer { return &answer{key, map[string]float64{}} }

func (a *answer) add(key, column string, value float64) { a.figures[key+" "+column] += value }

func (a *answer) rows(keys ...string) *answer {
	for _, key := range keys {
		a.add(key, "rows", 1)
	}
	return a
}

// answers are the script's own, by the headings of the manual's ready queries.
func (w *world) answers() map[string]*answer {
	promises, incidents, failures := by("api", "team"), by("api", "started_at", "ended_at", "cause"), by("api", "outcome", "cause", "status")
	undelivered, saved, slowest, hosts := by("owner", "api", "state"), by("api"), by("api", "method", "endpoint"), by("host")
	resent, bulk := by("action", "status", "outcome"), by("result")
	for api, owner := range owners {
		f, key := sum(api, 0, dayLength), api+" "+owner
		promises.add(key, "made", float64(f.calls))
		promises.add(key, "availability", f.availability(time.Since(w.origin)))
		promises.add(key, "succeeded", f.success())
		promises.add(key, "down_minutes", f.down.Minutes())
		promises.add(key, "p99", f.quantile(0.99))
		slowest.add(api+" POST /"+api+"/work", "calls", float64(len(f.took)))
		slowest.add(api+" POST /"+api+"/work", "p95", f.quantile(0.95))
		if f.saved > 0 {
			saved.add(api, "saved", float64(f.saved))
			saved.add(api, "retries", 1)
		}
	}
	host, unlisted := must(url.Parse(w.other.URL)).Hostname(), sum("", 0, dayLength)
	hosts.add(host, "made", float64(unlisted.calls))
	slowest.add(host+" POST /work", "calls", float64(unlisted.calls))
	slowest.add(host+" POST /work", "p95", unlisted.quantile(0.95))
	for _, o := range outages {
		const layout = "2006-01-02 15:04:05.000"
		f, key := sum(o.api, o.from, o.to), strings.Join([]string{o.api, w.stamp(o.from, layout), w.stamp(o.to, layout), o.cause}, " ")
		incidents.add(key, "down_minutes", f.down.Minutes())
		incidents.add(key, "calls_affected", float64(f.affected))
		incidents.add(key, "delivered_later", float64(f.saved))
	}
	for _, s := range w.steps {
		if how := recordedAs[s.fate]; how != "" {
			failures.add(s.api+" "+how, "attempts", 1)
		}
		if s.doomed {
			failures.add(s.api+" permanent status 400", "attempts", 1)
		}
		if s.doomed || !s.retried() && s.fate != works && s.fate != cut { // the API did take a write whose reply was cut
			undelivered.add(owners[s.api]+" "+s.api+" failed", "calls", 1)
		}
		if s.retried() && s.api == "crm" {
			resent.rows("bulk_retry 200 delivered")
			bulk.add("delivered", "calls", 1)
		}
	}
	tokens, versions := w.usage(host)
	return map[string]*answer{
		"How many tokens did each team use this month?":      tokens,
		"Which version calls what, and how does it fare?":    versions,
		"Which vendors keep their promise?":                  promises,
		"What were the worst incidents?":                     incidents,
		"How much of the last 7 days was each breaker open?": by("api", "breach").rows("pay 0", "crm 0", "llm 0", "shops 0"),
		"When did a breaker change, and why?": by("api", "to_state", "reason").
			rows("pay open failure_threshold", "pay closed forced", "pay closed override_cleared", "pay open forced", "pay closed override_cleared"),
		"How do calls fail?":                             failures,
		"What is undelivered, and whose is it?":          undelivered,
		"How many calls did retries save, and how late?": saved,
		"Which endpoints are slowest?":                   slowest,
		"Which hosts are not in the policy yet?":         hosts,
		"Who sent a payload again?":                      resent,
		"What did each bulk retry do?":                   bulk,
		"Who paused what, and when was it unhealthy?":    by("api", "state").rows("pay paused", "pay resumed"),
	}
}

func (w *world) usage(unlistedHost string) (tokens, versions *answer) {
	tokens, versions = by("team", "model"), by("api", "version", "endpoint")
	succeeded := map[string]float64{}
	for n, s := range w.steps {
		key := fmt.Sprintf("%s v%d %s", cmp.Or(s.api, unlistedHost), s.carrier(n), path.Join("/", s.api, "work"))
		versions.add(key, "made", 1)
		if s.fate == works {
			succeeded[key]++
		}
		versions.figures[key+" percent_succeeded"] = 100 * succeeded[key] / versions.figures[key+" made"]
		if input, output := s.tokens(); s.api == "llm" && w.origin.Add(s.at).Month() == time.Now().UTC().Month() {
			tokens.add(s.team+" "+s.model, "input_tokens", float64(input))
			tokens.add(s.team+" "+s.model, "output_tokens", float64(output))
		}
	}
	return tokens, versions
}

// recordedAs is the outcome, the cause and the status of each fate that is a failure.
var recordedAs = map[fate]string{
	notFound: "permanent status 404", fails: "transient status 503", hangs: "unknown caller_left 0",
	cut: "delivered cut_body 200", refused: "not_sent breaker_open 0", forced: "not_sent forced_open 0",
}

func (w *world) checkQueries(t *testing.T) {
	manual := string(must(os.ReadFile(filepath.Join(harness.Root(t), "docs/analytics.md"))))
	queries := regexp.MustCompile("(?s)\n### ([^\n]*)\n.*?```sql\n(.*?)\n```").FindAllStringSubmatch(manual, -1)
	require.Len(t, queries, len(w.answers()), "the script answers every ready query")
	for _, query := range queries {
		heading, want := query[1], w.answers()[query[1]]
		require.NotNil(t, want, heading)
		lines := strings.Split(w.db.SQL(t, query[2]+" FORMAT TSVWithNames"), "\n")
		columns, got := strings.Split(lines[0], "\t"), by()
		for _, line := range lines[1:] {
			cells := append(strings.Split(line, "\t"), "1")
			var key []string
			for _, column := range want.key {
				key = append(key, cells[slices.Index(columns, column)])
			}
			for i, column := range append(slices.Clone(columns), "rows") {
				if want.has(column) {
					got.add(strings.Join(key, " "), column, must(strconv.ParseFloat(cells[i], 64)))
				}
			}
		}
		assert.InDeltaMapValues(t, want.figures, got.figures, drift, fmt.Sprintf("%s\nwant %v\n got %v", heading, want.figures, got.figures))
	}
}

func (a *answer) has(column string) bool {
	for name := range a.figures {
		if strings.HasSuffix(name, " "+column) {
			return true
		}
	}
	return false
}
