package redact

import (
	"bytes"

	"github.com/outrigger-io/outrigger/shared/call"
)

// What ends an unquoted value in free text, and what ends its first word.
const (
	endsSetting = "&\"<> \t\r\n"
	endsWord    = endsSetting + ",;|)}"
)

// nameBefore returns the name with which text ends, and its place.
func nameBefore(text []byte) (name []byte, start int) {
	end := len(text)
	for end > 0 && bytes.IndexByte([]byte("\"'\\ \t"), text[end-1]) >= 0 {
		end--
	}
	start = skipBack(text, end, inName)
	return text[start:end], start
}

// meaningBefore judges the name with which text ends.
func (r *Redactor) meaningBefore(text []byte, separator byte) meaning {
	name, start := nameBefore(text)
	switch before := byteAt(text, start-1); {
	case before == '?' || before == '&' || before == ';' && bytes.HasSuffix(text[:start], []byte("&amp;")):
		return r.meaningInQuery(unescape(name, formEscapes))
	case before == ':' && separator == ':' && inURN(text, start):
		return harmless
	case before == ' ' && isAlphanumeric(byteAt(text, start-2)) && len(name) <= len("number"): // as in "API key" and "Card number"
		return r.meaningOf(text[skipBack(text, start-1, inName):start+len(name)]) | r.meaningOf(name)&^(ifRandom|ifBesideCard)
	}
	return r.meaningOf(unescape(name, formEscapes))
}

// inURN reports whether the word at i is part of a name such as arn:aws:secretsmanager:eu-west-1:1:secret:db.
func inURN(text []byte, i int) bool {
	word := text[max(0, i-maxNameBytes):i]
	word = word[bytes.LastIndexAny(word, " \t\r\n\"'=/")+1:]
	return bytes.HasPrefix(word, []byte("arn:")) || bytes.HasPrefix(word, []byte("urn:"))
}

// secretAfter returns the bounds of the value that follows a separator, inside any quotes, if it is to go.
func (r *Redactor) secretAfter(m meaning, text []byte, separator int) (from, to int) {
	if m&anySecret == 0 {
		return 0, 0
	}
	from = skipSpace(text, separator+1)
	if byteAt(text, from) == '>' && text[separator] == '=' { // Ruby's and PHP's =>
		from = skipSpace(text, from+1)
	}
	near := text[:min(len(text), from+maxGuardedValue)]
	switch first := byteAt(text, from); {
	case first == 0 || bytes.HasPrefix(text[from:], []byte(call.Redacted)):
		return 0, 0
	case first == '{' || first == '[':
		if !m.hidesWhole() {
			return 0, 0
		}
		return from, jsonValueEnd(text, from)
	case first == '"' || first == '\'':
		if !r.hides(m, near[from+1:closingQuote(near, from)]) {
			return 0, 0
		}
		from, to = from+1, closingQuote(text, from)
	case text[separator] == '=' && first != '\\':
		if !r.hides(m, near[from:endOf(near, from, endsSetting)]) && (m.hidesWhole() || !r.hides(m, near[from:endOf(near, from, endsWord)])) {
			return 0, 0
		}
		to = endOf(text, from, endsSetting)
	case !r.hides(m, near[from:endOf(near, from+1, endsWord)]) || m&always == 0 && isProse(near[from:]):
		return 0, 0
	case m.hidesWhole():
		to = endOf(text, from, "\r\n")
	default:
		to = endOf(text, from, endsWord)
	}
	learn(r, text[from:to], minField)
	return from, to
}

// isProse knows the rest of a message such as "Invalid token: it has expired": plain words, one of them a common one.
func isProse(text []byte) (prose bool) {
	for word := range bytes.FieldsSeq(bytes.ToLower(text[:endOf(text, 0, "\"'\r\n")])) {
		word = bytes.TrimRight(word, ".,!")
		if len(word) > 2 && bytes.ContainsFunc(word, func(c rune) bool { return c < 'a' || c > 'z' }) {
			return false
		}
		prose = prose || proseWords[string(word)]
	}
	return prose
}
