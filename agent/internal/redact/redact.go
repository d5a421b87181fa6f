// Package redact removes secrets from what is recorded and logged.
//
// It works in two passes. The first replaces the values of secret names, and
// learns those values. The second, Echoes, replaces the learned values wherever
// else they turn up, as when an API quotes a bad token back.
//
// The scanners accept any bytes, since bodies are cut at a cap and are often not
// what their type says. A secret value with no visible end runs to the end of the input.
package redact

import (
	"bytes"
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/outrigger-io/outrigger/shared/call"
)

const (
	// Shorter values would match innocent text.
	minCredential = 4 // a credential in a header or a URL
	minField      = 8 // a cookie, a body's field, or a part of a path

	// Each learned value costs a search of the whole record.
	maxLearned = 128
)

// Redactor cleans the parts of one call. The zero value knows the built-in
// names. Its methods append to dst, and never change their input.
type Redactor struct {
	extra     [][]byte // the policy's names, folded
	extraEnds uint32   // a bit for the last letter of each
	learned   [][]byte
	arena     []byte // backs extra and learned
	depth     int    // of documents within documents

	name, value, inflated []byte // scratch
}

// Reset forgets the last call. The names are secret in addition to the built-in ones.
func (r *Redactor) Reset(names ...[]string) {
	r.extra, r.learned, r.arena = r.extra[:0], r.learned[:0], r.arena[:0]
	r.extraEnds = 0
	for _, list := range names {
		for _, name := range list {
			start := len(r.arena)
			if r.arena = appendFolded(r.arena, name); len(r.arena) > start {
				r.extra = append(r.extra, r.arena[start:])
				r.extraEnds |= 1 << (r.arena[len(r.arena)-1] & 31)
			}
		}
	}
}

// Learn makes Echoes remove a credential, with or without its scheme.
func (r *Redactor) Learn(value string) {
	scheme, token, ok := strings.Cut(value, " ")
	if !ok || len(token) < minCredential || !isScheme(scheme) {
		learn(r, value, minCredential)
		return
	}
	token = strings.TrimSpace(token)
	learn(r, token, minCredential)
	if !strings.EqualFold(scheme, "Basic") {
		return
	}
	if login, err := base64.StdEncoding.DecodeString(token); err == nil {
		user, password, _ := bytes.Cut(login, []byte(":"))
		learn(r, password, minCredential)
		if len(password) < minCredential { // the key is the user name
			learn(r, user, minField)
		}
	}
}

func isScheme(word string) bool {
	return len(word) <= 20 && !strings.ContainsFunc(word, func(c rune) bool { return c > 'z' || c != '-' && !isAlphanumeric(byte(c)) })
}

func learn[T string | []byte](r *Redactor, value T, atLeast int) {
	if len(value) < atLeast || atLeast == minField && len(r.learned) >= maxLearned || string(value) == call.Redacted {
		return
	}
	start := len(r.arena)
	r.arena = append(r.arena, value...)
	r.learned = append(r.learned, r.arena[start:])
}

// Header appends "Name: value\n" for each value, in order of name.
func (r *Redactor) Header(dst []byte, header http.Header) []byte {
	names := make([]string, 0, 32)
	for name := range header {
		names = append(names, name)
	}
	slices.Sort(names)
	for _, name := range names {
		r.name = append(r.name[:0], name...)
		secret := r.isSecret(r.name)
		for _, value := range header[name] {
			dst = append(append(dst, name...), ": "...)
			switch {
			case secret:
				r.learnHeader(name, value)
				dst = append(dst, call.Redacted...)
			case strings.ContainsAny(value, "=@{"): // a URL, as in Location, or JSON
				r.value = append(r.value[:0], value...)
				dst = r.Text(dst, r.value)
			default:
				dst = append(dst, value...)
			}
			dst = append(dst, '\n')
		}
	}
	return dst
}

func (r *Redactor) learnHeader(name, value string) {
	if name != "Cookie" && name != "Set-Cookie" {
		r.Learn(value)
		return
	}
	for pair := range strings.SplitSeq(value, ";") {
		_, content, _ := strings.Cut(pair, "=")
		learn(r, strings.Trim(content, `" `), minField)
		if name == "Set-Cookie" { // the rest are attributes
			return
		}
	}
}

// URL appends a URL without its userinfo and secret parameters and, if asked, without its path.
func (r *Redactor) URL(dst []byte, raw string, hidePath bool) []byte {
	rest := raw
	if scheme, after, ok := strings.Cut(raw, "://"); ok && !strings.ContainsAny(scheme, "/?#") {
		dst, rest = append(dst, raw[:len(scheme)+3]...), after
	}
	authority, rest := cutBefore(rest, "/?#")
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		user, password, _ := strings.Cut(authority[:at], ":")
		if password == "" {
			password = user
		}
		learn(r, unescapePath(password), minCredential)
		dst, authority = append(dst, call.Redacted...), authority[at:]
	}
	dst = append(dst, authority...)

	path, rest := cutBefore(rest, "?#")
	switch {
	case hidePath && len(path) > 1:
		learn(r, unescapePath(path), minCredential)
		for part := range strings.SplitSeq(path, "/") {
			learn(r, unescapePath(part), minField)
		}
		dst = append(append(dst, '/'), call.Redacted...)
	case strings.Contains(path, "="): // as in ;jsessionid=
		dst = r.Text(dst, []byte(path))
	default:
		dst = append(dst, path...)
	}
	for rest != "" { // the query, then the fragment
		dst = append(dst, rest[0])
		var pairs string
		pairs, rest = cutBefore(rest[1:], "#")
		r.value = append(r.value[:0], pairs...)
		dst = r.form(dst, r.value, true)
	}
	return dst
}

func cutBefore(s, anyOf string) (before, from string) {
	if i := strings.IndexAny(s, anyOf); i >= 0 {
		return s[:i], s[i:]
	}
	return s, ""
}

func unescapePath(s string) string {
	if plain, err := url.PathUnescape(s); err == nil {
		return plain
	}
	return s
}
