package redact

import (
	"bytes"
	"html"

	"github.com/outrigger-io/outrigger/shared/call"
)

var cdataOpen, cdataClose = []byte("<![CDATA["), []byte("]]>")

// xml appends XML or HTML without the content of secret elements and attributes.
func (r *Redactor) xml(dst, text []byte) []byte {
	for len(text) > 0 {
		token := text[:tokenEnd(text)]
		text = text[len(token):]
		switch {
		case token[0] != '<':
			if clean, changed := r.embedded(token, xmlEscapes); changed {
				dst = append(dst, html.EscapeString(string(clean))...)
			} else {
				dst = r.Text(dst, token)
			}
		case bytes.HasPrefix(token, []byte("<!")): // CDATA or a comment
			content, isCDATA := bytes.CutPrefix(token, cdataOpen)
			if !isCDATA {
				content = token[len("<!"):]
			}
			dst = append(dst, token[:len(token)-len(content)]...)
			if clean, changed := r.embedded(content, noEscapes); changed {
				content = clean
			}
			dst = append(dst, content...)
		default:
			name := tagName(token)
			dst = r.Text(append(dst, token[:1+len(name)]...), token[1+len(name):])
			if opens(token) && r.isSecret(name) {
				content := text[:contentEnd(text, name)]
				if text = text[len(content):]; len(content) > 0 {
					content = bytes.TrimSuffix(bytes.TrimPrefix(bytes.TrimSpace(content), cdataOpen), cdataClose)
					learn(r, unescape(content, xmlEscapes), minField)
					dst = append(dst, call.Redacted...)
				}
			}
		}
	}
	return dst
}

// tokenEnd returns the length of the tag, comment, CDATA section or run of characters that starts text.
func tokenEnd(text []byte) int {
	through := func(closer []byte) int {
		if i := bytes.Index(text, closer); i >= 0 {
			return i + len(closer)
		}
		return len(text)
	}
	switch {
	case text[0] != '<':
		return endOf(text, 0, "<")
	case bytes.HasPrefix(text, cdataOpen):
		return through(cdataClose)
	case bytes.HasPrefix(text, []byte("<!--")):
		return through([]byte("-->"))
	}
	var quote byte
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case c == quote:
			quote = 0
		case quote != 0:
		case (c == '"' || c == '\'') && (text[i-1] == '=' || text[i-1] == ' '):
			quote = c
		case c == '<': // the first was a stray
			return i
		case c == '>':
			return i + 1
		}
	}
	return len(text)
}

// tagName includes the slash of a closing tag.
func tagName(tag []byte) []byte {
	return tag[1:endOf(tag, min(2, len(tag)), " \t\r\n/>=")]
}

func opens(tag []byte) bool {
	return !bytes.HasPrefix(tag, []byte("</")) && !bytes.HasSuffix(tag, []byte("/>"))
}

// contentEnd returns where the element whose content starts text is closed, or len(text).
func contentEnd(text, name []byte) int {
	for at, depth := 0, 1; at < len(text); {
		token := text[at : at+tokenEnd(text[at:])]
		if token[0] == '<' {
			switch other := tagName(token); {
			case bytes.Equal(other, name) && opens(token):
				depth++
			case len(other) > 0 && other[0] == '/' && bytes.EqualFold(other[1:], name):
				if depth--; depth == 0 {
					return at
				}
			}
		}
		at += len(token)
	}
	return len(text)
}
