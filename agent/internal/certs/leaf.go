package certs

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"
)

const (
	maxLeaves     = 1024
	leafLifetime  = 7 * 24 * time.Hour
	leafRenewal   = 24 * time.Hour
	maxHostName   = 253
	maxCommonName = 64
)

// Leaf returns a certificate for a host name or IP address, given without a
// port. The result is shared and must not be changed.
func (a *Authority) Leaf(host string) (*tls.Certificate, error) {
	return a.leafAt(host, time.Now())
}

func (a *Authority) leafAt(host string, now time.Time) (*tls.Certificate, error) {
	host = strings.ToLower(strings.TrimSuffix(strings.Trim(host, "[]"), "."))
	if leaf, ok := a.leaves.Get(host); ok && a.fresh(leaf.Leaf, now) {
		return leaf, nil
	}
	leaf, err, _ := a.signing.Do(host, func() (any, error) {
		leaf, err := a.sign(host, now)
		if err == nil {
			a.leaves.Add(host, leaf)
		}
		return leaf, err
	})
	if err != nil {
		return nil, fmt.Errorf("sign a certificate for %.253q: %w", host, err)
	}
	return leaf.(*tls.Certificate), nil
}

// fresh reports whether signing again would gain nothing.
func (a *Authority) fresh(leaf *x509.Certificate, now time.Time) bool {
	left := leaf.NotAfter.Sub(now)
	return left > leafRenewal || left > 0 && leaf.NotAfter.Equal(a.ca.Leaf.NotAfter)
}

func (a *Authority) sign(host string, now time.Time) (*tls.Certificate, error) {
	caEnd := a.ca.Leaf.NotAfter
	if !now.Before(caEnd) {
		return nil, fmt.Errorf("the CA expired on %s", caEnd.Format(time.DateOnly))
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{Organization: []string{"Outrigger"}},
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.Add(min(leafLifetime, caEnd.Sub(now))),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	if len(host) <= maxCommonName {
		template.Subject.CommonName = host
	}
	switch ip := net.ParseIP(host); {
	case ip != nil:
		template.IPAddresses = []net.IP{ip}
	case isHostName(host):
		template.DNSNames = []string{host}
	default:
		return nil, errNotHost
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.ca.Leaf, a.leafKey.Public(), a.ca.PrivateKey)
	if err != nil {
		return nil, err
	}
	parsed, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: append([][]byte{der}, a.ca.Certificate...), PrivateKey: a.leafKey, Leaf: parsed}, nil
}

var errNotHost = errors.New("not a host name or an IP address")

func isHostName(host string) bool {
	return host != "" && len(host) <= maxHostName && strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789.-_") == ""
}
