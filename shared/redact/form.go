package redact

import (
	"bytes"
	"net/url"

	"github.com/outrigger-io/outrigger/shared/call"
)

// form appends the pairs of a form or a query.
func (r *Redactor) form(dst, text []byte, query bool) []byte {
	var lastLabel []byte // as in Attribute.1.Name=password&Attribute.1.Value=...
	for len(text) > 0 {
		pair := text[:pairEnd(text)]
		text = text[len(pair):]
		content := bytes.TrimSuffix(pair, []byte("&"))
		name, value, named := bytes.Cut(content, []byte("="))
		plainName, m := unescape(name, formEscapes), harmless
		switch {
		case !named || bytes.ContainsAny(plainName, "{<:"): // a document in place of a pair
			value = content
		case query:
			m = r.meaningInQuery(plainName)
		default:
			m = r.meaningOf(plainName)
		}
		if m&label != 0 {
			lastLabel = value
		} else if m&labelled != 0 {
			m, lastLabel = m|r.labelMeaning(unescape(lastLabel, formEscapes)), nil
		}
		dst = append(dst, content[:len(content)-len(value)]...)
		if r.hides(m, value) {
			r.learnField(value, formEscapes)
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

// pairEnd returns the length of the first pair, with its &. Some gateways take JSON
// or XML in a field without escapes, and an & inside that ends nothing.
func pairEnd(text []byte) int {
	end := endOf(text, 0, "=&")
	if byteAt(text, end) == '=' {
		if value := text[end+1:]; startsJSON(value) {
			end = jsonValueEnd(text, end+1)
		} else if byteAt(value, 0) == '<' && (isAlphanumeric(byteAt(value, 1)) && !isDigit(value[1]) || byteAt(value, 1) == '?') {
			if closer := bytes.LastIndex(text, []byte("</")); closer > end {
				end = closer
			} else {
				end = len(text)
			}
		}
	}
	return min(endOf(text, end, "&")+1, len(text))
}
