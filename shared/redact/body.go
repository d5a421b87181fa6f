package redact

import (
	"bytes"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/outrigger-io/outrigger/shared/call"
)

// cutAuthority finds a URL that ends before its host does: with no @ yet, a password would pass for a port.
var cutAuthority = regexp.MustCompile(`(?i)(://|:\\/\\/|%3A%2F%2F)[^/?#"<>\s]*$`)

const maxAuthority = 1024

// Body appends up to limit bytes of a body, inflated, and reports whether that
// left some out. It appends nothing for a body that cannot be scanned.
func (r *Redactor) Body(dst, data []byte, header http.Header, limit int) (_ []byte, cut bool) {
	if encodings := header["Content-Encoding"]; len(encodings) > 0 {
		data, cut = r.inflate(data, strings.Join(encodings, ","), limit)
	}
	if len(data) > limit {
		data, cut = data[:limit], true
	}
	if cut || len(data) == limit {
		tail := max(len(data)-maxAuthority, 0)
		if at := cutAuthority.FindIndex(data[tail:]); at != nil {
			data, cut = data[:tail+at[0]], true
		}
	}
	r.body = survey{text: data}
	dst, _ = r.typed(dst, data, ContentType(header))
	r.body = survey{}
	return dst, cut
}

// ContentType is header.Get("Content-Type"), without the cost of canonicalising the name.
func ContentType(header http.Header) string {
	if values := header["Content-Type"]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// typed trusts a body's looks over its declared type: curl, for one, calls JSON a form.
func (r *Redactor) typed(dst, data []byte, contentType string) (_ []byte, scanned bool) {
	kind, _, _ := strings.Cut(contentType, ";")
	kind = strings.ToLower(strings.TrimSpace(kind))
	first := firstByte(data)
	structured := first == '{' || first == '[' || first == '<'
	switch {
	case strings.HasPrefix(kind, "multipart/"):
		return r.multipart(dst, data, contentType)
	case bytes.IndexByte(data, 0) >= 0: // binary, or UTF-16
		return dst, false
	case !isTextual(kind) && (kind != "" && !structured || !isUTF8(data)):
		return dst, false
	case kind == "application/x-www-form-urlencoded" && !structured:
		return r.form(dst, data, false), true
	default:
		return r.document(dst, data), true
	}
}

func isTextual(kind string) bool {
	return strings.Contains(kind, "json") || strings.HasPrefix(kind, "text/") || strings.HasSuffix(kind, "xml") ||
		kind == "application/x-www-form-urlencoded" || kind == "application/graphql"
}

// isUTF8 overlooks a last character that was cut.
func isUTF8(data []byte) bool {
	for drop := range min(utf8.UTFMax, len(data)) {
		if utf8.Valid(data[:len(data)-drop]) {
			return true
		}
	}
	return false
}

// multipart appends the parts with their names and types. Files are left out.
func (r *Redactor) multipart(dst, data []byte, contentType string) (_ []byte, scanned bool) {
	_, parameters, err := mime.ParseMediaType(contentType)
	if err != nil || r.depth == maxDepth {
		return dst, false
	}
	r.depth++
	defer func() { r.depth-- }()
	parts := multipart.NewReader(bytes.NewReader(data), parameters["boundary"])
	for {
		part, err := parts.NextPart()
		if err != nil {
			return dst, scanned
		}
		scanned = true
		content, _ := io.ReadAll(part) // a part that was cut gives its start
		dst = fmt.Appendf(dst, "--%s\n", parameters["boundary"])
		dst = append(r.Header(dst, http.Header(part.Header)), '\n')
		shown := false
		if r.hides(r.meaningOf([]byte(part.FormName())), content) {
			learn(r, content, minField)
			dst, shown = append(dst, call.Redacted...), true
		} else if part.FileName() == "" && !strings.EqualFold(part.Header.Get("Content-Transfer-Encoding"), "base64") {
			dst, shown = r.typed(dst, content, part.Header.Get("Content-Type"))
		}
		if !shown {
			dst = fmt.Appendf(dst, "[%d bytes]", len(content))
		}
		dst = append(dst, '\n')
	}
}
