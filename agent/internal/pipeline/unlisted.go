package pipeline

import (
	"context"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	// maxUnlisted caps the API names, and so the breakers and metric labels, that traffic can create.
	// Limit: unlisted hosts that an agent names. The rest are "(other)", and have no breaker.
	maxUnlisted = 256
	maxHostName = 253
	// otherHosts names every unlisted host past the cap. No listed API can have this name.
	otherHosts = "(other)"
)

type unlistedNames struct {
	mu    sync.Mutex
	names map[string]string
}

// name is the API name of a host that the policy does not match.
func (u *unlistedNames) name(pol *policy.Policy, host, port string) string {
	if len(host) > maxHostName {
		return otherHosts
	}
	name := strings.TrimSuffix(strings.ToLower(host), ".")
	if pol.API(name) != nil {
		// A listed API has taken the host's name, and must not share its breaker or counts.
		name = net.JoinHostPort(name, port)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if known, ok := u.names[name]; ok {
		return known
	}
	if len(u.names) >= maxUnlisted {
		return otherHosts
	}
	if u.names == nil {
		u.names = map[string]string{}
	}
	name = strings.Clone(name) // or it would keep the whole request line alive
	u.names[name] = name
	return name
}

type onceListedKey struct{}

// OnceListed marks the last call of a connection that was opened under an earlier policy.
// Its application cannot do its own TLS on that connection, so the call still needs the entry's.
func OnceListed(request *http.Request, earlier *policy.Policy) *http.Request {
	return request.WithContext(context.WithValue(request.Context(), onceListedKey{}, earlier))
}

func unlistedSettings(current *policy.Policy, request *http.Request) *policy.API {
	if earlier, ok := request.Context().Value(onceListedKey{}).(*policy.Policy); ok {
		if former := earlier.Match(request.URL); former != nil {
			settings := *current.Unlisted
			settings.TLS = former.TLS
			return &settings
		}
	}
	return current.Unlisted
}
