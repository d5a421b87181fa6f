package day

import (
	"encoding/csv"
	"fmt"
	"html"
	"net/http"
	"net/http/cookiejar"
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

const month = 30 * 24 * time.Hour

func TestAScriptedDay(t *testing.T) {
	w := start(t)
	w.replay(t)
	// The figures trail the calls. Once nothing is left to count, they must be right at the first asking.
	w.db.WaitSQL(t, "SELECT count() FROM calls WHERE state = 'success' AND retry_count > 0", strconv.Itoa(sum("pay", 0, dayLength).saved+sum("crm", 0, dayLength).saved))
	w.db.WaitSQL(t, "SELECT count() FROM calls WHERE state = 'retrying'", "0")
	for _, marks := range []string{"rollup_marks GROUP BY minute", "usage_marks GROUP BY minute", "sign_marks GROUP BY start", "span_marks WHERE start < now() - 3600 GROUP BY start"} {
		w.awaitCounted(t, marks)
	}
	t.Run("report", w.checkReport)
	t.Run("incidents", w.checkIncidents)
	t.Run("console", w.checkConsole)
	t.Run("ready queries", w.checkQueries)
	t.Run("gauges and alerts", w.checkGauges)
}

// awaitCounted waits for as long as the minutes left to count grow fewer.
func (w *world) awaitCounted(t *testing.T, marks string) {
	stale := func() int {
		return must(strconv.Atoi(w.db.SQL(t, "SELECT count() FROM (SELECT 1 FROM "+marks+" HAVING max(marked_at) >= max(counted_at))")))
	}
	for left := stale(); left > 0; left = stale() {
		harness.Eventually(t, "progress in "+marks, func() bool { time.Sleep(300 * time.Millisecond); return stale() < left })
	}
}

func (w *world) cli(t *testing.T, args ...string) string {
	result := harness.Run(t, []string{"OUTRIGGER_URL=" + w.API, "OUTRIGGER_TOKEN=" + w.Token, "TZ=UTC"}, append([]string{harness.Bin(t, "outrigger")}, args...)...)
	require.Zero(t, result.Code, result.Stderr)
	return result.Stdout
}

func (w *world) stamp(at time.Duration, layout string) string { return w.origin.Add(at).Format(layout) }

func (w *world) checkReport(t *testing.T) {
	// The second period begins in one outage and ends in another.
	for _, p := range [][2]time.Duration{{0, dayLength}, {hm(3, 10), hm(9, 40)}} {
		args := []string{"report", "--since", w.stamp(p[0], time.RFC3339), "--until", w.stamp(p[1], time.RFC3339)}
		rows, text := must(csv.NewReader(strings.NewReader(w.cli(t, append(args, "--format", "csv")...))).ReadAll()), w.cli(t, args...)
		t.Log("\n" + text)
		require.Len(t, rows, 1+len(owners))
		for _, row := range rows[1:] {
			api, length := row[2], p[1]-p[0]
			f := sum(api, p[0], p[1])
			want := map[string]float64{
				"calls": float64(f.calls), "errors": float64(f.calls - f.succeeded), "api_failures": float64(f.apiFailures), "fast_fails": float64(f.fastFails),
				"availability_percent": f.availability(length), "success_percent": f.success(), "down_seconds": f.down.Seconds(), "observed_seconds": length.Seconds(),
				"p50_ms": f.quantile(0.5), "p95_ms": f.quantile(0.95), "p99_ms": f.quantile(0.99), "retries": 0, "open_percent": 0, "max_open_percent": 2,
			}
			if objective := objectives[api]; objective > 0 {
				want["slo_percent"], want["budget_left_percent"] = objective, f.budgetLeft(objective, length)
			}
			got := map[string]float64{}
			for i, cell := range row {
				if value, err := strconv.ParseFloat(cell, 64); err == nil {
					got[rows[0][i]] = value
				}
			}
			assert.InDeltaMapValues(t, want, got, 1e-6, "%s: %v", api, got)
			assert.Regexp(t, fmt.Sprintf(`%s +%s +%d +%d +%d +%.3f%% +%.3f%% +%s `,
				api, owners[api], f.calls, f.apiFailures, f.fastFails, f.availability(length), f.success(), f.down), text)
		}
	}
}

type incident struct {
	ID, API, Owner, Cause string
	StartedAt             time.Time `json:"started_at"`
	EndedAt               time.Time `json:"ended_at"`
	DownSeconds           float64   `json:"down_seconds"`
	Affected              int       `json:"calls_affected"`
	Saved                 int       `json:"delivered_later"`
}

func (w *world) incidents(t *testing.T) (all []incident) {
	for cursor, more := "", true; more; more = cursor != "" {
		var page struct {
			Items []incident
			Next  string
		}
		w.Get(t, "/incidents?limit=3&cursor="+cursor, &page)
		all, cursor = append(all, page.Items...), page.Next
	}
	require.Len(t, all, len(outages), "%+v", all)
	return all
}

func (w *world) checkIncidents(t *testing.T) {
	list := w.cli(t, "incidents")
	for i, got := range w.incidents(t) {
		o := outages[i]
		f := sum(o.api, o.from, o.to)
		assert.Equal(t, incident{got.ID, o.api, owners[o.api], o.cause, w.origin.Add(o.from), w.origin.Add(o.to), f.down.Seconds(), f.affected, f.saved}, got)
		from, to := w.stamp(o.from, time.DateTime), w.stamp(o.to, time.DateTime)
		assert.Regexp(t, fmt.Sprintf(`%s +%s +%s +%s +%s +%d +%d `, got.ID, o.api, from, to, f.down, f.affected, f.saved), list)
		story := w.cli(t, "incidents", got.ID)
		t.Log("\n" + story)
		assert.Contains(t, story, fmt.Sprintf("%d affected, %d delivered later, 0 still waiting", f.affected, f.saved))
		assert.Regexp(t, fmt.Sprintf(`(?s)%s +\+0s +The outage began.*%s +\+%s +The outage ended`, from, to, f.down), story)
	}
}

func (w *world) checkConsole(t *testing.T) {
	browser := &http.Client{Jar: must(cookiejar.New(nil)), Transport: &http.Transport{DisableKeepAlives: true}}
	harness.Send(t, browser, http.MethodPost, w.API+"/login", "token="+w.Token, "Content-Type", "application/x-www-form-urlencoded")
	read := func(path string) string {
		page := harness.Send(t, browser, http.MethodGet, w.API+path, "")
		require.Equal(t, http.StatusOK, page.Status, page.Body)
		return strings.Join(strings.Fields(html.UnescapeString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(page.Body, " "))), " ")
	}
	brief := func(d time.Duration) string { // as 1h 20m
		return strings.TrimSpace(strings.NewReplacer("h0m0s", "h", "m0s", "m", "h", "h ").Replace(d.String()))
	}
	period := fmt.Sprintf("?since=%s&until=%s", w.stamp(0, time.RFC3339), w.stamp(dayLength, time.RFC3339))
	overview := read("/" + period)
	assert.Contains(t, overview, fmt.Sprintf("Calls %d in this period", len(w.steps)))
	for api := range owners {
		f, page := sum(api, 0, dayLength), read("/apis/"+api+period)
		available := fmt.Sprintf("%.3f%% %.3f%% of calls succeeded", f.availability(dayLength), f.success())
		assert.Contains(t, overview, fmt.Sprintf(" %d %s", f.calls, available))
		assert.Contains(t, page, available)
		assert.Contains(t, page, fmt.Sprintf("Calls %d in this period", f.calls))
		assert.Contains(t, page, fmt.Sprintf("%d calls: %d by the API, %d failed fast", f.calls-f.succeeded, f.apiFailures, f.fastFails))
		assert.Contains(t, page, fmt.Sprintf("Latency p95 %g ms p50 %g ms", f.quantile(0.95), f.quantile(0.5)))
		if left := f.budgetLeft(objectives[api], month); objectives[api] > 0 {
			budget := map[bool]string{true: "None", false: fmt.Sprintf("%.1f%%", left)}[left < 0]
			assert.Contains(t, page, fmt.Sprintf("Budget left %s down for %s of the", budget, brief(f.down)))
		}
	}
	usage, byTeam := read("/usage?api=llm&by=label:team&since=2d"), map[string][4]int{}
	for _, s := range w.steps {
		input, output := s.tokens()
		n := byTeam[s.team]
		byTeam[s.team] = [4]int{n[0] + 1, n[1] + map[fate]int{works: 1}[s.fate], n[2] + input, n[3] + output}
	}
	delete(byTeam, "")
	for team, n := range byTeam {
		assert.Regexp(t, fmt.Sprintf(`%s %d %d 0 (\S+ \S+ ){2}%d %d `, team, n[0], n[1], n[2], n[3]), strings.ReplaceAll(usage, ",", ""))
	}
	list := read("/incidents")
	for i, got := range w.incidents(t) {
		o := outages[i]
		f := sum(o.api, o.from, o.to)
		assert.Regexp(t, fmt.Sprintf(`%s UTC until %s UTC %s %s %s [a-zA-Z]+ [a-zA-Z0-9 ]*[a-z] %d %d `,
			w.stamp(o.from, time.DateTime), w.stamp(o.to, time.DateTime), o.api, owners[o.api], brief(f.down), f.affected, f.saved), list)
		assert.Contains(t, read("/incidents/"+got.ID),
			fmt.Sprintf("Down for %s Calls affected %d failed by the API, or failed fast Delivered later %d", brief(f.down), f.affected, f.saved))
	}
}

