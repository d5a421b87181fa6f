// Package needle finds a person's e-mail address or id in stored text, however it was escaped.
//
// It finds whole words only, so user-10 is not found in user-103, nor ada@example.com
// in mary.ada@example.com.
package needle

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"
)

const (
	// Limit: the fewest letters and digits in a value to erase.
	minCharacters = 4
	maxBytes      = 500
	// Limit: layers of escapes that an erasure undoes.
	maxLayers = 5
	// lookAhead holds two characters in their longest escapes.
	lookAhead = 32
)

// Why a value cannot be sought. None quotes it.
var (
	ErrShort    = fmt.Errorf("needs %d letters or digits or more, or it would be found in other people's calls", minCharacters)
	ErrLong     = fmt.Errorf("longer than %d bytes", maxBytes)
	ErrNotText  = errors.New("must be one line of UTF-8 text")
	ErrEveryday = errors.New("is a word of HTTP, JSON or Outrigger itself, and would be found in nearly every call")
)

// everyday is what calls hold whoever they are about.
const everyday = `http://, https://, http/1.1 post patch delete head options connect true false null [redacted] [erased]
	content-type: application/json; charset=utf-8 application/x-www-form-urlencoded application/xml text/plain text/html
	content-length content-encoding accept-encoding: gzip, deflate user-agent authorization: bearer basic host date
	connection: keep-alive idempotency-key cache-control server cookie`

var address = regexp.MustCompile(`^[^@\s]+@[^@\s]+$`)

// Needle is one value. Its zero value is not usable.
type Needle struct {
	forms   [][]byte
	address bool
	anyCase bool
}

// New checks the value. Space round it is ignored.
func New(value string) (*Needle, error) {
	value = strings.TrimSpace(value)
	characters := 0
	for _, r := range value {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			characters++
		}
	}
	switch {
	case len(value) > maxBytes:
		return nil, ErrLong
	case !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl):
		return nil, ErrNotText
	case characters < minCharacters:
		return nil, ErrShort
	case of(strings.ToLower(value)).In([]byte(everyday)):
		return nil, ErrEveryday
	}
	return of(value), nil
}

func of(value string) *Needle {
	plain := string(unescapeAll([]byte(value))) // it may have been copied from a URL
	n := &Needle{address: address.MatchString(plain)}
	n.anyCase = n.address || uuid.Validate(plain) == nil
	seen := map[string]bool{}
	for _, form := range []string{value, plain, strings.ReplaceAll(plain, " ", "+")} {
		if n.anyCase {
			form = strings.ToLower(form)
		}
		if !seen[form] {
			seen[form], n.forms = true, append(n.forms, []byte(form))
		}
	}
	return n
}

// In reports whether the text holds the value, plain or under any mix of URL, JSON and XML escapes.
func (n *Needle) In(text []byte) bool {
	for range maxLayers {
		if n.plainlyIn(text) {
			return true
		}
		var changed bool
		if text, changed = unescape(text); !changed {
			return false
		}
	}
	return n.plainlyIn(text)
}

// InString is In for a string.
func (n *Needle) InString(text string) bool { return n.In([]byte(text)) }

func (n *Needle) plainlyIn(text []byte) bool {
	if n.anyCase {
		text = bytes.ToLower(text)
	}
	for _, form := range n.forms {
		for start := 0; ; start++ {
			found := bytes.Index(text[start:], form)
			if found < 0 {
				break
			}
			start += found
			end := start + len(form)
			if n.beginsAfter(text[:start], form) && n.endsBefore(unescapeAll(text[end:min(end+lookAhead, len(text))]), form) {
				return true
			}
		}
	}
	return false
}

func (n *Needle) beginsAfter(before, form []byte) bool {
	first, _ := utf8.DecodeRune(form)
	near, size := utf8.DecodeLastRune(before)
	far, _ := utf8.DecodeLastRune(before[:len(before)-size])
	return !n.runsOn(first, near, far, "._-")
}

func (n *Needle) endsBefore(after, form []byte) bool {
	last, _ := utf8.DecodeLastRune(form)
	near, size := utf8.DecodeRune(after)
	far, _ := utf8.DecodeRune(after[size:])
	return !n.runsOn(last, near, far, ".-")
}

// runsOn reports whether the two characters beyond the value's edge make it part of something longer.
func (n *Needle) runsOn(edge, near, far rune, joinsAddress string) bool {
	return inWord(edge) && inWord(near) || n.address && strings.ContainsRune(joinsAddress, near) && inWord(far)
}

// inWord leaves out the letters that have no case, since most such scripts put no space between words.
func inWord(r rune) bool { return unicode.IsDigit(r) || unicode.IsLower(r) || unicode.IsUpper(r) }
