package policy

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const mainWithTeams = `include: ["teams/*.yaml"]
teams: [{owner: shop, workloads: ["shop/*"]}]
defaults: {timeout: 7s}
apis: [{name: core, owner: platform, match: core.example.com}]
`

// site is a directory of policy files, and what collectors have stored of them.
type site struct {
	t      *testing.T
	dir    string
	stored map[string]string
}

func newSite(t *testing.T) *site {
	s := &site{t, filepath.Join(t.TempDir(), "odd [name]"), map[string]string{}}
	require.NoError(t, os.MkdirAll(filepath.Join(s.dir, "teams"), 0o700))
	s.write("../policy", mainWithTeams)
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, "teams", name+".yaml") }
func (s *site) write(name, text string) {
	require.NoError(s.t, os.WriteFile(s.path(name), []byte(text), 0o600))
}

func (s *site) start() *Source {
	source, err := NewSource(s.path("../policy"), slog.New(slog.DiscardHandler))
	require.NoError(s.t, err)
	s.share(source)
	return source
}

func (s *site) share(source *Source) {
	for path, text := range source.Recall(maps.Clone(s.stored)) {
		s.stored[path] = text
		source.Saved(path, text)
	}
}

func (s *site) settle(source *Source) {
	for range askAgainAfter {
		source.look()
	}
	s.share(source)
}

func teamText(owner, name, match string) string {
	return fmt.Sprintf("owner: %s\napis:\n  - name: %s\n    match: %q\n", owner, name, match)
}

func listing(source *Source) (text string) {
	for _, api := range source.Current().APIs[1:] {
		text += api.Owner + ":" + api.Name + " "
	}
	for _, trouble := range source.Troubles() {
		text += fmt.Sprintf("!%s,%t ", trouble.Owner, trouble.Kept)
	}
	return strings.TrimSpace(text)
}

func TestTheMainFilesCredentialsGoOnlyToATeamThatItNames(t *testing.T) {
	for setting, credentials := range map[string]string{"transforms": "[{plugin: sign, env: [KEY]}]", "tls": "{cert_file: /a, key_file: /b}"} {
		s := newSite(t)
		s.write("../policy", strings.Replace(mainWithTeams, "timeout: 7s", setting+": "+credentials, 1))
		s.write("shop", teamText("shop", "a", "a.example.com"))
		_, err := Load(s.path("../policy"))
		require.NoError(t, err)

		s.write("pay", teamText("pay", "b", "b.example.com"))
		_, err = Load(s.path("../policy"))
		assert.ErrorContains(t, err, setting+": can reach")
	}
}

