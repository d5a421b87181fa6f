package redact

import (
	"bytes"
	"iter"
)

var cdataOpen, cdataClose = []byte("<![CDATA["), []byte("]]>")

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

// leaf returns the characters with which content starts, and whether a closing tag or the end follows them.
func leaf(content []byte) (characters []byte, end int, isLeaf bool) {
	end = endOf(content, 0, "<")
	characters = content[:end]
	if bytes.HasPrefix(content[end:], cdataOpen) {
		section := content[end : end+tokenEnd(content[end:])]
		characters = bytes.TrimSuffix(section[len(cdataOpen):], cdataClose)
		end = skipSpace(content, end+len(section))
	}
	return bytes.TrimSpace(characters), end, end+1 >= len(content) || content[end] == '<' && content[end+1] == '/'
}

// attributes yields the names and values of a tag's quoted attributes.
func attributes(tag []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for rest := tag; ; {
			before, after, found := bytes.Cut(rest, []byte("="))
			if !found {
				return
			}
			if rest = after[skipSpace(after, 0):]; len(rest) == 0 || rest[0] != '"' && rest[0] != '\'' {
				continue
			}
			name, _ := nameBefore(before)
			value, after, _ := bytes.Cut(rest[1:], rest[:1])
			if rest = after; !yield(name, value) {
				return
			}
		}
	}
}
