package redact

import (
	"net/url"
	"strings"

	"github.com/outrigger-io/outrigger/shared/call"
)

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
