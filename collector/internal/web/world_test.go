package web_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/app"
	"github.com/outrigger-io/outrigger/collector/internal/keyring"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/collector/internal/store/archive"
	"github.com/outrigger-io/outrigger/collector/internal/store/chtest"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/seal"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

func TestMain(m *testing.M) { chtest.Main(m) }

const twoOwners = `
version: 1
defaults: {health: {interval: 0}, partition_by: ["header:X-Account"]}
apis:
  - {name: red-api, owner: red, match: ["http://127.0.0.1:1/red-api/*"]}
  - {name: blue-api, owner: blue, match: ["http://127.0.0.1:1/blue-api/*"]}
`

// world is a whole collector with no agent, so that nothing is ever sent.
type world struct {
	t     *testing.T
	url   string
	db    *store.DB
	keys  *keyring.Keyring
	admin person
}

// person has a token for REST, and a session for the console.
type person struct {
	w      *world
	token  string
	client *http.Client
}

func newWorld(t *testing.T) *world {
	dir := t.TempDir()
	o := app.Options{
		HTTP: fmt.Sprintf("127.0.0.1:%d", testenv.FreePort(t)), GRPC: "127.0.0.1:0", ClickHouse: chtest.DSN(t), Redis: testenv.Redis(t).URL,
		Policy: filepath.Join(dir, "policy.yaml"), Keyring: filepath.Join(dir, "keyring"),
	}
	o.Operator.AdminToken, o.Operator.AdminName = "the-admin-token-of-this-test", "root"
	require.NoError(t, os.WriteFile(o.Policy, []byte(twoOwners), 0o600))
	require.NoError(t, os.WriteFile(o.Keyring, []byte(seal.NewRingLine()), 0o600))
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() {
		ended <- app.Run(ctx, o, slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})))
	}()
	t.Cleanup(func() { stop(); require.NoError(t, <-ended) })

	w := &world{t: t, url: "http://" + o.HTTP}
	require.Eventually(t, func() bool {
		answer, err := http.Get(w.url + "/readyz")
		return err == nil && answer.Body.Close() == nil && answer.StatusCode == http.StatusOK
	}, 3*time.Minute, 50*time.Millisecond)
	var err error
	w.db, err = store.Open(t.Context(), o.ClickHouse)
	require.NoError(t, err)
	t.Cleanup(func() { w.db.Close() })
	w.keys, err = keyring.Load(o.Keyring)
	require.NoError(t, err)
	w.admin = w.signIn(o.Operator.AdminToken)
	return w
}

func (w *world) signIn(token string) person {
	jar, _ := cookiejar.New(nil)
	p := person{w, token, &http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
	status, _ := p.send("POST /login", "token="+token)
	require.Equal(w.t, http.StatusSeeOther, status)
	return p
}

func (w *world) person(role, owner string) person {
	return w.signIn(w.admin.make("/tokens", fmt.Sprintf(`{"name": "%s-%s", "role": %[2]q, "owners": [%[1]q]}`, owner, role)).Token)
}

// send takes a method and a path. Like a person, it asks again if ClickHouse was too slow.
func (p person) send(route, body string) (status int, answer string) {
	for range 10 {
		if status, answer = p.sendOnce(route, body); status != http.StatusServiceUnavailable {
			break
		}
	}
	return status, answer
}

func (p person) sendOnce(route, body string) (status int, answer string) {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(p.w.t.Context(), method, p.w.url+path, strings.NewReader(body))
	require.NoError(p.w.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if strings.HasPrefix(path, "/api/") && p.token != "" {
		request.Header.Set("Authorization", "Bearer "+p.token)
	}
	response, err := p.client.Do(request)
	require.NoError(p.w.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(p.w.t, err)
	return response.StatusCode, string(text)
}

type made struct {
	ID, Token, State string
	Matched, Total   int
	Items            []struct{ ID, Name string }
}

func (p person) ask(route, body string) (m made) {
	p.w.t.Helper()
	status, answer := p.send(route, body)
	require.Less(p.w.t, status, 300, "%s: %s", route, answer)
	require.NoError(p.w.t, json.Unmarshal([]byte(answer), &m))
	return m
}

func (p person) make(path, body string) made { p.w.t.Helper(); return p.ask("POST /api/v1"+path, body) }
func (p person) get(path string) made        { p.w.t.Helper(); return p.ask("GET /api/v1"+path, "") }

// failed stores a write that the API refused, with the mark in its query, its bodies and its partition.
func (w *world) failed(api, owner, mark string) string {
	id, target, body := call.NewID(), "/"+api+"/"+mark+"?ref="+mark, fmt.Sprintf(`{"who":"%s-body","customer":"ada@example.com"}`, mark)
	row := model.Row{Workload: "shop", Owner: owner, Record: call.Record{
		Kind: call.KindLive, ID: id, API: api, Unlisted: owner == "", Start: call.CreatedAt(id), Method: "POST", URL: "http://127.0.0.1:1" + target,
		Status: 422, Outcome: call.Permanent, Cause: call.CauseStatus, Reason: call.ReasonManualMode, Partition: call.Partition(mark + "-account"),
		Labels:   call.Pairs("customer=" + mark + "\n"),
		Request:  call.Message{ContentType: "application/json", Body: []byte(body), Size: int64(len(body))},
		Response: call.Message{Body: []byte(mark + "-reply")},
	}}
	var err error
	row.Sealed, err = w.keys.Current().For(row.Workload).Seal(id, &seal.Request{
		API: api, Method: "POST", Origin: "http://127.0.0.1:1", Target: target, Body: []byte(body), Header: http.Header{"Content-Type": {"application/json"}},
	})
	require.NoError(w.t, err)
	require.NoError(w.t, archive.New(w.db).InsertRows(w.t.Context(), []model.Row{row}))
	return id.String()
}

func (w *world) value(query string) (value string) {
	require.NoError(w.t, w.db.QueryRow(w.t.Context(), query).Scan(&value))
	return value
}
