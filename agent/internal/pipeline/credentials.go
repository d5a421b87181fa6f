package pipeline

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/seal"
)

// credentials holds, in memory only, the newest value that the application sent
// for each of an API's refresh_headers.
type credentials struct {
	mu     sync.Mutex
	newest map[credentialName]credential
}

type credentialName struct{ api, header string }

type credential struct {
	values []string
	seen   time.Time
}

func (c *credentials) remember(api *policy.API, header http.Header, now time.Time) {
	if len(api.Retry.RefreshHeaders) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.newest == nil {
		c.newest = map[credentialName]credential{}
	}
	for _, name := range api.Retry.RefreshHeaders {
		if values := header.Values(name); len(values) > 0 {
			c.newest[credentialName{api.Name, name}] = credential{values: values, seen: now}
		}
	}
}

// refresh replaces the headers of a call made at the given time with values
// seen since, and returns the old ones. An older one would undo a token that another agent's call carried.
func (c *credentials) refresh(api *policy.API, header http.Header, made time.Time) (replaced http.Header) {
	replaced = http.Header{}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range api.Retry.RefreshHeaders {
		if newest := c.newest[credentialName{api.Name, name}]; newest.seen.After(made) {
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
