package operator

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

const noSuchID = "01900000-0000-7000-8000-000000000000"

func repoFile(t *testing.T, path string) string {
	text, err := os.ReadFile(filepath.Join(harness.Root(t), path))
	require.NoError(t, err)
	return string(text)
}

// testRoutes holds the manual's table of routes and roles to what the collector does.
func (s system) testRoutes(t *testing.T) {
	t.Parallel()
	require.Equal(t, http.StatusUnauthorized, harness.Send(t, nil, http.MethodGet, s.API+"/api/openapi.json", "").Status)
	var document struct{ Paths map[string]map[string]any }
	harness.Send(t, nil, http.MethodGet, s.API+"/api/openapi.json", "", "Authorization", "Bearer "+s.Token).Decode(t, &document)
	var served, documented []string
	for path, methods := range document.Paths {
		for method := range methods {
			served = append(served, strings.ToUpper(method)+" "+strings.TrimPrefix(path, "/api/v1"))
		}
	}

	viewer := withToken(t, s.REST, body{"name": "route-viewer"})
	operator := withToken(t, s.REST, body{"name": "route-operator", "role": "operator"})
	tooLow := map[string]harness.REST{"operator": viewer, "admin": operator}
	bodies := map[string]any{
		"POST /erasures":        body{"value": "user-10"},
		"POST /policy-checks":   body{"policy": "version: 1"},
		"POST /restore/release": body{"id": noSuchID}, "POST /bulk-retries": body{}, "POST /bulk-cancels": body{},
		"POST /tokens": body{"name": "x"}, "POST /apis/{name}/breaker": body{"state": "open"},
	}
	for _, row := range regexp.MustCompile("(?m)^\\| `([A-Z]+ /.*?)` \\| (\\w+) \\|").FindAllStringSubmatch(repoFile(t, "docs/reference/rest.md"), -1) {
		documented = append(documented, row[1])
		route, request := strings.NewReplacer("{id}", noSuchID, "{name}", "roles").Replace(row[1]), bodies[row[1]]
		do[problem](t, harness.REST{API: s.API}, http.StatusUnauthorized, route, request)
		switch client, restricted := tooLow[row[2]]; {
		case restricted:
			do[problem](t, client, http.StatusForbidden, route, request)
		case strings.Contains(route, noSuchID), route == "GET /restore": // there has been none
			do[problem](t, viewer, http.StatusNotFound, route, nil)
		default:
			require.NotContains(t, listsOf(do[body](t, viewer, http.StatusOK, route, request)), nil, "%s has a null list", route)
		}
	}
	require.NotEmpty(t, served)
	require.ElementsMatch(t, served, documented)
}

// listsOf returns the fields of an answer that hold lists.
func listsOf(answer body) (lists []any) {
	for _, name := range []string{"items", "points", "breaker", "health"} {
		if value, present := answer[name]; present {
			lists = append(lists, value)
		}
	}
	return lists
}

func (s system) testBadRequests(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		route     string
		body      any
		parameter string
	}{
		{"GET /calls?state=lost", nil, "state"},
		{"GET /calls?stat=failed", nil, "stat"},
		{"GET /calls?status=abc", nil, "status"},
		{"GET /calls?since=soon", nil, "since"},
		{"GET /calls?limit=1001", nil, "limit"},
		{"GET /calls?limit=0", nil, "limit"},
		{"GET /calls?cursor=x", nil, "cursor"},
		{"GET /calls/7", nil, "id"},
		{"GET /audit?action=dance", nil, "action"},
		{"GET /report?since=1h&until=2h", nil, "until"},
		{"POST /bulk-retries", body{"states": []string{"lost"}}, "states"},
		{"POST /bulk-retries", body{"state": "failed"}, "state"},
		{"POST /bulk-retries", body{"since": "soon"}, "since"},
		{"POST /apis/roles/breaker", body{"state": "ajar"}, "state"},
		{"POST /apis/roles/breaker", body{"state": "open", "for": "-1h"}, "for"},
		{"POST /apis/roles/pause", body{"note": strings.Repeat("x", 2001)}, "note"},
		{"POST /tokens", body{"name": "ada@example.com"}, "name"},
		{"POST /tokens", body{"name": "ada", "role": "root"}, "role"},
		{"POST /tokens", body{"name": "ada", "role": "agent"}, "workload"},
	} {
		require.Equal(t, c.parameter, do[problem](t, s.REST, http.StatusBadRequest, c.route, c.body).Parameter, c.route)
	}
	do[problem](t, s.REST, http.StatusRequestEntityTooLarge, "POST /apis/roles/pause", body{"note": strings.Repeat("x", 70_000)})
	do[problem](t, s.REST, http.StatusNotFound, "POST /apis/nothing/pause", nil)
	do[problem](t, s.REST, http.StatusNotFound, "GET /nothing", nil)
	do[problem](t, s.REST, http.StatusMethodNotAllowed, "DELETE /calls", nil)
	for _, route := range []string{"GET /calls", "GET /audit"} {
		require.Equal(t, "api", do[problem](t, s.REST, http.StatusBadRequest, route+"?api=%27%5C%00%FF", nil).Parameter)
	}
	for _, odd := range []string{"since=0001-01-02&until=9999-12-31", "until=1900-01-01", "since=9999-01-01"} {
		get[list[call]](t, s.REST, "/calls?"+odd)
		get[list[entry]](t, s.REST, "/audit?"+odd)
	}
}

func (s system) testRoles(t *testing.T) {
	t.Parallel()
	id := s.post(t, "roles", http.StatusOK, 1)[0]
	viewer := withToken(t, s.REST, body{"name": "vera", "role": "viewer"})
	operator := withToken(t, s.REST, body{"name": "otto", "role": "operator", "expires_in": "90d"})
	do[problem](t, s.REST, http.StatusConflict, "POST /tokens", body{"name": "otto"})
	require.NotContains(t, s.SQL(t, "SELECT * FROM tokens")+s.SQL(t, "SELECT * FROM audit")+s.Log("collector"), operator.Token)

	require.NotContains(t, viewer.Do(t, http.MethodGet, "/calls/"+id, nil).Body, `\"order\"`)
	require.JSONEq(t, `{"status":200,"order":0}`, *get[call](t, operator, "/calls/"+id).RequestBody)
	require.Equal(t, "otto", settled(t, viewer, "action=payload_view&target="+id, "ok").Actor)

	do[body](t, s.REST, http.StatusOK, "DELETE /tokens/otto?note=left", nil)
	do[problem](t, operator, http.StatusUnauthorized, "GET /me", nil)
	revoked := settled(t, viewer, "action=token_revoke&target=otto", "ok")
	require.Equal(t, "local left", revoked.Actor+" "+revoked.Note)
}
