package auth

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"testing"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store/admin"
	"github.com/outrigger-io/outrigger/collector/internal/store/storetest"
)

// federatedUser has an ID token without groups.
type federatedUser struct {
	userInfo  string
	elsewhere map[string]string
}

func (federatedUser) ID() string                          { return "7" }
func (u federatedUser) Userinfo([]string) ([]byte, error) { return []byte(u.userInfo), nil }

func (u federatedUser) Claims(_ []string, base *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	return struct {
		*mockoidc.IDTokenClaims
		Elsewhere map[string]string   `json:"_claim_names,omitempty"`
		Sources   map[string]struct{} `json:"_claim_sources"`
	}{base, u.elsewhere, map[string]struct{}{"src1": {}}}, nil
}

func TestOIDCSignIn(t *testing.T) {
	t.Parallel()
	provider, err := mockoidc.Run()
	require.NoError(t, err)
	t.Cleanup(func() { _ = provider.Shutdown() })

	// One collector begins each sign-in, a second finishes it, and a third serves the page.
	front := http.NewServeMux()
	site := httptest.NewServer(front)
	t.Cleanup(site.Close)
	s := admin.New(storetest.New(t))
	for _, path := range []string{OIDCStartPath, OIDCCallbackPath, "/"} {
		a, err := New(Options{Store: s, Redis: noRedis(t), Log: slog.New(slog.DiscardHandler), URL: site.URL, OIDC: OIDCOptions{
			Issuer: provider.Issuer(), ClientID: provider.ClientID, ClientSecret: provider.ClientSecret + "\n",
			Scopes: []string{"email", "profile", "groups"}, GroupsClaim: "groups",
			AdminGroups: []string{"sre"}, OperatorGroups: []string{"support"}, ViewerGroups: []string{"finance"},
			OwnerGroups: []string{"cn=pay=operator:payments", "cn=pay=viewer:payments", "finder=admin:search"},
		}})
		require.NoError(t, err)
		mux := http.NewServeMux()
		a.Mount(mux)
		mux.Handle("/", a.RequireSession(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, "%s %s at %s", model.JoinRoles(From(r.Context()).Role, From(r.Context()).Teams), From(r.Context()).Name, r.URL)
		})))
		front.Handle(path, mux)
	}
	front.HandleFunc("/login", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, SignInError(r.FormValue("error"))) })

	visit := func(path string) string {
		jar, err := cookiejar.New(nil)
		require.NoError(t, err)
		resp, err := (&http.Client{Jar: jar}).Get(site.URL + path)
		require.NoError(t, err)
		defer resp.Body.Close()
		page, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		return string(page)
	}
	for want, groups := range map[string][]string{
		"admin ada@example.com at /calls":                                 {"finance", "sre"},
		"operator ada@example.com at /calls":                              {"support"},
		"viewer ada@example.com at /calls":                                {"finance"},
		"?payments=operator ada@example.com at /calls":                    {"cn=pay"},
		"viewer?payments=operator&search=admin ada@example.com at /calls": {"finance", "cn=pay", "finder"},
		failureText[failedNoRole]:                                         {"sales"},
	} {
		provider.QueueUser(&mockoidc.MockUser{Subject: "7", Email: "ada@example.com", EmailVerified: true, Groups: groups})
		require.Equal(t, want, visit(OIDCStartPath+"?next=/calls"))
	}
	for _, c := range []struct {
		user federatedUser
		want string
	}{
		{federatedUser{userInfo: `{"sub": "7", "groups": ["sre"]}`}, "admin oidc:7 at /"},
		{federatedUser{userInfo: `{"sub": "8", "groups": ["sre"]}`}, failureText[failedProvider]},
		{federatedUser{userInfo: `{"sub": "7", "groups": []}`}, failureText[failedNoRole]},
		{federatedUser{userInfo: `{"sub": "7"}`}, failureText[failedNoGroups]},
		{federatedUser{userInfo: `{"sub": "7"}`, elsewhere: map[string]string{"groups": "src1"}}, failureText[failedGroupsLeftOut]},
	} {
		provider.QueueUser(c.user)
		require.Equal(t, c.want, visit(OIDCStartPath), c.user)
	}
	require.Equal(t, failureText[failedExpired], visit(OIDCCallbackPath+"?code=1&state=2"), "a sign-in that this browser never began")
}

func TestClaims(t *testing.T) {
	require.Equal(t, "a@example.com", claims{"email": "a@example.com"}.name("7"))
	require.Equal(t, "oidc:7", claims{"email": "a@example.com", "email_verified": false}.name("7"))
	require.Equal(t, "oidc:7", claims{"email": "local"}.name("7"))
	require.Equal(t, []string{"sre"}, claims{"roles": "sre"}.list("roles"))
	require.Empty(t, claims{}.list("groups"))
}

func TestGroupsThatWereLeftOutDoNotMakeAViewer(t *testing.T) {
	client := oidcClient{OIDCOptions: OIDCOptions{GroupsClaim: "groups", ViewerGroups: []string{"*"}}}
	client.provider.Store((&oidc.ProviderConfig{}).NewProvider(t.Context()))
	groups, err := client.groupsOf(t.Context(), claims{"hasgroups": true}, "7", nil)
	require.NoError(t, err, "no group has a higher role")
	require.Equal(t, model.Viewer, client.role(groups))

	client.AdminGroups = []string{"sre"}
	_, err = client.groupsOf(t.Context(), claims{"hasgroups": true}, "7", nil)
	require.ErrorIs(t, err, errGroupsLeftOut)
	groups, err = client.groupsOf(t.Context(), claims{}, "7", nil)
	require.NoError(t, err)
	require.Equal(t, model.Viewer, client.role(groups))
}
