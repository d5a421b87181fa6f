package redact

import (
	"bytes"
	"encoding/json"

	"github.com/outrigger-io/outrigger/shared/call"
)

// json appends JSON, or a stream of it, with the whole value of each secret key replaced.
func (r *Redactor) json(dst, text []byte) []byte {
	start, copied, loose := len(dst), 0, false
	for i := 0; i < len(text); i++ {
		if c := text[i]; c != '"' {
			loose = loose || c == ':' || c == '=' || c == '<' // a key's own colon is passed over below
			continue
		}
		end, found := scanString(text, i)
		content := text[i+1 : end]
		colon := skipSpace(text, end+1)
		if colon >= len(text) || text[colon] != ':' {
			i = end
			if found&hint == 0 {
				continue
			}
			if clean, changed := r.embedded(content, jsonEscapes); changed {
				quoted, _ := json.Marshal(string(clean)) // a string always encodes
				dst, copied = append(append(dst, text[copied:end-len(content)]...), quoted[1:len(quoted)-1]...), end
			}
			continue
		}
		if i = colon; found == 0 && r.isPlainlyHarmless(content) {
			continue
		}
		if from := skipSpace(text, colon+1); from < len(text) && r.isSecret(unescape(content, jsonEscapes)) {
			to := r.jsonValue(text, from)
			dst, copied = append(append(dst, text[copied:from]...), `"`+call.Redacted+`"`...), to
			i = to - 1
		}
	}
	dst = append(dst, text[copied:]...)
	if loose { // it only looked like JSON
		return r.Text(dst[:start], bytes.Clone(dst[start:]))
	}
	return dst
}

// jsonValue returns the end of the value that starts at from, and learns it if it is a string.
func (r *Redactor) jsonValue(text []byte, from int) int {
	depth := 0
	for i := from; i < len(text); i++ {
		switch text[i] {
		case '"', '\'':
			end := closingQuote(text, i)
			if i == from {
				learn(r, unescape(text[i+1:end], jsonEscapes), minField)
				return min(end+1, len(text))
			}
			i = end
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			} else if depth < 0 {
				return i
			}
		case ',', '\r', '\n':
			if depth == 0 {
				return i
			}
		}
	}
	return len(text)
}

// scanString is closingQuote for a JSON string, and also returns the classes of the bytes in it.
func scanString(text []byte, open int) (end int, found class) {
	for end = open + 1; end < len(text); end++ {
		c := text[end]
		if classes[c] == 0 {
			continue
		}
		if c == '"' {
			return end, found
		}
		if found |= classes[c]; c == '\\' {
			end++
		}
	}
	return len(text), found
}

// closingQuote returns the index of the quote that closes the one at open, or len(text).
func closingQuote(text []byte, open int) int {
	for i := open + 1; i < len(text); i++ {
		n := bytes.IndexByte(text[i:], text[open])
		if n < 0 {
			break
		}
		i += n
		slashes := 0
		for text[i-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return i
		}
	}
	return len(text)
}

func skipSpace(text []byte, i int) int {
	for i < len(text) && text[i] <= ' ' {
		i++
	}
	return i
}