func TestWhatATeamsFileMayHold(t *testing.T) {
	t.Setenv("OUTRIGGER_ADMIN_TOKEN", "the-collectors")
	t.Setenv("TEAM_PAY_MENTS__URL", "the-others")
	t.Setenv("TEAM_PAY__URL", "https://hooks.example.com/pay")
	const pay, shop = "owner: pay\napis:\n  - name: a\n    match: a.example.com\n    ", "owner: shop\napis:\n  - name: a\n    match: a.example.com\n    "
	for _, c := range []struct{ file, text, want string }{
		{"any", pay + "health: {url: 'https://a.example.com/up'}\nalerts: [{type: slack, url: '${TEAM_PAY__URL}'}]", ""},
		{"shop", shop + "transforms: [{plugin: sign, env: [KEY]}]\n    retry: {via: shop/relay}", ""},
		{"pay", "owner: pay\napis: [{preset: stripe}]", ""},
		{"pay", "apis: []", `"owner" is missing`},
		{"pay", "owner: ${TEAM_PAY__URL}", "written out"},
		{"pay", "owner: pay\nretention: {calls: 1d}", ":2: retention: holds for every team"},
		{"pay", "owner: pay\n<<: {bypass: [core.example.com]}", "bypass: holds for every team"},
		{"pay", "owner: pay\nteams: [{owner: pay, workloads: '*'}]", "teams: holds for every team"},
		{"pay", "owner: pay\napi: []", `did you mean "apis"`},
		{"pay", "owner: platform", "must be named after it"},
		{"pay", "owner: SHOP", "must be named after it"},
		{"shop", "owner: shop-eu", "must be shop"},
		{"pay", teamText("pay", "a", "*.co.uk"), "match: can reach"},
		{"shop", "owner: Shop.", `is spelt "shop"`},
		{"pay", pay + "owner: shop", ":5: apis[0].owner: differs"},
		{"pay", pay + "title: ${OUTRIGGER_ADMIN_TOKEN}", "only its own variables"},
		{"pay", pay + "title: ${TEAM_PAY_MENTS__URL}", "only its own variables"},
		{"pay", pay + "transforms: [{plugin: sign, env: [KEY]}]", "transforms: can reach"},
		{"pay", pay + "tls: {cert_file: /a, key_file: /b}", "tls: can reach"},
		{"pay", pay + "retry: {via: shop/relay}", "retry.via: can reach"},
		{"pay", pay + "health: {url: 'https://core.example.com/'}", "health.url: can reach"},
		{"pay", pay + "health: {url: 'https://a.example.com:8443/'}", "health.url: can reach"},
		{"pay", pay + "\ndefaults: {proxy: 'http://p.example.com'}", ":6: defaults.proxy: can reach"},
		{"pay", teamText("pay", "a", "*.org"), "match: can reach"},
		{"pay", "owner: pay\nalerts: [{type: slack, url: 'https://a.example.com', owners: [shop]}]", "only of its own"},
		{"pay", "owner: pay\nalerts: [{type: slack, url: 'https://a.example.com', ca_file: /a}]", "file on the collector"},
		{"shop", shop + "workloads: ['*']", "go beyond this team's"},
		{"shop", shop + "retry: {via: pay/relay}", "not one of this team's"},
		{"pay", teamText("pay", "core", "a.example.com"), "policy.yaml:4; rename one"},
		{"pay", "owner: pay\n" + strings.Repeat("#", maxTeamFile), "256KiB"},
	} {
		s := newSite(t)
		s.write(c.file, c.text)
		p, err := Load(s.path("../policy"))
		if c.want != "" {
			assert.ErrorContains(t, err, c.want, "%.200s", c.text)
			continue
		}
		require.NoError(t, err)
		assert.Equal(t, p.APIs[0].Timeout, p.APIs[1].Timeout, "it inherits the main file's defaults")
		assert.Equal(t, c.file != "shop", p.APIs[1].AppliesTo("pay/web"))
		for _, alert := range p.Alerts {
			assert.Equal(t, Alert{Type: Slack, URL: "https://hooks.example.com/pay", Owners: []string{"pay"}, OfTeam: true}, alert)
		}
		alone, err := Load(s.path(c.file))
		require.NoError(t, err)
		assert.Len(t, alone.APIs, 1)
	}
}

func TestNoURLBelongsToTwoFiles(t *testing.T) {
	for pair, clash := range map[[2]string]bool{
		{"x.test", "https://X.test:443/v1/refunds"}: true,
		{"*.x.test", "a.b.x.test/v1"}:               true,
		{"*.x.test", "*.b.x.test"}:                  true,
		{"x.test:*", "http://x.test:8080"}:          true,
		{"x.test:80", "x.test"}:                     true,
		{"x.test/*/a", "x.test/v1/*/b"}:             true,
		{"x.test/a*", "x.test/*b"}:                  true,
		{"x.test/a*", "x.test/b*"}:                  false,
		{"x.test/v1", "x.test/v10"}:                 false,
		{"*.x.test", "x.test"}:                      false,
		{"*.x.test", "ax.test"}:                     false,
		{"x.test:8443", "x.test"}:                   false,
		{"http://x.test", "https://x.test"}:         false,
	} {
		for first := range 2 {
			s := newSite(t)
			s.write("a", teamText("a", "a", pair[first]))
			s.write("b", teamText("b", "b", pair[1-first]))
			_, err := Load(s.path("../policy"))
			if assert.Equal(t, clash, err != nil, "%v: %v", pair, err) && clash {
				assert.Regexp(t, `b\.yaml:4: .*a\.yaml:4 `, err.Error())
			}
		}
	}
}

