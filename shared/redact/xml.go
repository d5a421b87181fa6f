package redact

import (
	"bytes"
	"html"

	"github.com/outrigger-io/outrigger/shared/call"
)

// xmlPlace is what the elements so far say about those to come.
type xmlPlace struct {
	depth      int
	cardDepth  int     // of the open element that is a card, or 0
	label      meaning // of the name in a pair whose value is still to come
	labelDepth int     // of the element that holds that pair
}

// xml appends XML or HTML without the content of secret elements and attributes.
func (r *Redactor) xml(dst, text []byte) []byte {
	var place xmlPlace
	for len(text) > 0 {
		token := text[:tokenEnd(text)]
		text = text[len(token):]
		switch {
		case token[0] != '<':
			if clean, changed := r.embedded(token, xmlEscapes); changed {
				dst = append(dst, html.EscapeString(string(clean))...)
			} else {
				dst = append(dst, token...)
			}
		case bytes.HasPrefix(token, []byte("<!")): // CDATA or a comment
			content, isCDATA := bytes.CutPrefix(token, cdataOpen)
			if !isCDATA {
				content = token[len("<!"):]
			}
			dst = append(dst, token[:len(token)-len(content)]...)
			inner := bytes.TrimSuffix(content, cdataClose)
			closer := content[len(inner):]
			if clean, changed := r.embedded(inner, noEscapes); changed {
				inner = clean
			}
			dst = append(append(dst, inner...), closer...)
		default:
			name := tagName(token)
			named := r.labelsInTag(token)
			dst = r.text(append(dst, token[:1+len(name)]...), token[1+len(name):], named)
			if bytes.HasPrefix(name, []byte("/")) {
				place.leave()
			} else if opens(token) {
				if end := r.secretContentEnd(&place, name, named, text); end > 0 {
					dst, text = append(dst, call.Redacted...), text[end:]
				}
			}
		}
	}
	return dst
}

func (p *xmlPlace) leave() {
	if p.depth--; p.depth < p.cardDepth {
		p.cardDepth = 0
	}
	if p.depth < p.labelDepth {
		p.label = harmless
	}
}

// labelsInTag returns what attributes such as name="password" say about the tag's value or content.
func (r *Redactor) labelsInTag(tag []byte) (m meaning) {
	for name, value := range attributes(tag) {
		if builtInMeaning(name)&label != 0 {
			m |= r.labelMeaning(value)
		}
	}
	return m
}

// secretContentEnd enters an element, and returns the length of its content if that is to go.
func (r *Redactor) secretContentEnd(place *xmlPlace, name []byte, named meaning, content []byte) int {
	m := r.meaningOf(name)
	characters, end, isLeaf := leaf(content)
	place.depth++
	switch {
	case m&labelled != 0 || string(name) == "string": // as after a property list's <key>
		m, place.label = m|place.label, harmless
		if isLeaf {
			m |= r.labelAfter(content[end:])
		} else {
			named |= m & anySecret
		}
	case m&label != 0 && isLeaf:
		place.label, place.labelDepth = place.label|r.labelMeaning(characters), place.depth-1
	}
	if isLeaf {
		m |= named
	} else if named != harmless {
		place.label, place.labelDepth = named, place.depth
	}
	if place.cardDepth > 0 {
		m = m.inCard()
	} else if m&holdsCard != 0 {
		place.cardDepth = place.depth
	}
	switch {
	case isLeaf && r.hides(m, characters):
		r.learnField(characters, xmlEscapes)
		return end
	case !isLeaf && m.hidesWhole():
		return contentEnd(content, name)
	}
	return 0
}

// labelAfter reads the name of a pair that gives its value first: text starts with the value's closing tag.
func (r *Redactor) labelAfter(text []byte) meaning {
	text = text[:min(len(text), maxNameBytes)]
	_, text, _ = bytes.Cut(text, []byte(">"))
	tag, text, _ := bytes.Cut(text[skipSpace(text, 0):], []byte(">"))
	if byteAt(tag, 0) != '<' || byteAt(tag, 1) == '/' || builtInMeaning(tagName(tag))&label == 0 {
		return harmless
	}
	name, end, _ := leaf(text)
	if _, text, _ = bytes.Cut(text[end:], []byte(">")); !bytes.HasPrefix(text[skipSpace(text, 0):], []byte("</")) {
		return harmless // it names the value after it
	}
	return r.labelMeaning(name)
}