// checkGauges reads what the dashboard and the alert rules draw on.
func (w *world) checkGauges(t *testing.T) {
	gauge := func(name, api string) (value float64) {
		line := regexp.MustCompile(fmt.Sprintf(`(?m)^%s\{api=%q\S*owner=%q\S* (\S+)$`, name, api, owners[api]))
		harness.Eventually(t, line.String(), func() bool {
			found := line.FindStringSubmatch(harness.Send(t, nil, http.MethodGet, w.API+"/metrics", "").Body)
			if found != nil {
				value = must(strconv.ParseFloat(found[1], 64))
			}
			return found != nil
		})
		return value
	}
	for api := range owners {
		f := sum(api, 0, dayLength)
		assert.InDelta(t, f.availability(time.Since(w.origin)), gauge("outrigger_availability_percent_7d", api), drift, api)
		assert.Zero(t, gauge("outrigger_incident_ongoing", api), api)
		if objective := objectives[api]; objective > 0 {
			assert.InDelta(t, f.budgetLeft(objective, month), gauge("outrigger_slo_budget_left_percent", api), 1e-6, api)
		}
	}
	assert.Equal(t, 1.0, gauge("outrigger_slo_burning", "crm"), "half an hour within the last six")
	assert.Zero(t, gauge("outrigger_slo_burning", "pay"))
	// Only pay is over its budget. Its breaker tripped minutes after it was listed, which is no breach.
	harness.Eventually(t, "an alert", func() bool { return len(w.alerts.Requests()) > 0 })
	assert.False(t, slices.ContainsFunc(w.alerts.Requests(), func(r harness.Request) bool {
		return !strings.Contains(r.Body, `"event":"slo_breach","api":"pay","owner":"payments"`)
	}), "%+v", w.alerts.Requests())
}
