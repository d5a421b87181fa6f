package redact

import (
	"bytes"

	"github.com/outrigger-io/outrigger/shared/call"
)

// maxDepth is how many documents may be inside one another. A deeper one goes whole.
// Limit: documents within documents that redaction opens.
const maxDepth = 5

// document appends text of any format, going by how it starts.
func (r *Redactor) document(dst, text []byte) []byte {
	switch first := firstByte(text); {
	case first == '{' || first == '[':
		return r.json(dst, text)
	case first == '<':
		return r.xml(dst, text)
	case bytes.Contains(text, []byte("</")) || bytes.IndexByte(text, '<') >= 0 && bytes.IndexByte(text, '>') >= 0:
		return r.xml(dst, r.Text(nil, text))
	default:
		return r.Text(dst, text)
	}
}

func firstByte(text []byte) byte {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	return byteAt(text, skipSpace(text, 0))
}

// embedded scans a value that may itself be a document, such as JSON in a form's
// field or a signed URL in a JSON string. What it returns is unescaped, and valid
// until the next call.
func (r *Redactor) embedded(value []byte, e escapes) (clean []byte, changed bool) {
	plain := unescape(value, e)
	if bytes.HasPrefix(plain, []byte("&lt;")) {
		plain = unescape(plain, xmlEscapes)
	} else if !mayBeDocument(plain) && bytes.IndexByte(plain, '%') >= 0 { // one that is escaped for a URL
		plain = unescape(plain, formEscapes)
	}
	if !mayBeDocument(plain) {
		return nil, false
	}
	if r.depth == maxDepth {
		return []byte(call.Redacted), true
	}
	r.depth++
	defer func() { r.depth-- }()
	scratch := &r.nested[r.depth-1]
	*scratch = r.document((*scratch)[:0], plain)
	return *scratch, !bytes.Equal(*scratch, plain)
}

func mayBeDocument(text []byte) bool {
	return bytes.IndexByte(text, ':') >= 0 || bytes.IndexByte(text, '=') >= 0 || bytes.IndexByte(text, '<') >= 0 || bytes.HasPrefix(text, []byte("[["))
}
