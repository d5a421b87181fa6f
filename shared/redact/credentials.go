package redact

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"
)

// schemes marks the credentials after Bearer and Basic, but not the words of a sentence or a challenge.
func (m *marks) schemes() {
	for at := indexFrom(m.text, 0, "B"); at >= 0; at = indexFrom(m.text, at, "B") {
		switch rest := m.text[at:]; {
		case bytes.HasPrefix(rest, []byte("Bearer")) || bytes.HasPrefix(rest, []byte("BEARER")):
			at = m.credential(at+len("Bearer"), isBearerToken)
		case bytes.HasPrefix(rest, []byte("Basic")):
			at = m.credential(at+len("Basic"), isLogin)
		default:
			at++
		}
	}
}

// credential marks the word after the scheme that ends at i, if it passes the test, and returns the word's end.
func (m *marks) credential(i int, is func(word []byte) bool) (end int) {
	text := m.text
	if spaced(byteAt(text, i)) != ' ' {
		return i
	}
	from := skipSpace(text, i+1)
	for end = from; end < len(text) && (classes[text[end]]&(inToken|inBase64) != 0 || strings.IndexByte(".~!|", text[end]) >= 0); {
		end++
	}
	if word := bytes.TrimRight(text[from:end], ".!"); is(word) {
		for end = from + len(word); byteAt(text, end) == '='; {
			end++
		}
		m.hide(from, end)
	}
	return end
}

func isLogin(encoded []byte) bool {
	login, err := base64.RawStdEncoding.AppendDecode(nil, encoded)
	return err == nil && bytes.IndexByte(login, ':') > 0 && !slices.ContainsFunc(login, func(c byte) bool { return c < ' ' }) && isUTF8(login)
}

func isBearerToken(word []byte) bool {
	const longerThanWords = 20
	if !slices.ContainsFunc(word, isDigit) { // in a form, a plus parts words
		word, _, _ = bytes.Cut(word, []byte("+"))
	}
	return len(word) >= longerThanWords || len(word) >= 6 && slices.ContainsFunc(word, isDigit) ||
		len(word) >= minField && slices.ContainsFunc(word[1:], isUpper) && slices.ContainsFunc(word, isLower)
}

// privateKeys marks PEM blocks of private keys. One with no last line runs to the end of its string.
func (m *marks) privateKeys() {
	const dashes, begin, end, maxLabel = "-----", "-----BEGIN", "-----END", 40
	text := m.text
	for at := indexFrom(text, 0, "PRIVATE"); at >= 0; at = indexFrom(text, at, "PRIVATE") {
		near := max(0, at-maxLabel)
		from := bytes.LastIndex(text[near:at], []byte(begin))
		if at += len("PRIVATE"); from < 0 {
			continue
		}
		for at < len(text) && text[at] != '"' && text[at] != '<' && !bytes.HasPrefix(text[at:], []byte(end)) {
			at++
		}
		if byteAt(text, at) == '-' {
			at += len(end)
			if last := indexFrom(text[:min(len(text), at+maxLabel)], at, dashes); last >= 0 {
				at = last + len(dashes)
			}
		}
		m.hide(near+from, at)
	}
}

// catchHooks marks the secret of a Zapier webhook, which is too short to be noticed as a token.
func (m *marks) catchHooks() {
	const path = "/hooks/catch/"
	for at := indexFrom(m.text, 0, path); at >= 0; at = indexFrom(m.text, at, path) {
		at = skip(m.text, at+len(path), digit)
		if end := skip(m.text, at+1, inToken); byteAt(m.text, at) == '/' && end > at+1 {
			m.hide(at+1, end)
		}
	}
}
