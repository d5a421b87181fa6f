package redact

import (
	"bytes"
	"encoding/json"

	"github.com/outrigger-io/outrigger/shared/call"
)

const (
	quotedMarker = `"` + call.Redacted + `"`

	// pairWindow is how far into an object the name of a name/value pair is looked for.
	pairWindow = 512
)

// json appends JSON, or a stream of it, with the whole value of each secret key replaced.
func (r *Redactor) json(dst, text []byte) []byte {
	var (
		start, copied = len(dst), 0
		loose         bool    // it only looks like JSON
		objects       [32]int // where the innermost open objects start, as a ring
		depth         uint
		cardEnd       int
	)
	for i := 0; i < len(text); i++ {
		m, from := harmless, 0
		switch text[i] {
		case '{':
			depth++
			objects[depth%32] = i
		case '}':
			depth--
		case ':', '=', '<': // a key's own colon is passed over below
			loose = true
		case '[':
			if name, second, ok := tupleAt(text, i); ok {
				m, from = r.labelMeaning(name), second
			}
		case '"':
			end, hinted := scanString(text, i)
			content := text[i+1 : end]
			if colon := skipSpace(text, end+1); byteAt(text, colon) == ':' {
				if hinted {
					content = unescape(content, jsonEscapes)
				}
				m, from, i = r.meaningOf(content), skipSpace(text, colon+1), colon
			} else if i = end; hinted {
				if clean, changed := r.embedded(content, jsonEscapes); changed {
					quoted, _ := json.Marshal(string(clean)) // a string always encodes
					dst, copied = append(append(dst, text[copied:end-len(content)]...), quoted[1:len(quoted)-1]...), end
				}
			}
		}
		if m&^label == harmless {
			continue
		}
		if m&labelled != 0 {
			m |= r.labelsOf(text[objects[depth%32]:])
		}
		if i < cardEnd {
			m = m.inCard()
		} else if m&holdsCard != 0 && byteAt(text, from) == '{' {
			cardEnd = jsonValueEnd(text, from)
		}
		if to := r.secretValueEnd(m, text, from); to > from {
			dst, copied = append(append(dst, text[copied:from]...), quotedMarker...), to
			i = to - 1
		}
	}
	dst = append(dst, text[copied:]...)
	if loose {
		return r.Text(dst[:start], bytes.Clone(dst[start:]))
	}
	return dst
}

// secretValueEnd returns the end of the value at from if it is to go, and from otherwise.
func (r *Redactor) secretValueEnd(m meaning, text []byte, from int) int {
	if m&anySecret == 0 || from >= len(text) {
		return from
	}
	switch start, _, isScalar := scalarAt(text[:min(len(text), from+maxGuardedValue)], from); {
	case !isScalar && m.hidesWhole():
		return jsonValueEnd(text, from)
	case !isScalar || !r.hides(m, start):
		return from
	}
	content, end, _ := scalarAt(text, from)
	r.learnField(content, jsonEscapes)
	return end
}

// labelsOf returns what the members such as "name" say about the "value" of the object that starts text.
func (r *Redactor) labelsOf(text []byte) (m meaning) {
	text = text[:min(len(text), pairWindow)]
	for at := skipSpace(text, 1); byteAt(text, at) == '"'; {
		key, end, _ := scalarAt(text, at)
		from := skipSpace(text, skipSpace(text, end)+1)
		if byteAt(text, from) == '"' && builtInMeaning(key)&label != 0 {
			name, _, _ := scalarAt(text, from)
			m |= r.labelMeaning(unescape(name, jsonEscapes))
		}
		comma := skipSpace(text, jsonValueEnd(text, from))
		if byteAt(text, comma) != ',' {
			break
		}
		at = skipSpace(text, comma+1)
	}
	return m
}

// tupleAt knows ["name", "value"] in an array of arrays. Elsewhere two strings are just a list.
func tupleAt(text []byte, open int) (name []byte, second int, ok bool) {
	before := open - 1
	for before >= 0 && text[before] <= ' ' {
		before--
	}
	first := skipSpace(text, open+1)
	if c := byteAt(text, before); c != '[' && c != ',' || byteAt(text, first) != '"' {
		return nil, 0, false
	}
	name, end, _ := scalarAt(text, first)
	comma := skipSpace(text, end)
	if second = skipSpace(text, comma+1); byteAt(text, comma) != ',' || byteAt(text, second) != '"' {
		return nil, 0, false
	}
	_, end, _ = scalarAt(text, second)
	after := skipSpace(text, end)
	return name, second, after == len(text) || text[after] == ']'
}
