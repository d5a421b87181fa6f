package web

import (
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

func TestCurlLineGivesBackTheRecordedText(t *testing.T) {
	bash := testenv.Tool(t, "bash", "bash")
	for _, text := range []string{"plain", `it's "$HOME" $(date) \ !! ;`, "@file", "two\nlines\t\x1b[1m é 'q' \\n!", "\u202eabc"} {
		line := curl(http.MethodPost, "http://127.0.0.1/"+text, wire.Attempt{
			Request: wire.Message{Headers: []wire.Header{{Name: "X-Note", Value: text}, {Name: "content-length", Value: "1"}}},
			Bodies:  wire.Bodies{RequestBody: &text},
		})
		require.NotContains(t, line, "\x1b")
		words, err := exec.Command(bash, "-c", `printf '%s\0' `+line).Output()
		require.NoError(t, err)
		require.Equal(t, []string{
			"curl", "--globoff", "--request", "POST", "--url", "http://127.0.0.1/" + text, "--header", "X-Note: " + text, "--data-raw", text, "",
		}, strings.Split(string(words), "\x00"))
	}
}

func TestCurlLineNeverSendsPartOfABody(t *testing.T) {
	for _, request := range []wire.Message{{Truncated: true}, {ContentType: "multipart/form-data"}} {
		line := curl(http.MethodPut, "http://127.0.0.1/", wire.Attempt{Request: request, Bodies: wire.Bodies{RequestBody: new("start")}})
		require.NotContains(t, line, "start")
		require.Contains(t, line, "@request-body")
	}
}

func TestBodiesAreFormattedAndNotChanged(t *testing.T) {
	deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
	for _, c := range []struct{ contentType, encoding, body, want string }{
		{body: `{"z":12345678901234567890,"a":["x\": y",-1e+3]}`, want: "{\n  \"z\": 12345678901234567890,\n  \"a\": [\n    \"x\\\": y\",\n    -1e+3\n  ]\n}"},
		{body: `{"cut":`, want: `{"cut":`},
		{body: deep, want: deep},
		{contentType: "application/x-www-form-urlencoded", body: "a=b+c&d=%zz", want: "a = b c\nd = %zz\n"},
		{encoding: wire.Base64, body: "/wA=", want: "00000000  ff 00" + strings.Repeat(" ", 45) + "|..|\n"},
	} {
		var shown strings.Builder
		for _, token := range messageOf(wire.Message{ContentType: c.contentType}, &c.body, c.encoding).Body {
			shown.WriteString(token.Text)
		}
		require.Equal(t, c.want, shown.String())
	}
}

func TestChartsScaleToTheirData(t *testing.T) {
	require.True(t, trafficChart(wire.Series{}).Empty)
	require.Empty(t, sparkline(wire.Series{}).Paths[0].D)
	c := trafficChart(wire.Series{StepSeconds: 60, Points: []wire.Point{{Traffic: wire.Traffic{Calls: 3000, Errors: 1000}}}})
	require.Equal(t, []string{"4k", "2k", "0"}, c.Y)
	require.Equal(t, "M140.0 500.0h720.0v500.0h-720.0z", c.Paths[0].D)
	require.Equal(t, "M140.0 250.0h720.0v250.0h-720.0z", c.Paths[1].D)
}

func TestTheMostUrgentAPIsComeFirst(t *testing.T) {
	closed := wire.Breaker{State: "closed"}
	page := summarize([]wire.API{
		{Name: "fine", Breaker: closed}, {Name: "paused", Breaker: closed, Paused: true},
		{Name: "down", Breaker: wire.Breaker{State: "half_open"}}, {Name: "host", Unlisted: true},
	}, period{})
	require.Len(t, page.APIs, 3)
	require.Len(t, page.Attention, 2)
	require.Equal(t, "down", page.Attention[0].Name)
}

func TestFormats(t *testing.T) {
	require.Equal(t,
		[]string{"1,234,567", "-123", "<0.01%", "100%", "0%", "1 s", "1h 5m", "in 30s", "Maxed out"},
		[]string{count(1234567), count(-123), percent(0.001), percent(100), percent(0), millis(999.7), duration(65 * time.Minute), relative(time.Unix(30, 0), time.Unix(0, 0)), words("maxed_out")})
}

func TestAnOutageIsOneChangeHoweverManyTrialsFail(t *testing.T) {
	states := wire.Timeline{Since: time.Unix(0, 0), Until: time.Unix(6, 0)}
	for i, state := range []string{"closed", "open", "half_open", "open", "half_open", "closed"} {
		states.Breaker = append(states.Breaker, wire.Span{From: time.Unix(int64(i), 0), To: time.Unix(int64(i+1), 0), State: state})
	}
	changes := timelineOf(states).Changes
	require.Len(t, changes, 2)
	require.Equal(t, wire.Span{From: time.Unix(1, 0), To: time.Unix(5, 0), State: "open"}, changes[1].Span)
}

func TestAnOutageFromBeforeThePeriodIsNoChange(t *testing.T) {
	for _, before := range [][]string{{"open", "half_open", "open", "half_open"}, {"half_open", "open"}} {
		var states wire.Timeline
		for i, state := range append(before, "closed") {
			states.Breaker = append(states.Breaker, wire.Span{From: time.Unix(int64(i), 0), To: time.Unix(int64(i+1), 0), State: state})
		}
		changes := timelineOf(states).Changes
		require.Len(t, changes, 1)
		require.Equal(t, states.Breaker[len(before)], changes[0].Span)
	}
}

func TestATimelineAccountsForEveryChange(t *testing.T) {
	var states wire.Timeline
	for i := range 301 {
		states.Pauses = append(states.Pauses, wire.Span{From: time.Unix(int64(i), 0), State: []string{"resumed", "paused"}[i%2]})
	}
	var page strings.Builder
	require.NoError(t, templates()["api"].ExecuteTemplate(&page, "layout", frame{view: view{"api", "", apiPage{Timeline: timelineOf(states)}}}))
	require.Equal(t, 208, strings.Count(page.String(), `data-label="Became"`))
	require.Contains(t, page.String(), "200 earlier changes")
	require.Contains(t, page.String(), "92 changes from before those are not listed")
}

// These are the states that the browser test does not bring about.
func TestPagesShowTrouble(t *testing.T) {
	began := time.Now().Add(-time.Hour)
	down := wire.API{
		Title: "CRM", Breaker: wire.Breaker{State: "half_open", Mode: "enforce", Breach: true, MaxOpenPercent: 2},
		Health: wire.Health{State: "unhealthy", Since: &began}, Backlog: 600, OldestAt: &began, DrainSeconds: new(60.0),
	}
	outage := timeline{Changes: []change{
		{breakerTrack, wire.Span{State: "open", Detail: "failure_rate"}},
		{breakerTrack, wire.Span{State: "closed", Detail: "override_cleared by on_call"}},
		{healthTrack, wire.Span{State: "unhealthy", Detail: "lookup crm_eu: no such host"}},
	}}
	for want, v := range map[string]view{
		"have been failing for 1h":    {"overview", "", summarize([]wire.API{down}, period{})},
		"drains in 1m once released":  {"overview", "", summarize([]wire.API{down}, period{})},
		"Failure rate":                {"api", "", apiPage{API: apiRow{API: down}, Timeline: outage}},
		"Override cleared by on_call": {"api", "", apiPage{API: apiRow{API: down}, Timeline: outage}},
		"lookup crm_eu":               {"api", "", apiPage{API: apiRow{API: down}, Timeline: outage}},
		"1970-01-01 00:01:00 UTC":     {"preview", "", wire.Bulk{Filter: wire.CallFilter{Until: time.Unix(60, 0)}, BulkCounts: wire.BulkCounts{Unsafe: 2}}},
		"certificate 3 times":         {"agents", "", []wire.Agent{{TrustFailures: map[string]uint64{"crm": 3}, Problems: []wire.AgentProblem{{API: "crm"}}}}},
		"The next retry is due":       {"call", "", callPage{CallDetail: wire.CallDetail{Call: wire.Call{NextRetryAt: new(time.Now().Add(time.Hour))}}}},
		"The fault is in Outrigger":   {"overview", "", summarize([]wire.API{{Health: wire.Health{State: "unhealthy", OwnFault: true}}}, period{})},
		"single sign-on":              {"login", "", loginPage{OIDC: true}},
	} {
		var page strings.Builder
		require.NoError(t, templates()[v.Template].ExecuteTemplate(&page, "layout", frame{view: v, User: wire.Identity{Name: "ada", Role: model.Admin}}))
		require.Contains(t, page.String(), want)
	}
}
