package proxy

import (
	"bufio"
	"bytes"
	"net/http"

	"golang.org/x/net/http/httpguts"

	"github.com/outrigger-io/outrigger/agent/internal/budget"
)

var endOfHead = []byte("\r\n\r\n")

// ordinary reports whether a request is of the kind that the lean path serves: a kept-alive HTTP/1.1
// call to an API, with a short body of known length. route is nil on the front server.
func (p *Proxy) ordinary(r *http.Request, route *route) bool {
	if r.ProtoMajor != 1 || r.ProtoMinor != 1 || r.Close || r.Method == http.MethodConnect ||
		r.ContentLength < 0 || r.ContentLength > budget.Small || r.Header["Expect"] != nil || r.Header["Upgrade"] != nil {
		return false
	}
	return route != nil || (r.URL.Scheme == "http" || r.URL.Scheme == "https") && r.URL.Hostname() != "" && !p.options.Pipeline.AsksForResult(r)
}

// readOrdinary parses the head of a request if all of it is buffered and it is ordinary. Otherwise
// it returns every byte that was buffered, for the server to judge. It does not read the connection.
func (p *Proxy) readOrdinary(reader *bufio.Reader, route *route) (_ *http.Request, unread []byte) {
	buffered, _ := reader.Peek(reader.Buffered())
	end := bytes.Index(buffered, endOfHead) + len(endOfHead)
	if end >= len(endOfHead) && end <= p.options.Limits.HeaderBytes {
		// The reader is not refilled while it holds the whole head, so buffered stays as it is.
		r, err := http.ReadRequest(reader)
		if err == nil && len(buffered)-reader.Buffered() == end && p.ordinary(r, route) && servable(r, buffered[:end]) {
			return r, nil
		}
	}
	return nil, bytes.Clone(buffered)
}

// servable makes the checks that http.Server adds to those of http.ReadRequest.
func servable(r *http.Request, head []byte) bool {
	for name, values := range r.Header {
		if !httpguts.ValidHeaderFieldName(name) {
			return false
		}
		for _, value := range values {
			if !httpguts.ValidHeaderFieldValue(value) {
				return false
			}
		}
	}
	return r.Host != "" && httpguts.ValidHostHeader(r.Host) && namesHost(head, r.Host)
}

// namesHost reports whether the Host header is just that host. http.ReadRequest drops it from an absolute request unseen.
func namesHost(head []byte, host string) bool {
	_, rest, found := bytes.Cut(head, []byte("\r\nHost: "))
	if !found {
		_, rest, _ = bytes.Cut(head, []byte("\r\nhost: "))
	}
	value, next, _ := bytes.Cut(rest, []byte("\r\n"))
	return string(value) == host && len(next) > 0 && next[0] != ' ' && next[0] != '\t'
}
