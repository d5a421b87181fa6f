package redact

import "bytes"

// class is a set of kinds of byte.
type class uint8

const (
	hint class = 1 << iota // without one, a value cannot hold a document, a header or a URL with a secret
	digit
	hexDigit
	inNumber // a digit, or what parts the groups of a card number
	inToken  // the alphabet of URL-safe base64
	inBase64 // that of the standard one
	inName   // of a setting in free text
)

var classes = func() (table [256]class) {
	const digits, letters = "0123456789", "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	for kind, members := range map[class]string{
		hint:     `=:\%&<"`,
		digit:    digits,
		hexDigit: digits + "abcdefABCDEF",
		inNumber: digits + " +-.",
		inToken:  digits + letters + "_-",
		inBase64: digits + letters + "+/",
		inName:   digits + letters + "_-.[]%",
	} {
		for _, c := range []byte(members) {
			table[c] |= kind
		}
	}
	for c := 0x80; c < len(table); c++ {
		table[c] = inName
	}
	return table
}()

func isDigit(c byte) bool        { return '0' <= c && c <= '9' }
func isUpper(c byte) bool        { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool        { return 'a' <= c && c <= 'z' }
func isAlphanumeric(c byte) bool { return isLower(c|0x20) || isDigit(c) }

// byteAt is 0 outside text.
func byteAt(text []byte, i int) byte {
	if i < 0 || i >= len(text) {
		return 0
	}
	return text[i]
}

func all(text []byte, kind class) bool { return skip(text, 0, kind) == len(text) }

// skip returns where the bytes of a kind that start at i end.
func skip(text []byte, i int, kind class) int {
	for i < len(text) && classes[text[i]]&kind != 0 {
		i++
	}
	return i
}

// skipBack returns where the bytes of a kind that end at i start.
func skipBack(text []byte, i int, kind class) int {
	text = text[:i]
	for i--; i >= 0 && classes[text[i]]&kind != 0; {
		i--
	}
	return i + 1
}

func skipSpace(text []byte, i int) int {
	for i < len(text) && text[i] <= ' ' {
		i++
	}
	return i
}

// nextRun finds the next run of at least n bytes of a kind, or returns an empty
// one. It reads each window from its end, so most bytes are never looked at.
func nextRun(text []byte, from int, kind class, n int) (start, end int) {
	for from+n <= len(text) {
		inside := skipBack(text[from:], n, kind)
		if inside == 0 {
			return from, skip(text, from+n, kind)
		}
		from += inside
	}
	return 0, 0
}

func endOf(text []byte, from int, anyOf string) int {
	if i := bytes.IndexAny(text[from:], anyOf); i >= 0 {
		return from + i
	}
	return len(text)
}

// indexFrom returns the place of the next needle, or -1.
func indexFrom(text []byte, from int, needle string) int {
	if i := bytes.Index(text[from:], []byte(needle)); i >= 0 {
		return from + i
	}
	return -1
}
