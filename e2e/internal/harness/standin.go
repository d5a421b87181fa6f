package harness

import (
	"bytes"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"
)

// Vendor stands in for a third-party API, and keeps a ledger of what it was
// sent. It answers 200 until told otherwise.
type Vendor struct {
	URL    string
	CAFile string // of a TLS vendor, for the policy's tls.ca_file

	mu      sync.Mutex
	handler http.HandlerFunc
	ledger  []Request
	probes  int
}

// Request is one line of a vendor's ledger.
type Request struct {
	Time   time.Time
	Method string
	URI    string
	Header http.Header
	Body   string
	Status int // 0 until the vendor has answered
}

// NewVendor starts a plain HTTP vendor.
func NewVendor(t testing.TB) *Vendor { return newVendor(t, httptest.NewServer) }

// NewTLSVendor starts an HTTPS vendor.
func NewTLSVendor(t testing.TB) *Vendor { return newVendor(t, httptest.NewTLSServer) }

func newVendor(t testing.TB, start func(http.Handler) *httptest.Server) *Vendor {
	v := &Vendor{}
	v.SetStatus(http.StatusOK)
	server := start(http.HandlerFunc(v.serve))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	v.URL = server.URL
	if cert := server.Certificate(); cert != nil {
		v.CAFile = filepath.Join(t.TempDir(), "vendor-ca.pem")
		WriteFile(t, v.CAFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})))
	}
	return v
}

// SetStatus makes the vendor answer everything, probes included, with status.
func (v *Vendor) SetStatus(status int) {
	v.Handle(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, `{"vendor":"`+http.StatusText(status)+`"}`)
	})
}

// Handle makes the vendor answer with handler, which can still read the body.
func (v *Vendor) Handle(handler http.HandlerFunc) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.handler = handler
}

// Requests is the ledger, oldest first. It leaves out GET /, the default health probe.
func (v *Vendor) Requests() []Request {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.ledger)
}

// Accepted is the part of the ledger that was answered with a status under 400.
func (v *Vendor) Accepted() []Request {
	return slices.DeleteFunc(v.Requests(), func(r Request) bool { return r.Status == 0 || r.Status >= 400 })
}

// Probes counts the requests for GET /.
func (v *Vendor) Probes() int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.probes
}

func (v *Vendor) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler) // no API acts on half a request
	}
	r.Body = io.NopCloser(bytes.NewReader(body))

	v.mu.Lock()
	handler, line := v.handler, len(v.ledger)
	probe := r.Method == http.MethodGet && r.RequestURI == "/"
	if probe {
		v.probes++
	} else {
		v.ledger = append(v.ledger, Request{time.Now(), r.Method, r.RequestURI, r.Header.Clone(), string(body), 0})
	}
	v.mu.Unlock()

	if probe {
		handler(w, r)
		return
	}
	noted := &notingWriter{ResponseWriter: w, note: func(status int) {
		v.mu.Lock()
		defer v.mu.Unlock()
		if v.ledger[line].Status == 0 {
			v.ledger[line].Status = status
		}
	}}
	handler(noted, r)
	noted.note(http.StatusOK)
}

// notingWriter enters the status in the ledger before the caller can see it.
// Handlers flush and hijack through http.NewResponseController.
type notingWriter struct {
	http.ResponseWriter
	note func(status int)
}

func (w *notingWriter) WriteHeader(status int) {
	w.note(status)
	w.ResponseWriter.WriteHeader(status)
}

func (w *notingWriter) Write(p []byte) (int, error) {
	w.note(http.StatusOK)
	return w.ResponseWriter.Write(p)
}

func (w *notingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
