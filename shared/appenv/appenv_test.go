package appenv

import (
	"maps"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
)

var settings = Settings{Proxy: &url.URL{Scheme: "http", Host: "127.0.0.1:7480"}, TrustDir: "/my trust", NoProxy: []string{".svc"}}

func apply(s Settings, own map[string]string) map[string]string {
	env := map[string]string{}
	maps.Copy(env, own)
	for _, v := range Variables(s, func(name string) string { return own[name] }) {
		env[v.Name], _ = v.AddTo(own[v.Name])
	}
	return env
}

func TestOwnValuesAreAddedToOrKept(t *testing.T) {
	env := apply(settings, map[string]string{"no_proxy": "db, .svc", "JAVA_TOOL_OPTIONS": "-Xmx1g", "SSL_CERT_FILE": "/own.pem"})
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
		require.Contains(t, []Kind{Trust, JavaOptions}, v.Kind)
		require.NotContains(t, v.Value, "roxy")
	}
}

func TestOwnJavaStoreKeepsItsType(t *testing.T) {
	env := apply(settings, map[string]string{"JAVA_TOOL_OPTIONS": "-Djavax.net.ssl.trustStore=/own.jks"})
	require.NotContains(t, env["JAVA_TOOL_OPTIONS"], "PKCS12")
	require.Contains(t, env["JAVA_TOOL_OPTIONS"], "-Dhttps.proxyPort=7480")
}

func TestJavaHosts(t *testing.T) {
	for entry, want := range map[string]string{
		"10.0.0.0/8": "10.*", "172.16.0.0/15": "172.16.*|172.17.*", "192.0.2.4/31": "192.0.2.4|192.0.2.5",
		"fc00::/7": "", "::1": "[::1]", "192.0.2.1": "192.0.2.1", "*": "*",
	} {
		require.Equal(t, want, javaHosts([]string{entry}), entry)
	}
}
