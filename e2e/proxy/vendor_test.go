package proxy_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// authority issues the vendors' certificates. Only the policy's tls.ca_file makes the agent trust it.
type authority struct {
	root tls.Certificate
	pool *x509.CertPool
	file string
}

func newAuthority(t *testing.T, dir string) *authority {
	a := &authority{pool: x509.NewCertPool()}
	a.root = sign(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: "vendor root"}, NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	a.pool.AddCert(a.root.Leaf)
	a.file = writePEM(t, dir, "CERTIFICATE", a.root.Leaf.Raw)
	return a
}

func (a *authority) issue(t *testing.T, name string, validFor time.Duration) tls.Certificate {
	return sign(t, &x509.Certificate{Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, NotAfter: time.Now().Add(validFor)}, &a.root)
}

// sign makes a certificate that signs itself if there is no issuer.
func sign(t *testing.T, template *x509.Certificate, issuer *tls.Certificate) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore = time.Now().Add(-2 * time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

func writePEM(t *testing.T, dir, kind string, der []byte) string {
	path := filepath.Join(dir, rand.Text()+".pem")
	require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o644))
	return path
}

// vendors are stand-in APIs on one address. A request picks its handler by its
// Case header, which leaves the target free to be anything.
type vendors struct {
	name, ip string
	handlers sync.Map
}

const caseHeader = "Case"

// handle returns the value of the Case header that reaches the handler.
func (v *vendors) handle(handler http.HandlerFunc) string {
	id := rand.Text()
	v.handlers.Store(id, handler)
	return id
}

func (v *vendors) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	handler, ok := v.handlers.Load(r.Header.Get(caseHeader))
	if !ok {
		http.NotFound(w, r)
		return
	}
	handler.(http.HandlerFunc)(w, r)
}

// listen returns a new port, and its NAME:PORT.
func (v *vendors) listen(t *testing.T) (net.Listener, string) {
	listener, err := net.Listen("tcp", net.JoinHostPort(v.ip, "0"))
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener, net.JoinHostPort(v.name, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
}

// start returns the origin of a new server that speaks HTTP/1.1 and HTTP/2, over TLS unless config is nil.
func (v *vendors) start(t *testing.T, config *tls.Config) string {
	listener, address := v.listen(t)
	server := &http.Server{Handler: v, TLSConfig: config, Protocols: new(http.Protocols), ErrorLog: log.New(io.Discard, "", 0)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	t.Cleanup(func() { server.Close() })
	if config == nil {
		go func() { _ = server.Serve(listener) }()
		return "http://" + address
	}
	go func() { _ = server.ServeTLS(listener, "", "") }()
	return "https://" + address
}

func serving(certificate tls.Certificate) *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{certificate}}
}
