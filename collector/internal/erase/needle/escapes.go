package needle

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"html"
	"regexp"
	"strings"
)

var (
	jsonUnicode = regexp.MustCompile(`^(\\u[dD][89abAB][[:xdigit:]]{2})?\\u[[:xdigit:]]{4}`)
	xmlEntity   = regexp.MustCompile(`^&#?[[:alnum:]]{1,10};`)
)

const (
	jsonLetters, jsonMeanings = `"\/'bfnrt`, "\"\\/'\b\f\n\r\t"
	longestEscape             = 13
)

// unescape undoes one layer of URL, JSON and XML escapes. It leaves what is malformed, and never changes its input.
func unescape(text []byte) (plain []byte, changed bool) {
	copied := 0
	for at := 0; ; {
		next := bytes.IndexAny(text[at:], `%\&`)
		if next < 0 {
			break
		}
		at += next
		meaning, length := escapeAt(text[at:min(at+longestEscape, len(text))])
		if length == 0 {
			at++
			continue
		}
		plain = append(append(plain, text[copied:at]...), meaning...)
		at += length
		copied = at
	}
	if copied == 0 {
		return text, false
	}
	return append(plain, text[copied:]...), true
}

func unescapeAll(text []byte) []byte {
	for layer, changed := 0, true; changed && layer < maxLayers; layer++ {
		text, changed = unescape(text)
	}
	return text
}

// escapeAt reads the escape that begins the text. The length is zero if there is none.
func escapeAt(text []byte) (meaning string, length int) {
	switch {
	case len(text) < 2:
	case text[0] == '%':
		var decoded [1]byte
		if n, _ := hex.Decode(decoded[:], text[1:min(3, len(text))]); n == 1 {
			return string(decoded[:]), 3
		}
	case text[0] == '&':
		entity := string(xmlEntity.Find(text))
		if meaning = html.UnescapeString(entity); meaning != entity {
			return meaning, len(entity)
		}
	case text[1] == 'u':
		escape := jsonUnicode.Find(text)
		if json.Unmarshal([]byte(`"`+string(escape)+`"`), &meaning) == nil {
			return meaning, len(escape)
		}
	default:
		if i := strings.IndexByte(jsonLetters, text[1]); i >= 0 {
			return jsonMeanings[i : i+1], 2
		}
	}
	return "", 0
}
