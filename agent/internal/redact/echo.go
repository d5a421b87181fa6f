package redact

import (
	"bytes"
	"html"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/outrigger-io/outrigger/shared/call"
)

// Echoes returns text without the learned values, whether plain or escaped for
// a URL, JSON or XML. If text was cut, a value's start at its end goes too.
// The result is text itself when there is nothing to remove.
func (r *Redactor) Echoes(text []byte, cut bool) []byte {
	var hidden []bool // marked first, so that values which overlap all go
	for _, secret := range r.learned {
		anchor := secret[:plainPrefix(secret)]
		// Bounds the work on text made to nearly match everywhere.
		budget := 8*len(text) + 1024
		for at := 0; at < len(text); at++ {
			if i := bytes.Index(text[at:], anchor); i >= 0 {
				at += i
			} else if !cut {
				break
			} else if at = max(at, len(text)-len(anchor)); at == len(text) {
				break
			}
			n, matched := matchEscaped(text[at:], secret)
			if budget -= n; budget < 0 {
				return []byte(call.Redacted)
			}
			if matched == len(secret) || cut && matched >= minCredential && len(text)-at-n < len(`\u0000`) && endsInEscape(text[at+n:]) {
				if hidden == nil {
					hidden = make([]bool, len(text))
				}
				for i := range n {
					hidden[at+i] = true
				}
				at += n - 1
			}
		}
	}
	if hidden == nil {
		return text
	}
	clean := make([]byte, 0, len(text))
	for i, c := range text {
		if !hidden[i] {
			clean = append(clean, c)
		} else if i == 0 || !hidden[i-1] {
			clean = append(clean, call.Redacted...)
		}
	}
	return clean
}

// plainPrefix is the length of the start that no encoder escapes.
func plainPrefix(secret []byte) int {
	for i, c := range secret {
		if !isAlphanumeric(c) && c != '_' && c != '-' && c != '.' {
			return i
		}
	}
	return len(secret)
}

// endsInEscape reports whether tail is empty, or could be an escape that was cut.
func endsInEscape(tail []byte) bool {
	return len(tail) == 0 || tail[0] == '%' || tail[0] == '\\' || tail[0] == '&'
}

// matchEscaped reports that the first n bytes of text spell the first matched bytes of secret.
func matchEscaped(text, secret []byte) (n, matched int) {
	if bytes.HasPrefix(text, secret) {
		return len(secret), len(secret)
	}
	var scratch [utf8.UTFMax]byte
	for n < len(text) && matched < len(secret) {
		if plain, width := unescapeOne(scratch[:0], text[n:]); width > 0 && bytes.HasPrefix(secret[matched:], plain) {
			n, matched = n+width, matched+len(plain)
		} else if text[n] == secret[matched] {
			n, matched = n+1, matched+1
		} else {
			break
		}
	}
	return n, matched
}

// unescapeOne appends what the escape at the start of text stands for. Width is 0 if there is none.
func unescapeOne(dst, text []byte) (plain []byte, width int) {
	switch text[0] {
	case '+':
		return append(dst, ' '), 1
	case '%':
		if c, ok := hexAt(text, 1, 2); ok {
			return append(dst, byte(c)), 3
		}
	case '&':
		if end := bytes.IndexByte(text[:min(len(text), 10)], ';'); end > 0 {
			if entity := string(text[:end+1]); html.UnescapeString(entity) != entity {
				return append(dst, html.UnescapeString(entity)...), end + 1
			}
		}
	case '\\':
		if len(text) < 2 {
			break
		}
		if c, ok := hexAt(text, 2, 4); ok && text[1] == 'u' {
			if low, ok := hexAt(text, 8, 4); ok && utf16.IsSurrogate(c) && text[6] == '\\' {
				return utf8.AppendRune(dst, utf16.DecodeRune(c, low)), 12
			}
			return utf8.AppendRune(dst, c), 6
		}
		if i := bytes.IndexByte([]byte("bfnrt"), text[1]); i >= 0 {
			return append(dst, "\b\f\n\r\t"[i]), 2
		}
		return append(dst, text[1]), 2
	}
	return dst, 0
}

func hexAt(text []byte, at, digits int) (rune, bool) {
	if len(text) < at+digits {
		return 0, false
	}
	value, err := strconv.ParseUint(string(text[at:at+digits]), 16, 16)
	return rune(value), err == nil
}

// unescape undoes the escapes that start with one of the given bytes. It returns text itself if there are none.
func unescape(text []byte, starts string) []byte {
	if !bytes.ContainsAny(text, starts) {
		return text
	}
	plain := make([]byte, 0, len(text))
	for len(text) > 0 {
		width := 0
		if text[0] == starts[0] || text[0] == starts[len(starts)-1] {
			plain, width = unescapeOne(plain, text)
		}
		if width == 0 {
			plain, width = append(plain, text[0]), 1
		}
		text = text[width:]
	}
	return plain
}

// The first bytes of each format's escapes; at most two.
const (
	noEscapes   = ""
	jsonEscapes = `\`
	formEscapes = "%+"
	xmlEscapes  = "&"
)
