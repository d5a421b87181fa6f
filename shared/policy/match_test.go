package policy

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const routed = `
bypass: [.internal, "skip.example.com:443", 10.0.0.0/8]
apis:
  - {name: wild, match: "https://*.example.com"}
  - {name: deep, match: "https://*.eu.example.com"}
  - {name: v2, match: "https://crm.example.com/v2/*"}
  - {name: crm, match: "crm.example.com"}
  - {name: orders, match: "https://crm.example.com/v2/*/orders"}
  - {name: mine, match: "https://crm.example.com/v2/me/orders"}
  - {name: bot, match: "https://chat.test/bot*/send"}
  - {name: local, match: ["http://[0:0::1]:*", "http://bücher.test:8080/é"]}
  - {name: pinned, match: "https://bank.example.com", inspect: false}
`

func nameOf(api *API) string {
	if api == nil {
		return ""
	}
	return api.Name
}

func TestMostSpecificPatternWins(t *testing.T) {
	p := mustParse(t, routed)
	for text, want := range map[string]string{
		"https://crm.example.com":                 "crm",
		"http://crm.example.com/v2/x":             "crm",
		"https://CRM.example.com.:443/v2?x=1":     "v2",
		"https://crm.example.com:0443//v2/":       "v2",
		"https://crm.example.com/%762/x":          "v2",
		"https://crm.example.com/v20":             "crm",
		"https://crm.example.com/V2":              "crm",
		"https://crm.example.com/v2/../admin":     "crm",
		"https://crm.example.com/v2/%2e%2e/admin": "crm",
		"https://crm.example.com/v2/7/orders/1":   "orders",
		"https://crm.example.com/v2/a%2fb/orders": "orders",
		"https://crm.example.com/v2/7/8/orders":   "v2",
		"https://crm.example.com/v2/me/orders":    "mine",
		"https://crm.example.com:8443/v2":         "",
		"https://a.b.example.com/":                "wild",
		"https://a.eu.example.com/":               "deep",
		"https://example.com/":                    "",
		"https://notexample.com/":                 "",
		"https://crm.example.com.other.test/":     "",
		"https://chat.test/bot1:abc/send":         "bot",
		"https://chat.test/user/send":             "",
		"http://[::1]:9/":                         "local",
		"http://xn--bcher-kva.test:8080/%C3%A9/x": "local",
	} {
		require.Equal(t, want, nameOf(p.Match(mustURL(t, text))), text)
	}
}

func TestHosts(t *testing.T) {
	p := mustParse(t, routed)
	require.Equal(t, "crm", nameOf(p.MatchHost("crm.example.com", "443")))
	require.Equal(t, "pinned", nameOf(p.MatchHost("bank.example.com", "443")))
	require.True(t, p.Inspects("Chat.test", "443"))
	for _, host := range []string{"bank.example.com", "skip.example.com", "other.test", ""} {
		require.False(t, p.Inspects(host, "443"), host)
	}
	for hostPort, want := range map[[2]string]bool{
		{"db.internal", "5432"}: true, {"skip.example.com", "443"}: true, {"skip.example.com", "80"}: false,
		{"10.1.2.3", "80"}: true, {"::ffff:10.1.2.3", "80"}: true, {"11.1.2.3", "80"}: false, {"internal", "80"}: false,
	} {
		require.Equal(t, want, p.Bypassed(hostPort[0], hostPort[1]), hostPort)
	}
}

func TestMatchingAllocatesNothing(t *testing.T) {
	p := mustParse(t, routed)
	for _, text := range []string{"https://crm.example.com/v2/7/orders?x=1", "https://a.b.example.com/", "http://127.0.0.1:8080/x"} {
		u := mustURL(t, text)
		require.Zero(t, testing.AllocsPerRun(100, func() {
			p.Match(u)
			p.Inspects(u.Hostname(), "443")
			p.Bypassed(u.Hostname(), "443")
		}), text)
	}
}

func TestProbeURL(t *testing.T) {
	for keys, want := range map[string]string{
		`match: "https://a.test/v2/*"`:                              "https://a.test/",
		`match: ["*.a.test", "http://b.test:81"]`:                   "http://b.test:81/",
		`match: a.test, health: {url: "/up?deep=1"}`:                "https://a.test/up?deep=1",
		`match: "*.a.test", health: {url: "https://status.test/a"}`: "https://status.test/a",
		`match: ["*.a.test", "http://a.test:*", "a.test:81"]`:       "",
	} {
		require.Equal(t, want, mustParse(t, "apis: [{name: a, "+keys+"}]").API("a").ProbeURL(), keys)
	}
}

func TestAWorkloadGetsOnlyItsShare(t *testing.T) {
	whole := mustParse(t, `
apis:
  - {name: shop, match: a.test, workloads: ["shop/*"]}
  - {name: jobs, match: a.test, workloads: [batch/job], retry: {via: ops/relay}}
alerts: [{type: slack, url: "${OPS_HOOK}"}]`)
	for workload, want := range map[string]string{"shop/web": "shop", "batch/job": "jobs", "ops/relay": "", "other": ""} {
		encoded := whole.ForWorkload(workload).Encode()
		require.NotContains(t, string(encoded), "s3cret")
		p, err := Decode(encoded)
		require.NoError(t, err)
		require.Equal(t, whole.Version(), p.Version())
		require.Equal(t, want, nameOf(p.Match(mustURL(t, "https://a.test/"))), workload)
		require.Equal(t, workload == "batch/job" || workload == "ops/relay", p.API("jobs") != nil, workload)
	}
}

// A pattern's clean spelling is what agents are sent, so it must read back the same,
// and it must match the URL that it spells.
func FuzzPattern(f *testing.F) {
	for _, seed := range []string{
		"https://crm.example.com/v2/*", "*.example.com", "HTTP://A.test.:80//a/*/b*c/", "[::1]:*", "bücher.test/é/a%2fb/%25",
		"a.test/%3Aid/%7Bx%7D", "a.test/%2A/x", "a.test/%252F", "a.test:0", "https://", "a.test/../x", "１.2.3.4", "\xff",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := parsePattern(text)
		if err != nil {
			return
		}
		again, err := parsePattern(p.String())
		require.NoError(t, err, p.String())
		require.Equal(t, p.String(), again.String())

		example := strings.ReplaceAll(p.String(), "*", "7")
		if p.scheme == "" {
			example = "https://" + example
		}
		u, err := url.Parse(example)
		require.NoError(t, err)
		policy := &Policy{APIs: []*API{{Name: "a", Match: []string{text}}}}
		require.NoError(t, policy.index())
		require.NotNil(t, policy.Match(u), example)
	})
}

func BenchmarkMatch(b *testing.B) {
	p, u := mustParse(b, routed), mustURL(b, "https://crm.example.com/v2/leads/7")
	b.ReportAllocs()
	for b.Loop() {
		p.Match(u)
	}
}
