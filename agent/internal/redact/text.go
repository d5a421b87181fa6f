package redact

import (
	"bytes"
	"net/url"
	"slices"

	"github.com/outrigger-io/outrigger/shared/call"
)

const (
	maxDepth     = 4
	maxNameBytes = 256
)

// Text appends free text, such as an error or an event stream, without the
// values in name=value and name: value, quoted or not, and without URLs' userinfo.
func (r *Redactor) Text(dst, text []byte) []byte {
	copied := 0
	hide := func(from, to int) {
		dst, copied = append(append(dst, text[copied:from]...), call.Redacted...), to
	}
	for i := 0; i < len(text); i++ {
		if text[i] != '=' && text[i] != ':' {
			continue
		}
		if bytes.HasPrefix(text[i:], []byte("://")) {
			authority := r.beforeSecrets(text[i+3 : endOf(text, i+3, "/?#\"<> \r\n")])
			if at := bytes.LastIndexByte(authority, '@'); at > 0 {
				hide(i+3, i+3+at)
			}
			i += 2 + len(authority)
			continue
		}
		if _, secret := r.secretNameBefore(text[copied:i]); !secret {
			continue
		}
		if from, to := r.valueAfter(text, i); from < to {
			hide(from, to)
			i = to - 1
		}
	}
	return append(dst, text[copied:]...)
}

// beforeSecrets cuts an authority where a secret setting begins, as in db:1433;user=sa;password=x.
func (r *Redactor) beforeSecrets(authority []byte) []byte {
	for i, c := range authority {
		if c != '=' {
			continue
		}
		if name, secret := r.secretNameBefore(authority[:i]); secret && i > len(name) && authority[i-len(name)-1] != ':' {
			return authority[:i-len(name)]
		}
	}
	return authority
}

func (r *Redactor) secretNameBefore(text []byte) (name []byte, secret bool) {
	name, inQuery := nameBefore(text)
	return name, r.isSecret(unescape(name, formEscapes)) || inQuery && isSecretInQuery(name)
}

// nameBefore returns the name with which text ends, and whether it follows a ? or an &.
func nameBefore(text []byte) (name []byte, inQuery bool) {
	text = bytes.TrimRight(text[max(0, len(text)-maxNameBytes):], "\"'\\ \t")
	start := len(text)
	for start > 0 && (isAlphanumeric(text[start-1]) || text[start-1] >= 0x80 || bytes.IndexByte([]byte("_-.[]%"), text[start-1]) >= 0) {
		start--
	}
	return text[start:], start > 0 && (text[start-1] == '?' || text[start-1] == '&')
}

// valueAfter returns the bounds of the value that follows a separator, inside any quotes.
func (r *Redactor) valueAfter(text []byte, separator int) (from, to int) {
	from = skipSpace(text, separator+1)
	switch {
	case from == len(text):
		return from, from
	case text[from] == '"' || text[from] == '\'':
		from, to = from+1, closingQuote(text, from)
	case text[from] == '{' || text[from] == '[':
		return from, r.jsonValue(text, from)
	case text[separator] == ':' || text[from] == '\\':
		to = endOf(text, from, "\r\n")
	default:
		to = endOf(text, from, "&\"<> \t\r\n")
	}
	learn(r, text[from:to], minField)
	return from, to
}

func endOf(text []byte, from int, anyOf string) int {
	if i := bytes.IndexAny(text[from:], anyOf); i >= 0 {
		return from + i
	}
	return len(text)
}

// form appends the pairs of a form or a query.
func (r *Redactor) form(dst, text []byte, query bool) []byte {
	for pair := range bytes.SplitAfterSeq(text, []byte("&")) {
		content := bytes.TrimSuffix(pair, []byte("&"))
		name, value, named := bytes.Cut(content, []byte("="))
		plainName := unescape(name, formEscapes)
		if !named || bytes.ContainsAny(plainName, "{<:") { // a document in place of a pair
			name, value, named = nil, content, false
		}
		if named {
			dst = append(append(dst, name...), '=')
		}
		if named && len(value) > 0 && (r.isSecret(plainName) || query && isSecretInQuery(name)) {
			learn(r, unescape(value, "%"), minField)
			if bytes.IndexByte(value, '+') >= 0 {
				learn(r, unescape(value, formEscapes), minField)
			}
			dst = append(dst, call.Redacted...)
		} else if clean, changed := r.embedded(value, formEscapes); changed {
			dst = append(dst, url.QueryEscape(string(clean))...)
		} else {
			dst = append(dst, value...)
		}
		dst = append(dst, pair[len(content):]...)
	}
	return dst
}

// class sorts the few bytes that call for a closer look.
type class uint8

const (
	hint    class = 1 << iota // without one, a value cannot hold a document or a URL with a secret
	divider                   // between the parts of a name
)

var classes = [256]class{
	'=': hint, '@': hint, '\\': hint, '%': hint, '&': hint, '<': hint, '"': hint, '\'': hint,
	'.': divider, ':': divider, '[': divider,
}

// embedded scans a value that may itself be a document, such as JSON in a form's
// field or a signed URL in a JSON string. What it returns is unescaped.
func (r *Redactor) embedded(value []byte, escapes string) (clean []byte, changed bool) {
	if !slices.ContainsFunc(value, func(c byte) bool { return classes[c]&hint != 0 }) {
		return nil, false
	}
	plain := unescape(value, escapes)
	if !bytes.ContainsAny(plain, "=:<") {
		return nil, false
	}
	if r.depth == maxDepth {
		return []byte(call.Redacted), true
	}
	r.depth++
	clean = r.document(make([]byte, 0, len(plain)), plain)
	r.depth--
	return clean, !bytes.Equal(clean, plain)
}

// document appends text of any format, going by how it starts.
func (r *Redactor) document(dst, text []byte) []byte {
	switch first := firstByte(text); {
	case first == '{' || first == '[':
		return r.json(dst, text)
	case first == '<':
		return r.xml(dst, text)
	case bytes.IndexByte(text, '<') >= 0:
		return r.Text(dst, r.xml(nil, text))
	default:
		return r.Text(dst, text)
	}
}

func firstByte(text []byte) byte {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if i := skipSpace(text, 0); i < len(text) {
		return text[i]
	}
	return 0
}
