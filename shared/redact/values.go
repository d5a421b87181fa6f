package redact

import (
	"bytes"
	"encoding/json"
	"slices"
	"unicode/utf8"

	"github.com/outrigger-io/outrigger/shared/call"
)

// Values returns text without card numbers, tokens of known shapes and the learned
// values, whether plain or under layers of escapes for a URL, JSON or XML. If text
// was cut, a secret's start at its end goes too. JSON stays JSON. The result is
// text itself when there is nothing to remove.
func (r *Redactor) Values(text []byte, cut bool) []byte {
	if len(text) < minCredential {
		return text
	}
	found := r.mark(text, cut, 0)
	if !found.any() {
		return text
	}
	if first := firstByte(text); first == '{' || first == '[' && !bytes.HasPrefix(text, []byte(call.Redacted)) || json.Valid(text) {
		return found.replacedInJSON()
	}
	return found.appendReplaced(make([]byte, 0, len(text)), 0, len(text))
}

func (r *Redactor) mark(text []byte, cut bool, depth int) marks {
	found := marks{text: text}
	r.markLayers(&found, cut, depth)
	return found
}

// markLayers searches text, and then what it is without one more layer of escapes.
func (r *Redactor) markLayers(m *marks, cut bool, depth int) {
	r.markEchoes(m, cut)
	m.cards()
	m.schemes()
	m.privateKeys()
	m.catchHooks()
	r.markTokens(m, cut, depth)
	if cut {
		m.cutCard()
	}
	if inner, ok := m.unescaped(); ok && depth < maxDepth {
		r.markLayers(&inner, cut, depth+1)
		m.takeFrom(&inner)
	}
}

// marks are the bytes of a text that are to go. Marking comes before replacing, so that secrets which overlap all go.
type marks struct {
	text   []byte
	hidden []bool // nil while there are none
}

func (m *marks) any() bool { return m.hidden != nil }

func (m *marks) hide(from, to int) {
	if m.hidden == nil {
		m.hidden = make([]bool, len(m.text))
	}
	for i := from; i < to; i++ {
		m.hidden[i] = true
	}
}

func (m *marks) unescaped() (_ marks, differs bool) {
	plain := unescape(m.text, allEscapes)
	return marks{text: plain}, len(plain) < len(m.text)
}

// takeFrom marks the bytes from which those marked in the unescaped text came.
func (m *marks) takeFrom(inner *marks) {
	if !inner.any() {
		return
	}
	var scratch [2 * utf8.UTFMax]byte
	for at, innerAt := 0, 0; at < len(m.text); {
		width, innerWidth := 1, 1
		if allEscapes.next(m.text[at:at+1]) == 0 {
			if plain, n := unescapeOne(scratch[:0], m.text[at:]); n > 0 {
				width, innerWidth = n, len(plain)
			}
		}
		if slices.Contains(inner.hidden[innerAt:innerAt+innerWidth], true) {
			m.hide(at, at+width)
		}
		at, innerAt = at+width, innerAt+innerWidth
	}
}

func (m *marks) appendReplaced(dst []byte, from, to int) []byte {
	for i := from; i < to; i++ {
		if !m.hidden[i] {
			dst = append(dst, m.text[i])
		} else if i == from || !m.hidden[i-1] {
			dst = append(dst, call.Redacted...)
		}
	}
	return dst
}

// replacedInJSON keeps the punctuation, never splits an escape, and makes a string of a number.
func (m *marks) replacedInJSON() []byte {
	const punctuation = "{}[],:\" \t\r\n"
	text, clean := m.text, make([]byte, 0, len(m.text))
	for at := 0; at < len(text); {
		switch end := endOf(text, at, punctuation); {
		case text[at] == '"':
			end = closingQuote(text, at)
			m.widenToEscapes(at+1, end)
			clean = m.appendReplaced(append(clean, '"'), at+1, end)
			clean, at = append(clean, text[end:min(end+1, len(text))]...), end+1
		case end == at:
			clean, at = append(clean, text[at]), at+1
		case slices.Contains(m.hidden[at:end], true):
			clean, at = append(clean, quotedMarker...), end
		default:
			clean, at = append(clean, text[at:end]...), end
		}
	}
	return clean
}

func (m *marks) widenToEscapes(from, to int) {
	for i := from; i < to; i++ {
		if m.text[i] != '\\' {
			continue
		}
		end := min(i+len(`\n`), to)
		if m.text[end-1] == 'u' {
			end = min(i+len(`\u0000`), to)
		}
		if slices.Contains(m.hidden[i:end], true) {
			m.hide(i, end)
		}
		i = end - 1
	}
}
