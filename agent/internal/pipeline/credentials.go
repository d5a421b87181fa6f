package pipeline

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/seal"
)

// credentialName says whose value of which of an API's refresh_headers is meant.
type credentialName string

// credentialName holds the Host header too, since that says who is meant behind one
// address, and the selectors, since one partition's name may mean another account under others.
func (a *attempt) credentialName(api *policy.API, header string) credentialName {
	u := a.request.URL
	origin := u.Scheme + "://" + net.JoinHostPort(u.Hostname(), policy.Port(u))
	host := url.URL{Host: cmp.Or(a.request.Host, u.Host)}
	parts := append(make([]string, 0, 8), api.Name, strings.ToLower(origin), strings.ToLower(host.Hostname()), header, string(a.Partition))
	for _, by := range api.PartitionBy {
		parts = append(parts, string(by))
	}
	return credentialName(strings.Join(parts, "\n")) // which no part can hold
}

// rememberCredentials must follow findAccount.
func (l *live) rememberCredentials() {
	if l.Unlisted || l.anonymous {
		return
	}
	for _, name := range l.API.Retry.RefreshHeaders {
		if values := l.request.Header.Values(name); len(values) > 0 {
			l.pipeline.credentials.put(l.credentialName(l.API, name), values, l.Start)
		}
	}
}

// refreshCredentials replaces a retry's headers with values that its account has sent since the
// call was made, and returns the old ones. An older one would undo a token that another agent's call carried.
// A policy that lacks any selector that told accounts apart then may take two for one.
func (a *attempt) refreshCredentials(api *policy.API, sealed *seal.Request) (replaced http.Header) {
	replaced, header := http.Header{}, a.request.Header
	if a.anonymous || slices.ContainsFunc(sealed.PartitionBy, func(by policy.Selector) bool { return !slices.Contains(api.PartitionBy, by) }) {
		return replaced
	}
	for _, name := range api.Retry.RefreshHeaders {
		if newest := a.pipeline.credentials.want(a.credentialName(api, name)); newest.seen.After(call.CreatedAt(cmp.Or(sealed.Original, a.ID))) {
			name = http.CanonicalHeaderKey(name)
			replaced[name], header[name] = header[name], newest.values
		}
	}
	return replaced
}

// fingerprint tells one set of refresh_headers from another. It is keyed, so
// that a stored one gives no way to guess a weak password.
func fingerprint(key seal.Key, api *policy.API, header http.Header) string {
	mac := hmac.New(sha256.New, key.Secret)
	fmt.Fprintf(mac, "outrigger credentials v1 %q", api.Name)
	for _, name := range api.Retry.RefreshHeaders {
		fmt.Fprintf(mac, " %q %q", name, header.Values(name))
	}
	return hex.EncodeToString(mac.Sum(nil)[:16])
}
