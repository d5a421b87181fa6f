package redact

import (
	"bytes"
	"net/url"

	"github.com/outrigger-io/outrigger/shared/call"
)

// Text appends free text, such as an error or an event stream, without the
// values in name=value and name: value, quoted or not, and without URLs' userinfo.
func (r *Redactor) Text(dst, text []byte) []byte { return r.text(dst, text, harmless) }

// text takes a setting called value to have the given meaning.
func (r *Redactor) text(dst, text []byte, ofValue meaning) []byte {
	copied, unescapedTo := 0, 0
	replace := func(from, to int, with string) {
		dst, copied = append(append(dst, text[copied:from]...), with...), to
	}
	for i := 0; i < len(text); i++ {
		if text[i] != '=' && (text[i] != ':' || !partsName(text, i)) {
			continue
		}
		if bytes.HasPrefix(text[i:], []byte("://")) {
			authority := r.beforeSecrets(text[i+3 : endOf(text, i+3, "/?#\"<> \r\n")])
			if at := bytes.LastIndexByte(authority, '@'); at > 0 {
				replace(i+3, i+3+at, call.Redacted)
			}
			i += 2 + len(authority)
			continue
		}
		m := r.meaningBefore(text[copied:i], text[i])
		if m&labelled != 0 {
			m |= ofValue
		}
		if from, to := r.secretAfter(m, text, i); from < to {
			replace(from, to, call.Redacted)
			i = to - 1
		} else if from = skipSpace(text, i+1); startsJSON(text[from:]) { // as in an event's data
			to = jsonValueEnd(text, from)
			if clean, changed := r.embedded(text[from:to], noEscapes); changed {
				replace(from, to, string(clean))
			}
			i = to - 1
		} else if text[i] == '=' && i >= unescapedTo { // as in a link's ?next=
			unescapedTo = endOf(text, i+1, endsSetting)
			if value := text[i+1 : unescapedTo]; len(unescape(value, urlEscapes)) < len(value) {
				if clean, changed := r.embedded(value, formEscapes); changed {
					replace(i+1, unescapedTo, url.QueryEscape(string(clean)))
					i = unescapedTo - 1
				}
			}
		}
	}
	return append(dst, text[copied:]...)
}

// partsName reports whether the colon at i may follow a name, as those of a time do not.
func partsName(text []byte, i int) bool {
	return !isDigit(byteAt(text, i-1)) || !isDigit(byteAt(text, i-2))
}

func startsJSON(text []byte) bool {
	return bytes.HasPrefix(text, []byte(`{"`)) || bytes.HasPrefix(text, []byte(`[{"`))
}

// beforeSecrets cuts an authority where a secret setting begins, as in db:1433;user=sa;password=x.
func (r *Redactor) beforeSecrets(authority []byte) []byte {
	for i, c := range authority {
		if c != '=' {
			continue
		}
		if name, start := nameBefore(authority[:i]); start > 0 && authority[start-1] != ':' && r.meaningOf(name).hidesWhole() {
			return authority[:start]
		}
	}
	return authority
}
