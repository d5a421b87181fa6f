// Package certs is the agent's certificate authority. It signs the leaves that
// inspected connections are served with, and publishes the trust files that
// make an application accept them. The key never leaves Options.Dir.
package certs

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/outrigger-io/outrigger/shared/appenv"
)

const (
	// caFile holds certificate and key together, so one rename creates both.
	caFile     = "ca-v1.pem"
	caLifetime = 10 * 365 * 24 * time.Hour
	// caRenewal is how close to its end the agent's own CA is replaced at start.
	caRenewal = 365 * 24 * time.Hour
	clockSkew = time.Hour
)

// Options says where the authority keeps and publishes its files.
type Options struct {
	Dir        string // private to the agent; holds the key of its own CA
	PublishDir string // gets the trust files and the hooks; default Dir

	// CACertFile and CAKeyFile supply a CA in place of the agent's own. An
	// intermediate is followed in its file by the rest of its chain.
	CACertFile, CAKeyFile string

	ExtraRootsFile string // PEM roots trusted by both application and agent
}

// Authority is safe for concurrent use.
type Authority struct {
	ca      tls.Certificate
	roots   *x509.CertPool
	leafKey crypto.Signer // shared by all leaves: it lives only in memory
	leaves  *lru.Cache[string, *tls.Certificate]
	signing singleflight.Group
}

// Open loads or creates the CA and publishes the trust files.
func Open(o Options) (*Authority, error) {
	if o.PublishDir == "" {
		o.PublishDir = o.Dir
	}
	roots, err := upstreamRoots(o.ExtraRootsFile)
	if err != nil {
		return nil, err
	}
	a := &Authority{roots: poolOf(roots)}
	if o.CACertFile != "" || o.CAKeyFile != "" {
		a.ca, err = suppliedCA(o.CACertFile, o.CAKeyFile)
	} else {
		a.ca, err = ownCA(o.Dir)
	}
	if err != nil {
		return nil, err
	}
	if a.leafKey, err = newKey(); err != nil {
		return nil, err
	}
	if a.leaves, err = lru.New[string, *tls.Certificate](maxLeaves); err != nil {
		return nil, err
	}
	if err := publish(o.PublishDir, append(roots, a.ca.Certificate...)); err != nil {
		if !diskFull(err) && !published(o.PublishDir, a.ca.Certificate[0]) {
			return nil, fmt.Errorf("publish trust files: %w", err)
		}
		slog.Warn("cannot bring the trust files up to date", "error", err)
	}
	if err := publishHooks(o.PublishDir, a.ca.Certificate); err != nil {
		slog.Warn("cannot publish the hooks, so some Node, Python and PHP clients may miss the agent", "error", err)
	}
	return a, nil
}

// Roots verifies APIs: the system's roots and the extra ones, but not the
// agent's CA. Clone it before adding to it.
func (a *Authority) Roots() *x509.CertPool { return a.roots }

func suppliedCA(certFile, keyFile string) (tls.Certificate, error) {
	if certFile == "" || keyFile == "" {
		return tls.Certificate{}, errors.New("a supplied CA needs both --ca-cert and --ca-key")
	}
	ca, err := tls.LoadX509KeyPair(certFile, keyFile)
	switch {
	case err != nil:
		return ca, fmt.Errorf("load CA from %s and %s: %w", certFile, keyFile, err)
	case !ca.Leaf.IsCA || ca.Leaf.KeyUsage != 0 && ca.Leaf.KeyUsage&x509.KeyUsageCertSign == 0:
		return ca, fmt.Errorf("%s is not a CA certificate: it needs CA:TRUE and keyCertSign", certFile)
	case time.Now().After(ca.Leaf.NotAfter):
		return ca, fmt.Errorf("the CA in %s expired on %s", certFile, ca.Leaf.NotAfter.Format(time.DateOnly))
	}
	return ca, nil
}

// ownCA keeps the CA across restarts, because running applications have
// already read the bundle.
func ownCA(dir string) (tls.Certificate, error) {
	path := filepath.Join(dir, caFile)
	ca, err := tls.LoadX509KeyPair(path, path)
	if err == nil && time.Until(ca.Leaf.NotAfter) > caRenewal {
		return ca, nil
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return ca, fmt.Errorf("load CA from %s (to start afresh, delete it and restart the applications): %w", path, err)
	}
	old := ca.Leaf != nil && time.Now().Before(ca.Leaf.NotAfter)
	text, err := newCA()
	if err != nil {
		return ca, fmt.Errorf("create CA: %w", err)
	}
	if err = os.MkdirAll(dir, 0o700); err == nil {
		err = writeFile(path, text, 0o600)
	}
	switch {
	case err != nil && old:
		slog.Warn("cannot store a new CA, so the old one stays", "expires", ca.Leaf.NotAfter, "error", err)
		return ca, nil
	case diskFull(err):
		slog.Warn("cannot store the CA, so it lasts only until the agent stops", "error", err)
	case err != nil:
		return ca, fmt.Errorf("store CA: %w", err)
	}
	return tls.X509KeyPair(text, text)
}

// diskFull is a fault that passes, and so must not leave an application without its proxy.
func diskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// published reports whether an earlier run left a bundle that holds the certificate.
func published(dir string, der []byte) bool {
	bundle, err := os.ReadFile(filepath.Join(dir, appenv.BundleFile))
	return err == nil && bytes.Contains(bundle, encodePEM(der))
}

// newCA returns a certificate and its key as PEM.
func newCA() ([]byte, error) {
	key, err := newKey()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		// Some clients look an issuer up by name alone, so no two agents share one.
		Subject:               pkix.Name{Organization: []string{"Outrigger"}, CommonName: "Outrigger agent " + rand.Text()[:10]},
		NotBefore:             time.Now().Add(-clockSkew),
		NotAfter:              time.Now().Add(caLifetime),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return append(encodePEM(der), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})...), nil
}

func newKey() (crypto.Signer, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }

// writeFile replaces path atomically, with exactly the given mode. A file that
// is already right is left alone, so a restart needs no room on the disk.
func writeFile(path string, data []byte, mode fs.FileMode) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	f, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(mode))
	if err != nil {
		return err
	}
	defer func() { _ = f.Cleanup() }()
	if _, err := f.Write(data); err != nil {
		return err
	}
	return f.CloseAtomicallyReplace()
}
