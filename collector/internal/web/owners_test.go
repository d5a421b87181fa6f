package web_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/auth"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store/admin"
	"github.com/outrigger-io/outrigger/collector/internal/store/archive"
	"github.com/outrigger-io/outrigger/collector/internal/web"
)

// furnish gives an owner one of everything, with the mark in all that is private. It fills a probe's blanks with them.
func (w *world) furnish(owner, mark string) (person, *strings.Replacer) {
	api, p := owner+"-api", w.person("admin", owner)
	id := w.failed(api, owner, mark)
	w.failed(api, owner, mark)
	noted := fmt.Sprintf(`{"q": "%s-none", "note": %[1]q, "dry_run": %%t}`, mark)
	bulk, preview := p.make("/bulk-retries", fmt.Sprintf(noted, false)), p.make("/bulk-retries", fmt.Sprintf(noted, true))
	erasure := p.make("/erasures", fmt.Sprintf(`{"value": "nobody@example.com", "dry_run": true, "note": %q}`, mark))
	p.make("/tokens", fmt.Sprintf(`{"name": "%s-token", "owners": [%q]}`, mark, owner))
	p.make("/tokens", fmt.Sprintf(`{"name": "%s-spare", "owners": [%[1]q]}`, owner))
	p.make("/apis/"+api+"/pause", fmt.Sprintf(`{"partition": "%s-account", "note": %[1]q}`, mark))
	require.Eventually(w.t, func() bool {
		return w.value("SELECT toString(count()) FROM usage_hours WHERE api = '"+api+"'") != "0"
	}, time.Minute, 50*time.Millisecond)
	return p, strings.NewReplacer(
		"/incidents/{id}", "/incidents/"+w.incident(api, owner), "/calls/{id}", "/calls/"+id, "/erasures/{id}", "/erasures/"+erasure.ID, "{id}", bulk.ID, "/tokens/{name}", "/tokens/"+owner+"-spare",
		"{name}", api, "{api}", api, "{owner}", owner, "{call}", id, "{preview}", preview.ID, "{act}", "pause", "{$}", "",
	)
}

// incident stores an outage of a moment ago, which no later tracing replaces.
func (w *world) incident(api, owner string) string {
	began := model.Milli(time.Now().Add(-10 * time.Minute).Truncate(time.Minute).UnixMilli())
	part := model.OutagePart{Began: began, Through: began + 5000, Lapses: began + 5000}
	hour := archive.TracedHour{API: api, Owner: owner, Hour: began - began%3_600_000, Parts: []model.OutagePart{part}}
	require.NoError(w.t, archive.New(w.db).PutOutages(w.t.Context(), time.Now().Add(time.Hour), []archive.TracedHour{hour}))
	return w.value("SELECT toString(id) FROM incidents WHERE api = '" + api + "'")
}

func (w *world) served() (rest []string) {
	var document struct {
		Paths map[string]map[string]json.RawMessage
	}
	_, text := w.admin.send("GET /api/openapi.json", "")
	require.NoError(w.t, json.Unmarshal([]byte(text), &document))
	for path, methods := range document.Paths {
		for method := range methods {
			rest = append(rest, strings.ToUpper(method)+" "+strings.TrimPrefix(path, "/api/v1"))
		}
	}
	return rest
}

// TestEveryRouteKeepsToItsOwners has red's admin try each route, on red's things and on blue's.
func TestEveryRouteKeepsToItsOwners(t *testing.T) {
	w := newWorld(t)
	const advice = "say in routes_test.go what each route does for an owner's people"
	require.ElementsMatch(t, w.served(), slices.Collect(maps.Keys(restRoutes)), advice)
	require.ElementsMatch(t, web.Patterns(), slices.Collect(maps.Keys(consoleRoutes)), advice)
	red, ours := w.furnish("red", "OURS")
	_, theirs := w.furnish("blue", "THEIRS")
	probes := maps.Clone(consoleRoutes)
	for route, p := range restRoutes {
		probes[strings.Replace(route, " ", " /api/v1", 1)] = p
	}
	try := func(route string, p probe, things *strings.Replacer) (int, string) {
		if route == "/" {
			route = "GET /nowhere"
		}
		status, answer := red.send(things.Replace(route+"?"+strings.Trim(p.query+"&"+p.always, "&")), things.Replace(p.body))
		assert.NotContains(t, answer, "THEIRS", route)
		assert.Less(t, status, http.StatusInternalServerError, "%s: %s", route, answer)
		return status, answer
	}

	const changes = "SELECT toString(count()) FROM audit WHERE result != 'refused' AND action NOT IN ('payload_view', 'erase', 'policy_change')"
	before := w.value(changes)
	for route, p := range probes {
		if p.rule == open {
			continue
		}
		status, answer := try(route, p, theirs)
		assert.Equal(t, p.rule >= aimed, status == http.StatusForbidden, "%s on blue's gave %d: %.300s", route, status, answer)
		if p.rule == filtered {
			p.query = ""
			_, answer = try(route, p, theirs)
		}
		if p.rule == filtered || p.rule == listed {
			assert.Contains(t, answer, "OURS", route)
		}
	}
	require.Equal(t, before, w.value(changes))
	require.Equal(t, "0", w.value("SELECT toString(count()) FROM facts"))

	for route, p := range probes {
		if p.rule != open {
			status, answer := try(route, p, ours)
			assert.Equal(t, p.rule == global, status == http.StatusForbidden, "%s on red's gave %d: %.300s", route, status, answer)
		}
	}
}

