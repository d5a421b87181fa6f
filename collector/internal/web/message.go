package web

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"regexp"
	"strings"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

const (
	maxShownText   = 128 << 10
	maxShownBinary = 1 << 10
	// Indenting grows a body with the square of its depth.
	maxIndentDepth = 32
)

// message is a request or a response, ready to show.
type message struct {
	wire.Message
	Body    []token
	Partial bool // there is more body than is shown
}

// token is a run of a body's text. Class is empty for plain text.
type token struct{ Class, Text string }

func messageOf(m wire.Message, body *string, encoding string) *message {
	shown := &message{Message: m, Partial: m.Truncated}
	if body == nil || *body == "" {
		return shown
	}
	text := *body
	switch {
	case encoding == wire.Base64:
		raw, _ := base64.StdEncoding.DecodeString(text)
		shown.Partial = shown.Partial || len(raw) > maxShownBinary
		shown.Body = []token{{Text: hex.Dump(raw[:min(len(raw), maxShownBinary)])}}
	case len(text) > maxShownText:
		shown.Partial = true
		shown.Body = []token{{Text: strings.ToValidUTF8(text[:maxShownText], "")}}
	case strings.HasPrefix(m.ContentType, "application/x-www-form-urlencoded"):
		shown.Body = formTokens(text)
	default:
		shown.Body = jsonTokens(text)
	}
	return shown
}

func formTokens(text string) []token {
	var tokens []token
	for field := range strings.SplitSeq(text, "&") {
		name, value, _ := strings.Cut(field, "=")
		tokens = append(tokens, token{"key", unescape(name)}, token{Text: " = " + unescape(value) + "\n"})
	}
	return tokens
}

func unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return strings.ToValidUTF8(plain, "\uFFFD")
	}
	return text
}

var (
	jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	jsonValue  = regexp.MustCompile(jsonString.String() + `:?|[-\w][-+.\w]*`)
)

// jsonTokens indents and colours JSON without decoding it, so numbers, escapes
// and the order of keys stay as they were sent. Other text is left as it is.
func jsonTokens(text string) []token {
	var indented bytes.Buffer
	if depth(text) > maxIndentDepth || json.Indent(&indented, []byte(text), "", "  ") != nil {
		return []token{{Text: text}}
	}
	text = indented.String()
	var tokens []token
	end := 0
	for _, at := range jsonValue.FindAllStringIndex(text, -1) {
		value := token{"literal", text[at[0]:at[1]]}
		if strings.HasSuffix(value.Text, ":") {
			value.Class = "key"
		} else if strings.HasPrefix(value.Text, `"`) {
			value.Class = "string"
		}
		tokens = append(tokens, token{Text: text[end:at[0]]}, value)
		end = at[1]
	}
	return append(tokens, token{Text: text[end:]})
}

func depth(text string) (deepest int) {
	now := 0
	for _, b := range []byte(jsonString.ReplaceAllLiteralString(text, "")) {
		switch b {
		case '[', '{':
			now++
			deepest = max(deepest, now)
		case ']', '}':
			now--
		}
	}
	return deepest
}
