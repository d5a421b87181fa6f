package redact

import (
	"bytes"
	"html"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// escapes are the first bytes of a format's escapes.
type escapes string

const (
	noEscapes   escapes = ""
	jsonEscapes escapes = `\`
	urlEscapes  escapes = "%"
	formEscapes escapes = "%+"
	xmlEscapes  escapes = "&"
	allEscapes          = jsonEscapes + urlEscapes + xmlEscapes
)

func (e escapes) occurIn(text []byte) bool {
	for i := range len(e) {
		if bytes.IndexByte(text, e[i]) >= 0 {
			return true
		}
	}
	return false
}

// next returns the place of the next byte that may start an escape, or len(text).
func (e escapes) next(text []byte) int {
	for i, c := range text {
		if c == e[0] || c == e[len(e)/2] || c == e[len(e)-1] { // there are at most three
			return i
		}
	}
	return len(text)
}

// unescape undoes one layer of escapes. It returns text itself if there are none.
func unescape(text []byte, e escapes) []byte {
	if !e.occurIn(text) {
		return text
	}
	plain := make([]byte, 0, len(text))
	for {
		n := e.next(text)
		if plain, text = append(plain, text[:n]...), text[n:]; len(text) == 0 {
			return plain
		}
		if plain, n = unescapeOne(plain, text); n == 0 {
			plain, n = append(plain, text[0]), 1
		}
		text = text[n:]
	}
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
			if plain := html.UnescapeString(string(text[:end+1])); len(plain) <= end {
				return append(dst, plain...), end + 1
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
	if len(text) < at+digits || !all(text[at:at+digits], hexDigit) {
		return 0, false
	}
	value, err := strconv.ParseUint(string(text[at:at+digits]), 16, 16)
	return rune(value), err == nil
}
