package redact

import (
	"bytes"
	"encoding/base64"
	"slices"
)

// base64TextStart finds the start of base64 that decodes to text, which a random id all but never does.
// A run stops at a plus or a slash, so the base64 may have begun a little before it.
func base64TextStart(text []byte, run int) (from int, found bool) {
	near := max(0, run-4*minToken)
	if from = near + skipBack(text[near:], run-near, inBase64); from < run && startsText(text[from:]) {
		return from, true
	}
	return run, startsText(text[run:])
}

func startsText(encoded []byte) bool {
	if encoded[0] < 'C' || encoded[0] > 'f' { // no character of text is encoded so
		return false
	}
	var plain [minToken]byte
	n, err := encodingOf(encoded[:minToken]).Decode(plain[:], encoded[:minToken])
	return err == nil && !slices.ContainsFunc(plain[:n], func(c byte) bool { return c > '~' || c < ' ' && c != '\n' && c != '\r' && c != '\t' })
}

func encodingOf(encoded []byte) *base64.Encoding {
	if bytes.IndexByte(encoded, '-') >= 0 || bytes.IndexByte(encoded, '_') >= 0 {
		return base64.RawURLEncoding
	}
	return base64.RawStdEncoding
}

func (r *Redactor) holdsSecret(encoded []byte, depth int) bool {
	plain, _ := encodingOf(encoded).AppendDecode(nil, encoded) // what was cut gives its start
	if inner := r.mark(plain, false, depth+1); inner.any() {
		return true
	}
	// Learning now would have the finder of echoes built again for each such run.
	learned, arena := r.learned, r.arena
	_, changed := r.embedded(plain, noEscapes)
	r.learned, r.arena = learned, arena
	return changed
}