func TestATeamKeepsItsLastGoodFile(t *testing.T) {
	s := newSite(t)
	s.write("m", teamText("m", "m1", "m.test"))
	s.write(".m", "an editor's copy")
	one := s.start()
	require.Equal(t, "m:m1", listing(one))

	s.write("m", "owner: m\napis: [")
	s.write("z", teamText("z", "z1", "z.test"))
	s.write("a", teamText("a", "thief", "m.test/refunds"))
	s.settle(one)
	require.Equal(t, "m:m1 z:z1 !a,false !m,true", listing(one))
	require.NoError(t, one.Err())
	require.NoError(t, os.Remove(s.path("z")))
	two := s.start()
	require.Equal(t, "m:m1 z:z1 !a,false !m,true !z,true", listing(two), "after a restart")

	// Only the first collector sees the file while it is good.
	s.write("m", teamText("m", "m2", "m.test"))
	s.settle(one)
	s.write("m", "")
	s.settle(one)
	s.settle(two)
	require.Equal(t, one.Current().Version(), two.Current().Version())
	require.NotNil(t, two.Current().API("m2"))

	s.write("../policy", "nonsense: 1")
	s.write("m", teamText("m", "m3", "elsewhere.test"))
	s.write("renamed", teamText("z", "z2", "z.test"))
	s.settle(one)
	require.Error(t, one.Err())
	require.Equal(t, "a:thief m:m3 z:z2", listing(one), "under the last good main file")

	s.write("../policy", strings.Replace(mainWithTeams, "core.example.com", "z.test/a", 1))
	s.write("a", "owner: a")
	s.settle(one)
	require.Regexp(t, `renamed\.yaml:4: .*policy\.yaml:4 `, one.Err().Error())
	s.write("../policy", mainWithTeams)
	require.NoError(t, os.Remove(s.path("a")))
	s.settle(one)
	require.NoError(t, one.Err())
	require.Equal(t, "m:m3 z:z2", listing(one))
	require.Equal(t, "m:m3 z:z2", listing(s.start()))
}

func TestATeamsDraftIsTriedAmongTheRest(t *testing.T) {
	s := newSite(t)
	s.write("a", teamText("a", "a1", "a.test"))
	s.write("b", teamText("b", "b1", "b.test"))
	source := s.start()
	next, err := source.Try(&Draft{Name: "draft", Text: teamText("a", "a2", "a.test")})
	require.NoError(t, err)
	require.Nil(t, next.API("a1"))
	require.Len(t, next.APIs, 3)
	_, err = source.Try(&Draft{Name: "draft", Text: teamText("a", "a1", "b.test")})
	require.ErrorContains(t, err, "b.yaml:4")
	require.Equal(t, "a:a1 b:b1", listing(source))
}

func TestAMisspeltOwnerDoesNotLockItsPeopleOut(t *testing.T) {
	s := newSite(t)
	s.write("payments", teamText("paymnets", "a", "a.test"))
	source := s.start()
	for owner, want := range []string{"payments:a", "payments:a !payments,true"} {
		s.write("payments", teamText([]string{"payments", "paymnets"}[owner], "a", "a.test"))
		s.settle(source)
		require.Equal(t, want, listing(source))
	}
	_, err := (&Draft{Name: "draft", Text: "owner: a\napis: []\napis: []"}).Policy()
	require.EqualError(t, err, "draft:3: apis: already set on line 2; keep one of the two")
}

func TestAVetoStopsOneTeam(t *testing.T) {
	s := newSite(t)
	source, veto := s.start(), errors.New("no such plugin")
	source.Vet(func(_, next *Policy) error {
		if next.API("a") != nil {
			return veto
		}
		return nil
	})
	s.write("a", teamText("a", "a", "a.test"))
	s.write("b", teamText("b", "b", "b.test"))
	s.settle(source)
	require.Equal(t, "b:b !a,false", listing(source))
	veto = nil
	s.settle(source)
	require.Equal(t, "a:a b:b", listing(source))
}
