package appenv

import (
	"cmp"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// The variables from which a JVM takes options. Both give way to the command line.
const (
	JavaVariable      = "JAVA_TOOL_OPTIONS"
	NewerJavaVariable = "JDK_JAVA_OPTIONS" // Java 9 and later
)

// java8Limit is the longest JavaVariable that Java 8 reads; it ignores all of a longer one.
const java8Limit = 1023

// javaVariables sets the properties that the application has not. To stay within
// what Java 8 reads, it leaves out the exemptions that take most room.
func javaVariables(s Settings, direct []string, lookup func(name string) string) []Variable {
	own := lookup(JavaVariable)
	// Java adds loopback to any list that is not empty, and the clouds' SDKs for it fetch credentials directly anyway.
	if !slices.ContainsFunc(direct, func(host string) bool { return !slices.Contains(CredentialHosts, host) }) {
		direct = nil
	}
	options := func(exempt []string) string {
		var all []string
		set := func(name, value string) {
			if !strings.Contains(own+lookup(NewerJavaVariable), "-D"+name+"=") {
				all = append(all, javaProperty(name, value))
			}
		}
		// With no trustStoreType, a JVM reads both this store and a JKS one on its command line.
		set("javax.net.ssl.trustStore", cmp.Or(s.JavaStore, filepath.Join(s.TrustDir, JavaStoreFile)))
		if s.Proxy != nil {
			for _, scheme := range []string{"http", "https"} {
				set(scheme+".proxyHost", s.Proxy.Hostname())
				set(scheme+".proxyPort", s.Proxy.Port())
			}
			set("http.nonProxyHosts", javaHosts(exempt...))
		}
		return strings.Join(all, " ")
	}
	fits := func(exempt []string) bool {
		return len(own) > java8Limit || len(options(exempt))+1+len(own) <= java8Limit
	}
	switch {
	case options(direct) == "":
		return nil
	case s.KeepJavaVariable || !fits(nil):
		return []Variable{{NewerJavaVariable, JavaOptions, options(direct)}}
	}
	fitted := slices.Clone(direct)
	for !fits(fitted) {
		longest := slices.MaxFunc(fitted, func(a, b string) int { return cmp.Compare(len(javaHosts(a)), len(javaHosts(b))) })
		fitted = slices.DeleteFunc(fitted, func(host string) bool { return host == longest })
	}
	table := []Variable{{JavaVariable, JavaOptions, options(fitted)}}
	if len(fitted) < len(direct) {
		table = append(table, Variable{NewerJavaVariable, JavaOptions, javaProperty("http.nonProxyHosts", javaHosts(direct...))})
	}
	return table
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
func javaHosts(hosts ...string) string {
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

// javaRange lists the wildcards that cover an IPv4 range. Where that takes more
// than 16, ten octets share one: 100.7* stands for 100.70.* to 100.79.*, at the
// price of also matching 100.7.*.
func javaRange(p netip.Prefix) (patterns []string) {
	if !p.Addr().Is4() {
		return nil
	}
	octets := max(1, (p.Bits()+7)/8)
	count := 1 << (octets*8 - p.Bits())
	addr := p.Masked().Addr()
	var stem, rest string
	for _, octet := range addr.AsSlice()[:octets-1] {
		stem += strconv.Itoa(int(octet)) + "."
	}
	if octets < 4 {
		rest = ".*"
	}
	first := int(addr.As4()[octets-1])
	for n, end := first, first+count; n < end; n++ {
		if count > 16 && n >= 30 && n%10 == 0 && n+10 <= end { // 100.2* would match 100.200.* too
			patterns = append(patterns, stem+strconv.Itoa(n/10)+"*")
			n += 9
		} else {
			patterns = append(patterns, stem+strconv.Itoa(n)+rest)
		}
	}
	return patterns
}
