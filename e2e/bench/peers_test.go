package bench

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"text/template"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

// site is the nginx origin, and the values for the files in testdata.
type site struct {
	PartitionBy       string // of the API named shops
	Origin, TLSOrigin string
	Dead              string // refuses connections
	Cert, Key         string
	Replies           []string
	RetryModes        []retryMode

	// Of the peer being started.
	Dir, Listen, Port string
	TLS               bool
}

func startOrigin(b *testing.B) site {
	if runtime.GOOS != "linux" {
		b.Skip("the benchmarks read /proc and use taskset")
	}
	s := site{
		Origin: harness.Addr(b), TLSOrigin: harness.Addr(b), Dead: harness.Addr(b),
		Replies: documents(2), RetryModes: retryModes, Dir: b.TempDir(),
	}
	s.Cert, s.Key = selfSigned(b, s.Dir)
	harness.StartProcess(b, s.nginx(b, "origin.conf"), nil, listening(s.Origin))
	return s
}

func selfSigned(b *testing.B, dir string) (certFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(b, err)
	subject := &x509.Certificate{
		Subject: pkix.Name{CommonName: "bench"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}
	certDER, err := x509.CreateCertificate(rand.Reader, subject, subject, key.Public(), key)
	require.NoError(b, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(b, err)
	certFile, keyFile = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	harness.WriteFile(b, certFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})))
	harness.WriteFile(b, keyFile, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})))
	return certFile, keyFile
}

func trusting(b *testing.B, file string) *tls.Config {
	text, err := os.ReadFile(file)
	require.NoError(b, err)
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
	require.True(b, config.RootCAs.AppendCertsFromPEM(text))
	return config
}

// render writes a file of testdata into s.Dir, and returns its path.
func (s site) render(b *testing.B, name string) string {
	var text strings.Builder
	require.NoError(b, template.Must(template.ParseGlob("testdata/*")).ExecuteTemplate(&text, name, s))
	path := filepath.Join(s.Dir, name)
	harness.WriteFile(b, path, text.String())
	return path
}

func (s site) nginx(b *testing.B, config string) []string {
	return []string{testenv.Tool(b, "nginx", "nginx-light"), "-e", "stderr", "-c", s.render(b, config)}
}

func listening(address string) func() bool {
	return func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	}
}

// pinned makes a command run on the last core only.
func pinned(b *testing.B, command []string) []string {
	return append([]string{testenv.Tool(b, "taskset", "util-linux"), "-c", strconv.Itoa(runtime.NumCPU() - 1)}, command...)
}

// contender is a proxy, and a way through it.
type contender struct {
	name   string
	pid    int
	route  route
	settle func(calls int) // finishes the work that a round left behind
	admin  string          // the agent's; empty for a peer
}

// startPeer runs another proxy, pinned. Its route is that of a reverse proxy for plain HTTP.
func (s site) startPeer(b *testing.B, name string, command func(site) []string) contender {
	var err error
	s.Dir, err = os.MkdirTemp("", "outrigger-bench-")
	require.NoError(b, err)
	b.Cleanup(func() { os.RemoveAll(s.Dir) })
	require.NoError(b, os.Chmod(s.Dir, 0o777|os.ModeSticky)) // Squid gives up root before it opens its logs
	s.Listen = harness.Addr(b)
	_, s.Port, _ = net.SplitHostPort(s.Listen)
	process := harness.StartProcess(b, pinned(b, command(s)), []string{"XDG_DATA_HOME=" + s.Dir, "XDG_CONFIG_HOME=" + s.Dir}, listening(s.Listen))
	b.Cleanup(func() { _ = process.Stop() }) // lets Squid remove its shared memory
	peer := contender{name: name, pid: process.Pid(), route: route{address: s.Listen, host: s.Origin, prefix: "/v1", status: http.StatusOK}}
	peer.settle = func(int) { _ = os.Truncate(filepath.Join(s.Dir, "access.log"), 0) } // a long run would fill the disk
	return peer
}

func (s site) startNginx(b *testing.B) contender {
	return s.startPeer(b, "nginx", func(s site) []string { return s.nginx(b, "nginx.conf") })
}

func (s site) startSquid(b *testing.B) contender {
	squid := s.startPeer(b, "Squid", func(s site) []string {
		return []string{testenv.Tool(b, "squid", "squid"), "-N", "-n", "bench" + s.Port, "-f", s.render(b, "squid.conf")}
	})
	squid.route.prefix = "http://" + s.Origin + "/v1"
	return squid
}

func (s site) startCaddy(b *testing.B, withTLS bool) contender {
	s.TLS = withTLS
	caddy := s.startPeer(b, "Caddy", func(s site) []string {
		return []string{testenv.Tool(b, "caddy", "caddy"), "run", "--config", s.render(b, "Caddyfile")}
	})
	if withTLS {
		caddy.route.tls = trusting(b, s.Cert)
	}
	return caddy
}

func (s site) startMitmproxy(b *testing.B, mitmdump string) contender {
	var dir string
	peer := s.startPeer(b, "mitmproxy", func(s site) []string {
		dir = s.Dir
		return []string{
			mitmdump, "-q", "--listen-host", "127.0.0.1", "--listen-port", s.Port,
			"--set", "confdir=" + dir, "--set", "ssl_verify_upstream_trusted_ca=" + s.Cert,
		}
	})
	peer.route.host, peer.route.connect, peer.route.tls = s.TLSOrigin, true, trusting(b, filepath.Join(dir, "mitmproxy-ca-cert.pem"))
	return peer
}
