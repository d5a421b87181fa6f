package proxy

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httputil"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"
)

var errCutOff = errors.New("the reply did not end as its header said")

var leanWriters = sync.Pool{New: func() any { return bufio.NewWriter(nil) }}

// The headers of a response that give way to the framing that it is sent in.
var (
	framing      = map[string]bool{"Content-Length": true, "Transfer-Encoding": true}
	framingOf304 = map[string]bool{"Content-Length": true, "Transfer-Encoding": true, "Content-Type": true}
)

// reply writes a response as http.Server would. After an error the connection must be closed.
func (l *lean) reply(e *exchange, response *http.Response, method string, closing bool) error {
	w := leanWriters.Get().(*bufio.Writer)
	w.Reset(l.conn.Conn)
	defer func() {
		w.Reset(nil)
		leanWriters.Put(w)
	}()
	length, chunked := framingOf(response, method)
	writeHead(w, response, length, chunked, closing, e.upgrade)
	flush := func() { _ = w.Flush() } // a failure shows in the next write

	if e.status == http.StatusSwitchingProtocols {
		if api, ok := e.body.(io.ReadWriteCloser); ok && w.Flush() == nil {
			relay(l.proxy.running, l.rest(), api)
		}
		return errCutOff
	}
	if chunked {
		chunks := httputil.NewChunkedWriter(w)
		if _, err := e.copyBody(chunks, flush); err != nil {
			return err
		}
		e.Close()
		chunks.Close()
		maps.DeleteFunc(response.Trailer, func(name string, _ []string) bool { return !httpguts.ValidTrailerHeader(name) })
		_ = response.Trailer.Write(w)
		_, _ = w.WriteString("\r\n")
		return w.Flush()
	}
	body := &sizedWriter{Writer: w, left: length}
	if method == http.MethodHead || length < 0 {
		body.Writer, body.left = io.Discard, -1
	}
	_, err := e.copyBody(body, flush)
	if err == nil && body.left > 0 {
		err = errCutOff
	}
	return cmp.Or(w.Flush(), err)
}

// framingOf gives a length of -1 where no Content-Length is sent.
func framingOf(response *http.Response, method string) (length int64, chunked bool) {
	if status := response.StatusCode; status < http.StatusOK || status == http.StatusNoContent || status == http.StatusNotModified {
		return -1, false
	}
	if length, err := strconv.ParseInt(response.Header.Get("Content-Length"), 10, 64); err == nil && length >= 0 {
		return length, false
	}
	if method == http.MethodHead {
		return -1, false
	}
	return response.ContentLength, response.ContentLength < 0
}

// writeHead leaves its errors in w.
func writeHead(w *bufio.Writer, response *http.Response, length int64, chunked, closing bool, upgrade []string) {
	status := response.StatusCode
	line := strconv.AppendInt(append(w.AvailableBuffer(), "HTTP/1.1 "...), int64(status), 10)
	text := http.StatusText(status)
	if text == "" {
		text = "status code " + strconv.Itoa(status)
	}
	line = append(append(append(line, ' '), text...), "\r\n"...)
	switch {
	case chunked:
		line = append(line, "Transfer-Encoding: chunked\r\n"...)
	case length >= 0:
		line = append(strconv.AppendInt(append(line, "Content-Length: "...), length, 10), "\r\n"...)
	}
	_, _ = w.Write(line)

	if status == http.StatusNotModified {
		_ = response.Header.WriteSubset(w, framingOf304)
	} else {
		_ = response.Header.WriteSubset(w, framing)
	}
	if len(response.Trailer) > 0 {
		_ = http.Header{"Trailer": {strings.Join(slices.Sorted(maps.Keys(response.Trailer)), ", ")}}.Write(w)
	}
	switch {
	case status == http.StatusSwitchingProtocols:
		_ = http.Header{"Connection": {"Upgrade"}, "Upgrade": upgrade}.Write(w)
	case closing:
		_, _ = w.WriteString("Connection: close\r\n")
	}
	_, _ = w.WriteString("\r\n")
}

// sizedWriter takes no more than left bytes, unless that is negative.
type sizedWriter struct {
	io.Writer
	left int64
}

func (w *sizedWriter) Write(p []byte) (int, error) {
	if w.left >= 0 && int64(len(p)) > w.left {
		return 0, errCutOff
	}
	w.left -= int64(len(p))
	return w.Writer.Write(p)
}