func idsOf(m made) (ids []string) {
	for _, item := range m.Items {
		ids = append(ids, item.ID)
	}
	return ids
}

func TestWhoseCallsTheyAre(t *testing.T) {
	w := newWorld(t)
	own := []string{w.failed("red-api", "red", "OURS"), w.failed("renamed-since", "red", "OURS")}
	others := map[string]string{
		"another's": w.failed("blue-api", "blue", "THEIRS"), "unlisted": w.failed("127.0.0.1", "", "THEIRS"),
		"from before red had the name": w.failed("red-api", "blue", "THEIRS"), "handed on": w.failed("blue-api", "red", "THEIRS"),
	}
	operator, viewer, teamAdmin := w.person("operator", "red"), w.person("viewer", "red"), w.person("admin", "red")
	forbidden := func(p person, route, body string) {
		status, answer := p.send(route, body)
		assert.Equal(t, http.StatusForbidden, status, "%s %s: %s", route, body, answer)
	}
	for _, query := range []string{"", "bodies=true", "state=failed", "q=ada@example.com", "q=-body&status=422"} {
		assert.ElementsMatch(t, own, idsOf(operator.get("/calls?"+query)), query)
	}
	assert.Empty(t, operator.get("/calls?q=THEIRS-body").Items)
	assert.Empty(t, viewer.get("/calls?q=OURS-body").Items)
	assert.Equal(t, 2, operator.get("/undelivered").Total)
	forbidden(viewer, "GET /api/v1/calls?bodies=true", "")
	forbidden(operator, "GET /api/v1/calls?owner=blue", "")
	for name, id := range others {
		assert.Empty(t, operator.get("/calls?q="+id).Items, name)
		forbidden(operator, "POST /api/v1/calls/"+id+"/retry", "")
	}

	// As single sign-on makes them: a viewer of everything, and red's operator.
	secret, hash := auth.NewToken()
	require.NoError(t, admin.New(w.db).PutSession(t.Context(), model.Session{
		Hash: hash, Name: "ada@example.com", Role: model.Viewer, Teams: model.Teams{"red": model.Operator}, ExpiresAt: time.Now().Add(12 * time.Hour),
	}))
	both := w.signIn(viewer.token)
	site, _ := url.Parse(w.url)
	both.client.Jar.SetCookies(site, []*http.Cookie{{Name: "outrigger_session", Value: secret}})
	both.token = ""
	assert.Len(t, both.get("/calls").Items, 6)
	assert.ElementsMatch(t, own, idsOf(both.get("/calls?q=ada@example.com")))
	assert.ElementsMatch(t, own, idsOf(both.get("/calls?bodies=true")))
	w.admin.make("/bulk-cancels", `{"q": "THEIRS-body-none"}`)
	for _, path := range []string{"/api/v1/calls?q=THEIRS", "/api/v1/undelivered", "/api/v1/audit", "/bulk-retries", "/calls/" + others["another's"], "/calls/" + others["handed on"]} {
		status, answer := both.send("GET "+path, "")
		assert.Equal(t, http.StatusOK, status, path)
		assert.NotRegexp(t, "THEIRS-(body|reply)", answer, path)
	}

	for _, wider := range []string{`"role": "viewer"`, `"owners": ["red", "blue"]`, `"workload": "shop"`} {
		forbidden(teamAdmin, "POST /api/v1/tokens", `{"name": "wide", `+wider+"}")
	}
	for _, blank := range []string{`[]`, `[" "]`} {
		status, _ := w.admin.send("POST /api/v1/tokens", `{"name": "wide", "owners": `+blank+"}")
		assert.Equal(t, http.StatusBadRequest, status)
	}
	stored := model.Role(w.value("SELECT role FROM tokens WHERE name = 'red-admin'"))
	assert.False(t, stored.Allows(model.Viewer), "a collector that knows no owners reads the column as it is")

	assert.Equal(t, 2, operator.make("/bulk-cancels", `{}`).Matched)
	w.admin.make("/apis/blue-api/pause", `{"note": "for ada@example.com"}`)
	erasure := teamAdmin.make("/erasures", `{"value": "ada@example.com"}`)
	require.Eventually(t, func() bool {
		return w.value("SELECT toString(min(phase)) FROM erasures FINAL") >= "2"
	}, 2*time.Minute, 100*time.Millisecond)
	assert.Equal(t, 2, teamAdmin.get("/erasures/"+erasure.ID).Matched)
	assert.Equal(t, "4", w.value("SELECT toString(count()) FROM calls WHERE state = 'failed' AND request_body LIKE '%THEIRS%ada@%'"))
	assert.Equal(t, "0", w.value("SELECT toString(count()) FROM calls WHERE request_body LIKE '%OURS%'"))
	assert.Equal(t, "for ada@example.com", w.value("SELECT note FROM audit WHERE action = 'pause'"))
}
