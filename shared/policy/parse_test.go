package policy

import (
	"net/url"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func testEnv(name string) (string, bool) {
	value, ok := map[string]string{"OPS_HOOK": "https://hooks.example.com/s3cret", "FIVE": "5", "ODD": "a: [b\n#c"}[name]
	return value, ok
}

func mustParse(t testing.TB, text string) *Policy {
	t.Helper()
	p, err := Parse("policy.yaml", []byte(text), testEnv)
	require.NoError(t, err)
	return p
}

func mustURL(t testing.TB, text string) *url.URL {
	t.Helper()
	u, err := url.Parse(text)
	require.NoError(t, err)
	return u
}

func fullPolicy(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile("testdata/full.yaml")
	require.NoError(t, err)
	return string(text)
}

func TestDocumentedValuesAreTheDefaults(t *testing.T) {
	p := mustParse(t, fullPolicy(t))
	api, want := p.Match(mustURL(t, "https://crm.example.com/v2/leads")), Defaults()
	require.Equal(t, want.Breaker, api.Breaker)
	require.Equal(t, want.Retry, api.Retry)
	require.Equal(t, want.Health, api.Health)
	require.Equal(t, want.Record, api.Record)
	require.Equal(t, Empty().Unlisted, p.Unlisted)
	require.Equal(t, Empty().Retention, p.Retention)
	require.Equal(t, "https://hooks.example.com/s3cret", p.Alerts[0].URL)
	require.JSONEq(t, `{"program": "del(.internal)"}`, string(api.Transforms[0].Config))
	require.Empty(t, p.Warnings())
}

func TestEncodingKeepsEverything(t *testing.T) {
	for _, p := range []*Policy{Empty(), mustParse(t, fullPolicy(t)).ForWorkload("shop/web")} {
		decoded, err := Decode(p.Encode())
		require.NoError(t, err)
		require.Equal(t, p, decoded)
	}
	for _, bad := range []string{``, `{}`, `{"format":2,"policy":{}}`, `{"format":1,"policy":{}}`} {
		_, err := Decode([]byte(bad))
		require.Error(t, err, bad)
	}
}
