package appenv

import (
	"maps"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var settings = Settings{Proxy: &url.URL{Scheme: "http", Host: "127.0.0.1:7480"}, TrustDir: "/my trust", NoProxy: []string{".svc"}, NodeLoader: "/my cache/loader.cjs"}

func apply(s Settings, own map[string]string) map[string]string {
	env := map[string]string{}
	maps.Copy(env, own)
	for _, v := range Variables(s, func(name string) string { return own[name] }) {
		env[v.Name], _ = v.AddTo(own[v.Name])
	}
	return env
}

func TestOwnValuesAreAddedToOrKept(t *testing.T) {
	env := apply(settings, map[string]string{"no_proxy": "db, .svc", "JAVA_TOOL_OPTIONS": "-Xmx1g", "SSL_CERT_FILE": "/own.pem",
		"NODE_OPTIONS": "--no-warnings", "PYTHONPATH": "/app", PHPScanVariable: "/ini"})
	require.Equal(t, "/ini:/my trust/php", env[PHPScanVariable])
	require.Equal(t, ":/my trust/php", apply(settings, nil)[PHPScanVariable])
	require.Equal(t, `--require "/my cache/loader.cjs" --no-warnings`, env["NODE_OPTIONS"])
	require.Equal(t, "/my trust/python:/app", env["PYTHONPATH"])
	require.Equal(t, "db,.svc", env["no_proxy"])
	require.Equal(t, "db,.svc", env["NO_PROXY"])
	require.Equal(t, "/own.pem", env["SSL_CERT_FILE"])
	require.Equal(t, "/my trust/ca-bundle.pem", env["CURL_CA_BUNDLE"])
	require.Equal(t, "http://127.0.0.1:7480", env["https_proxy"])
	require.Regexp(t, `^-Djavax.net.ssl.trustStore="/my trust/truststore.p12" .* -Dhttp.nonProxyHosts=db\|\*.db\|\*.svc -Xmx1g$`, env["JAVA_TOOL_OPTIONS"])

	again := apply(settings, env)
	require.Equal(t, env, again)
}

func TestTransparentModeNamesNoProxy(t *testing.T) {
	for _, v := range Variables(Settings{TrustDir: "/trust", NoProxy: []string{".svc"}}, func(string) string { return "" }) {
		require.Contains(t, []Kind{Trust, JavaOptions, SearchPath, ScanPath, Switch}, v.Kind)
		require.NotRegexp(t, "(?i)proxy|http:", v.Name+v.Value)
	}
}

func TestOwnJavaStoreIsKept(t *testing.T) {
	env := apply(settings, map[string]string{"JAVA_TOOL_OPTIONS": "-Djavax.net.ssl.trustStore=/own.jks"})
	require.NotContains(t, env["JAVA_TOOL_OPTIONS"], "truststore.p12")
	require.Contains(t, env["JAVA_TOOL_OPTIONS"], "-Dhttps.proxyPort=7480")
}

func TestNoProxyHoldsOnlyWhatEveryClientParses(t *testing.T) {
	s := settings
	s.NoProxy = []string{"fc00::/7", "[::1]", "fd00::1/128", "10.0.0.0/8", "db:5432"}
	require.Equal(t, "::1,fd00::1,10.0.0.0/8,db:5432", apply(s, nil)["NO_PROXY"])
}

func TestJava8ReadsEveryLengthOfOwnOptions(t *testing.T) {
	s := settings
	s.NoProxy = []string{"localhost", ".svc", "kubernetes.default", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"}
	for length := 1; length <= java8Limit; length++ {
		own := strings.Repeat("x", length)
		env := apply(s, map[string]string{JavaVariable: own})
		require.LessOrEqual(t, len(env[JavaVariable]), java8Limit)
		require.True(t, strings.HasSuffix(env[JavaVariable], own))
		newer := env[JavaVariable] + " " + env[NewerJavaVariable]
		require.Contains(t, newer, "-Dhttps.proxyPort=7480")
		require.Contains(t, newer, javaHosts(s.NoProxy...))
		if length < 400 {
			require.Empty(t, env[NewerJavaVariable])
		}
		require.Equal(t, env, apply(s, env))
	}
}

func TestJavaHosts(t *testing.T) {
	for entry, want := range map[string]string{
		"10.0.0.0/8": "10.*", "172.16.0.0/15": "172.16.*|172.17.*", "192.0.2.4/31": "192.0.2.4|192.0.2.5",
		"100.64.0.0/11": "100.64.*|100.65.*|100.66.*|100.67.*|100.68.*|100.69.*|100.7*|100.8*|100.90.*|100.91.*|100.92.*|100.93.*|100.94.*|100.95.*",
		"fc00::/7":      "", "::1": "[::1]", "192.0.2.1": "192.0.2.1", "*": "*",
	} {
		require.Equal(t, want, javaHosts(entry), entry)
	}
}
