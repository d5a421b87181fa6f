package redact

import (
	"strings"

	"github.com/outrigger-io/outrigger/shared/coding"
)

// inflate returns at most limit+1 bytes, valid until the next call, and nothing
// for an encoding that it does not know. A stream that ends early gives its start.
func (r *Redactor) inflate(data []byte, encoding string, limit int) (_ []byte, cut bool) {
	encoding = strings.ToLower(strings.TrimSpace(encoding))
	if encoding == "" || encoding == "identity" {
		return data, false
	}
	var err error
	r.inflated, err = coding.Inflate(r.inflated[:0], data, encoding, int64(limit))
	return r.inflated, err != nil && len(r.inflated) > 0
}

// Inflated returns the start of a body without its Content-Encoding, and with
// its secrets. It is empty for an encoding that is not known.
func Inflated(data []byte, encoding string, limit int) []byte {
	text, _ := new(Redactor).inflate(data, encoding, limit)
	return text
}
