// Package upstream reaches APIs. It verifies every certificate, takes no proxy
// from the environment, never repeats a write that may have arrived, and says of
// each failure whether the request can have left.
//
// A connection belongs to the Caller that it was opened for, so a write meets
// only the risks of reuse that the application took itself. Once that Caller has
// gone the connection is spare, and serves only requests that can be repeated.
package upstream

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/budget"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	// caRecheck is how soon a changed CA file takes effect.
	caRecheck = 10 * time.Second
	// maxAge is how long a connection takes new calls, and so how soon a name that has moved is followed.
	// Limit: the age at which a connection to an API takes no more calls, so that its name is looked up again.
	maxAge = 30 * time.Second
)

// settings is all that makes one API's connections unfit for another.
type settings struct {
	tls   policy.TLS
	proxy string
}

func settingsOf(api *policy.API) settings {
	if api == nil {
		return settings{}
	}
	return settings{tls: api.TLS, proxy: api.Proxy}
}

type pooled struct {
	client  *client
	caPEM   []byte
	checked time.Time
}

// Pool holds the connections to all APIs. Wherever it takes an API, nil means
// a direct connection with the ordinary roots.
type Pool struct {
	// Budget holds the bodies that HTTP/2 may have to send again. It may be replaced before the first call.
	Budget *budget.Budget

	roots  *x509.CertPool
	dialer *dialer
	maxAge time.Duration
	spare  holder // connections that outlived their callers

	mu      sync.Mutex
	clients map[settings]*pooled
}

// NewPool returns a pool that trusts roots, or the system's if that is nil.
func NewPool(roots *x509.CertPool) *Pool {
	return &Pool{Budget: budget.New(budget.Default, "", 0), roots: roots, dialer: newDialer(), maxAge: maxAge, clients: map[settings]*pooled{}}
}

// Keep forgets the settings that no API of the policy has. Their connections end of age.
func (p *Pool) Keep(pol *policy.Policy) {
	used := map[settings]bool{{}: true, settingsOf(pol.Unlisted): true}
	for _, api := range pol.APIs {
		used[settingsOf(api)] = true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.clients, func(key settings, _ *pooled) bool { return !used[key] })
}

// Close closes the connections that belong to no Caller, each when its calls have ended.
func (p *Pool) Close() { p.spare.close() }

// Check reports what is wrong with the API's TLS files or proxy address.
func (p *Pool) Check(api *policy.API) error {
	if _, err := p.client(api); err != nil {
		return err
	}
	if api.TLS.CertFile == "" {
		return nil
	}
	_, err := loadCertificate(api.TLS)
	return err
}

func (p *Pool) client(api *policy.API) (*client, *Error) {
	key := settingsOf(api)
	p.mu.Lock()
	defer p.mu.Unlock()
	entry := p.clients[key]
	if entry != nil && (key.tls.CAFile == "" || time.Since(entry.checked) < caRecheck) {
		return entry.client, nil
	}

	config, caPEM, err := p.tlsConfig(key.tls)
	if entry != nil {
		entry.checked = time.Now()
		// A file caught in the middle of its rotation must not fail calls.
		if err != nil || bytes.Equal(caPEM, entry.caPEM) {
			return entry.client, nil
		}
	}
	if err != nil {
		return nil, unsent(err, true)
	}
	var via *url.URL
	if key.proxy != "" {
		if via, err = url.Parse(key.proxy); err != nil {
			return nil, &Error{Cause: call.CauseConnect, Err: errBadProxy} // err would quote the password
		}
	}
	config.ClientSessionCache = tls.NewLRUClientSessionCache(0)
	entry = &pooled{client: &client{dialer: p.dialer, tls: config, via: via}, caPEM: caPEM, checked: time.Now()}
	p.clients[key] = entry
	return entry.client, nil
}

func (p *Pool) tlsConfig(files policy.TLS) (config *tls.Config, caPEM []byte, err error) {
	config = &tls.Config{RootCAs: p.roots, MinVersion: tls.VersionTLS12}
	if files.CertFile != "" {
		// Read at each handshake, so that a renewed certificate needs no restart.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return loadCertificate(files)
		}
	}
	if files.CAFile == "" {
		return config, nil, nil
	}
	if caPEM, err = os.ReadFile(files.CAFile); err != nil {
		return nil, nil, fmt.Errorf("tls.ca_file: %w", err)
	}
	if p.roots != nil {
		config.RootCAs = p.roots.Clone()
	} else if config.RootCAs, err = x509.SystemCertPool(); err != nil {
		config.RootCAs = x509.NewCertPool()
	}
	if !config.RootCAs.AppendCertsFromPEM(caPEM) {
		return nil, nil, fmt.Errorf("tls.ca_file: %s holds no PEM certificate", files.CAFile)
	}
	return config, caPEM, nil
}

func loadCertificate(files policy.TLS) (*tls.Certificate, error) {
	certificate, err := tls.LoadX509KeyPair(files.CertFile, files.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("tls.cert_file and tls.key_file: %w", err)
	}
	return &certificate, nil
}
