package breaker_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

// The collector's login. The default user is off on every server.
const user, password = "collector", "collectors-own"

// identity is one self-signed certificate for 127.0.0.1, which is also its own CA.
type identity struct {
	certFile, keyFile string
	client            *tls.Config
}

func newIdentity(t *testing.T) identity {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "redis"
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)

	dir, certPEM := t.TempDir(), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	id := identity{filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem"), &tls.Config{RootCAs: x509.NewCertPool()}}
	id.client.RootCAs.AppendCertsFromPEM(certPEM)
	harness.WriteFile(t, id.certFile, string(certPEM))
	harness.WriteFile(t, id.keyFile, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})))
	return id
}

// server is a Redis or a sentinel that speaks only TLS.
type server struct {
	*harness.Process
	*redis.Client
	addr string
	port int
}

func startServer(t *testing.T, id identity, config string, args ...string) server {
	dir, s := t.TempDir(), server{port: testenv.FreePort(t)}
	s.addr = "127.0.0.1:" + strconv.Itoa(s.port)
	file := filepath.Join(dir, "redis.conf")
	harness.WriteFile(t, file, fmt.Sprintf(`bind 127.0.0.1
port 0
dir %q
tls-port %d
tls-cert-file %q
tls-key-file %q
tls-ca-cert-file %[3]q
tls-auth-clients no
tls-replication yes
user default off
user %[5]s on >%s ~* &* +@all
%s`, dir, s.port, id.certFile, id.keyFile, user, password, config))
	s.Client = redis.NewClient(&redis.Options{Addr: s.addr, Username: user, Password: password, TLSConfig: id.client, DialerRetries: 1})
	t.Cleanup(func() { _ = s.Close() })
	command := append([]string{testenv.Tool(t, "redis-server", "redis-server"), file}, args...)
	s.Process = harness.StartProcess(t, command, nil, func() bool { return s.Ping(t.Context()).Err() == nil })
	return s
}
