package proxy

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/seal"
)

// vendor is an HTTPS API that answers "ok", or as its handlers say.
type vendor struct {
	*httptest.Server
	*http.ServeMux
	caFile string
}

func newVendor(t *testing.T, http2 bool) *vendor {
	v := &vendor{ServeMux: http.NewServeMux(), caFile: filepath.Join(t.TempDir(), "vendor.pem")}
	v.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, "ok")
	})
	v.Server = httptest.NewUnstartedServer(v.ServeMux)
	v.EnableHTTP2, v.Config.ErrorLog = http2, log.New(io.Discard, "", 0)
	v.StartTLS()
	t.Cleanup(v.Close)
	require.NoError(t, os.WriteFile(v.caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: v.Certificate().Raw}), 0o600))
	return v
}

func (v *vendor) pin() string {
	sum := sha256.Sum256(v.Certificate().RawSubjectPublicKeyInfo)
	return base64.StdEncoding.EncodeToString(sum[:])
}

// list puts in force a policy that lists the vendor, with further keys.
func (r *rig) list(t *testing.T, v *vendor, keys ...string) {
	text := fmt.Sprintf("apis: [{name: crm, match: '%s/*', tls: {ca_file: %q}, %s}]", v.URL, v.caFile, strings.Join(keys, ", "))
	pol, err := policy.Parse("test.yaml", []byte(text), nil)
	require.NoError(t, err)
	r.options.Pipeline.Configure(pol, seal.Keys{}, nil)
}

func (r *rig) unlist() { r.options.Pipeline.Configure(policy.Empty(), seal.Keys{}, nil) }

// bundle returns a file of the roots of both the vendor and the agent.
func (r *rig) bundle(t *testing.T, v *vendor) string {
	leaf, err := r.options.Authority.Leaf("localhost")
	require.NoError(t, err)
	roots, err := os.ReadFile(v.caFile)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "bundle.pem")
	require.NoError(t, os.WriteFile(path, append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: leaf.Certificate[1]})...), 0o600))
	return path
}

// client goes through the proxy, and trusts the roots in a file.
func (r *rig) client(t *testing.T, rootsFile string) (*http.Client, *http.Transport) {
	text, err := os.ReadFile(rootsFile)
	require.NoError(t, err)
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(text))
	transport := &http.Transport{
		Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: r.front}), TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true,
	}
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}, transport
}

// The fates of a call.
const (
	opened    = "opened"
	tunnelled = "tunnelled"
	lost      = "lost"
)

func fateOf(client *http.Client, address string) string {
	response, err := client.Post(address, "text/plain", strings.NewReader("a write"))
	if err != nil {
		return lost
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode == http.StatusBadGateway {
		return lost
	}
	if response.Header.Get(call.HeaderCallID) == "" {
		return tunnelled
	}
	return opened
}
