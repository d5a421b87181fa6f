package upstream

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Whole is a request's body that is all in memory, so that nobody need copy it. Data never changes.
type Whole struct {
	bytes.Reader
	Data []byte
}

// SetWhole gives the request such a body, which can be sent again.
func SetWhole(request *http.Request, data []byte) {
	request.GetBody = func() (io.ReadCloser, error) {
		if len(data) == 0 {
			return http.NoBody, nil
		}
		body := &Whole{Data: data}
		body.Reset(data)
		return body, nil
	}
	request.Body, _ = request.GetBody()
}

// Close does nothing.
func (*Whole) Close() error { return nil }

// inOnePiece returns a copy for net/http to write, which flushes the head by itself unless it knows the body's type.
func inOnePiece(request *http.Request) *http.Request {
	copied := *request
	if body, whole := request.Body.(*Whole); whole {
		copied.Body = io.NopCloser(&body.Reader)
	}
	return &copied
}

// writtenApart are the headers that Request.Write does not take from the map.
var writtenApart = map[string]bool{"Host": true, "User-Agent": true, "Content-Length": true, "Transfer-Encoding": true, "Trailer": true}

// writeWhole writes the bytes that Request.Write would, at half its cost, and leaves any error in w.
// It takes only a request with a Whole body in which Request.Write would find nothing to mend or refuse.
func writeWhole(w *bufio.Writer, request *http.Request) (taken bool) {
	body, whole := request.Body.(*Whole)
	if !whole || request.ContentLength != int64(len(body.Data)) || request.TransferEncoding != nil || request.Method == "" {
		return false
	}
	target, agent := request.URL.RequestURI(), request.Header["User-Agent"]
	if !httpguts.ValidHostHeader(request.Host) || strings.Contains(request.Host, "%") || !visible(target) ||
		len(agent) > 0 && agent[0] != strings.TrimSpace(agent[0]) {
		return false
	}
	head := append(append(append(w.AvailableBuffer(), request.Method...), ' '), target...)
	head = append(append(head, " HTTP/1.1\r\nHost: "...), request.Host...)
	if len(agent) > 0 && agent[0] != "" {
		head = append(append(head, "\r\nUser-Agent: "...), agent[0]...)
	}
	head = strconv.AppendInt(append(head, "\r\nContent-Length: "...), request.ContentLength, 10)
	_, _ = w.Write(append(head, "\r\n"...))
	_ = request.Header.WriteSubset(w, writtenApart)
	_, _ = w.WriteString("\r\n")
	_, _ = w.Write(body.Data)
	return true
}

func visible(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return c <= ' ' || c == 0x7f })
}
