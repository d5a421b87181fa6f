// Package appenv is the one table of environment variables that point an
// application at its agent, and holds the hooks for runtimes that need more than
// variables. `outrigger exec` and the injector both read it.
package appenv

import (
	"cmp"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
)

// The files that an agent publishes in its trust directory, besides the Hooks.
const (
	BundleFile    = "ca-bundle.pem"
	AgentCAFile   = "agent-ca.pem" // without the system's roots
	JavaStoreFile = "truststore.p12"
	HelperFile    = "outrigger-agent" // only with --trust-helper
)

// CredentialHosts are where clouds hand a machine its credentials, which have no place in the agent.
var CredentialHosts = []string{"169.254.169.254", "169.254.170.2", "169.254.170.23", "metadata.google.internal"}

// Kind says how a variable combines with a value that the application has.
type Kind int

// The kinds of variable.
const (
	Proxy       Kind = iota // one URL
	Trust                   // one PEM file
	Switch                  // one value, which turns proxy support on
	HostList                // comma-separated; both sides' entries are kept
	JavaOptions             // space-separated; both sides' options are kept
	NodeOptions             // the same
	SearchPath              // colon-separated; both sides' directories are kept
	ScanPath                // the same, with ours last, and an empty entry for PHP's own
)

// Variable is one row of the table.
type Variable struct {
	Name  string
	Kind  Kind
	Value string
}

// Settings describes the agent to use.
type Settings struct {
	Proxy      *url.URL // nil in transparent mode, which needs only trust
	TrustDir   string
	NoProxy    []string // hosts, .domains and CIDR ranges reached directly
	NodeLoader string   // a file that is sure to hold NodeLoader; without one, Node gets no hook
	JavaStore  string   // in place of the agent's JavaStoreFile
	PHPRoots   string   // in place of the agent's BundleFile

	// KeepJavaVariable puts Java's options in NewerJavaVariable, when JavaVariable has a value that cannot be seen.
	KeepJavaVariable bool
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
	direct := hostList(lookup("NO_PROXY"), lookup("no_proxy"), strings.Join(portable(s.NoProxy), ","))
	if s.Proxy != nil {
		add(Proxy, s.Proxy.String(), "HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy")
		add(Switch, s.Proxy.String(), "OUTRIGGER_AGENT_URL") // the hooks follow no other proxy
		add(Switch, "1", "NODE_USE_ENV_PROXY")
		if len(direct) > 0 {
			add(HostList, strings.Join(direct, ","), "NO_PROXY", "no_proxy")
		}
		if s.NodeLoader != "" {
			add(Switch, filepath.Join(s.TrustDir, nodeHook), "OUTRIGGER_NODE_HOOK")
			add(NodeOptions, nodePreload(s.NodeLoader), "NODE_OPTIONS")
		}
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
	// The rest of a path with a colon would be searched from the working directory.
	if hooks := filepath.Join(s.TrustDir, pythonHooks); !strings.Contains(hooks, ":") {
		add(SearchPath, hooks, "PYTHONPATH")
		add(ScanPath, ":"+filepath.Join(s.TrustDir, phpHooks), PHPScanVariable)
		add(Switch, cmp.Or(s.PHPRoots, filepath.Join(s.TrustDir, BundleFile)), phpRootsVariable)
	}
	return append(table, javaVariables(s, direct, lookup)...)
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
	case v.Kind == SearchPath && slices.Contains(strings.Split(own, ":"), v.Value):
		return own, true
	case v.Kind == SearchPath:
		return v.Value + ":" + own, true // our sitecustomize runs the application's
	case v.Kind == ScanPath && strings.Contains(":"+own+":", v.Value+":"):
		return own, true
	case v.Kind == ScanPath:
		return own + v.Value, true // the last setting wins
	case v.Kind != JavaOptions && v.Kind != NodeOptions:
		return own, own == v.Value
	case strings.Contains(own, v.Value):
		return own, true
	}
	return v.Value + " " + own, true // the last setting of an option wins
}

// WhenEmpty is the value for an application that sets the variable to nothing, which tells PHP to scan no directory.
func (v Variable) WhenEmpty() string {
	if v.Kind == ScanPath {
		return strings.TrimPrefix(v.Value, ":")
	}
	return v.Value
}

func hostList(lists ...string) (hosts []string) {
	for host := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		if host = strings.TrimSpace(host); host != "" && !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// portable keeps the entries of NO_PROXY that every client can parse. httpx
// makes no client at all if it finds an IPv6 range, or an address in brackets.
func portable(entries []string) (kept []string) {
	for _, entry := range entries {
		if addr, err := netip.ParseAddr(strings.Trim(entry, "[]")); err == nil {
			kept = append(kept, addr.String())
		} else if prefix, err := netip.ParsePrefix(entry); err != nil || prefix.Addr().Is4() {
			kept = append(kept, entry)
		} else if prefix.IsSingleIP() {
			kept = append(kept, prefix.Addr().String())
		}
	}
	return kept
}
