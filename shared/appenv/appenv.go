// Package appenv is the one table of environment variables that point an
// application at its agent. `outrigger exec` and the injector both read it.
package appenv

import (
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
)

// The files that an agent publishes in its trust directory.
const (
	BundleFile    = "ca-bundle.pem"
	JavaStoreFile = "truststore.p12"
)

// Kind says how a variable combines with a value that the application has.
type Kind int

// The kinds of variable.
const (
	Proxy       Kind = iota // one URL
	Trust                   // one PEM file
	Switch                  // turns proxy support on
	HostList                // comma-separated; both sides' entries are kept
	JavaOptions             // space-separated; both sides' options are kept
)

// Variable is one row of the table.
type Variable struct {
	Name  string
	Kind  Kind
	Value string
}

// Settings describes the agent to use.
type Settings struct {
	Proxy    *url.URL // nil in transparent mode, which needs only trust
	TrustDir string
	NoProxy  []string // hosts, .domains and CIDR ranges reached directly
}

// Variables returns the table. lookup reads the application's environment:
// what it exempts under either spelling of NO_PROXY is exempt for every client.
func Variables(s Settings, lookup func(name string) string) []Variable {
	var table []Variable
	add := func(kind Kind, value string, names ...string) {
		for _, name := range names {
			table = append(table, Variable{name, kind, value})
		}
	}
	java := []string{
		javaProperty("javax.net.ssl.trustStore", filepath.Join(s.TrustDir, JavaStoreFile)),
		javaProperty("javax.net.ssl.trustStoreType", "PKCS12"),
	}
	if strings.Contains(lookup("JAVA_TOOL_OPTIONS"), "-Djavax.net.ssl.trustStore=") {
		java = nil // our store's type must not be applied to the application's store
	}
	if s.Proxy != nil {
		add(Proxy, s.Proxy.String(), "HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy")
		add(Switch, "1", "NODE_USE_ENV_PROXY")
		direct := hostList(lookup("NO_PROXY"), lookup("no_proxy"), strings.Join(s.NoProxy, ","))
		if len(direct) > 0 {
			add(HostList, strings.Join(direct, ","), "NO_PROXY", "no_proxy")
		}
		for _, scheme := range []string{"http", "https"} {
			java = append(java, javaProperty(scheme+".proxyHost", s.Proxy.Hostname()), javaProperty(scheme+".proxyPort", s.Proxy.Port()))
		}
		java = append(java, javaProperty("http.nonProxyHosts", javaHosts(direct)))
	}
	add(Trust, filepath.Join(s.TrustDir, BundleFile),
		"SSL_CERT_FILE", // OpenSSL, Go, Ruby, .NET, httpx
		"CURL_CA_BUNDLE",
		"REQUESTS_CA_BUNDLE",
		"NODE_EXTRA_CA_CERTS",
		"AWS_CA_BUNDLE",
		"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
		"GIT_SSL_CAINFO",
	)
	if len(java) > 0 {
		add(JavaOptions, strings.Join(java, " "), "JAVA_TOOL_OPTIONS")
	}
	return table
}

// AddTo combines v with the application's own value. It reports false when the
// variable holds a single value and own is another; the caller then chooses.
// Adding twice changes nothing.
func (v Variable) AddTo(own string) (string, bool) {
	switch {
	case own == "":
		return v.Value, true
	case v.Kind == HostList:
		return strings.Join(hostList(own, v.Value), ","), true
	case v.Kind == JavaOptions && !strings.Contains(own, v.Value):
		return v.Value + " " + own, true // the last setting of a property wins
	case v.Kind == JavaOptions:
		return own, true
	}
	return own, own == v.Value
}

func hostList(lists ...string) (hosts []string) {
	for host := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		if host = strings.TrimSpace(host); host != "" && !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

func javaProperty(name, value string) string {
	switch {
	case strings.Contains(value, `"`):
		value = "'" + value + "'"
	case strings.ContainsAny(value, " \t'"):
		value = `"` + value + `"`
	}
	return "-D" + name + "=" + value
}

// javaHosts spells a NO_PROXY list as Java's nonProxyHosts, which knows
// wildcards but neither domains nor ranges.
func javaHosts(hosts []string) string {
	var patterns []string
	for _, host := range hosts {
		prefix, rangeErr := netip.ParsePrefix(host)
		addr, addrErr := netip.ParseAddr(host)
		switch {
		case rangeErr == nil:
			patterns = append(patterns, javaRange(prefix)...)
		case addrErr == nil && addr.Is6():
			patterns = append(patterns, "["+host+"]")
		case addrErr == nil || strings.HasPrefix(host, "*"):
			patterns = append(patterns, host)
		case strings.HasPrefix(host, "."):
			patterns = append(patterns, "*"+host)
		default:
			patterns = append(patterns, host, "*."+host)
		}
	}
	return strings.Join(patterns, "|")
}

// javaRange lists the whole-octet wildcards that cover an IPv4 range.
func javaRange(p netip.Prefix) (patterns []string) {
	if !p.Addr().Is4() {
		return nil
	}
	octets := max(1, (p.Bits()+7)/8)
	first := p.Masked().Addr().As4()
	for i := range 1 << (octets*8 - p.Bits()) {
		addr := first
		addr[octets-1] += byte(i)
		parts := strings.Split(netip.AddrFrom4(addr).String(), ".")[:octets]
		if octets < 4 {
			parts = append(parts, "*")
		}
		patterns = append(patterns, strings.Join(parts, "."))
	}
	return patterns
}
