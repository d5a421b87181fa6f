package web

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

// Headers that curl works out itself, or that are untrue of the recorded body, which is inflated.
var curlLeavesOut = []string{
	"Accept-Encoding", "Connection", "Content-Encoding", "Content-Length", "Host", "Proxy-Connection", "Transfer-Encoding",
}

// curl writes the command that repeats an attempt. It is made from the record,
// whose secrets were removed by the agent, and never from the sealed copy.
func curl(method, address string, attempt wire.Attempt) string {
	first := "curl --globoff --request " + shellQuote(method)
	if method == http.MethodHead {
		first = "curl --globoff --head"
	}
	lines := []string{first + " --url " + shellQuote(address)}
	for _, h := range attempt.Request.Headers {
		switch {
		case slices.Contains(curlLeavesOut, http.CanonicalHeaderKey(h.Name)), strings.HasPrefix(h.Name, "@"): // @ would name a file
		case h.Value == "":
			lines = append(lines, "--header "+shellQuote(h.Name+";"))
		default:
			lines = append(lines, "--header "+shellQuote(h.Name+": "+h.Value))
		}
	}
	body := ""
	if attempt.RequestBody != nil {
		body = *attempt.RequestBody
	}
	summarized := strings.HasPrefix(strings.ToLower(attempt.Request.ContentType), "multipart/")
	switch {
	case body == "" && attempt.Request.Size == 0:
	case body == "", summarized, attempt.Request.Truncated, attempt.RequestBodyEncoding == wire.Base64, len(body) > maxShownText, strings.ContainsRune(body, 0):
		// Part of a body must not pass for the whole; the person supplies the file.
		lines = append(lines, "--data-binary @request-body")
	default:
		lines = append(lines, "--data-raw "+shellQuote(body))
	}
	return strings.Join(lines, " \\\n  ")
}

// shellQuote makes one word. What is not printable is written as escapes in
// $'...', since a terminal would act on it as it is pasted.
func shellQuote(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	var word strings.Builder
	for _, b := range []byte(text) {
		switch {
		case b == '\n':
			word.WriteString(`\n`)
		case b < ' ' || b > '~' || b == '\'' || b == '\\' || b == '!':
			fmt.Fprintf(&word, `\x%02x`, b)
		default:
			word.WriteByte(b)
		}
	}
	return "$'" + word.String() + "'"
}
