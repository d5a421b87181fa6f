// Package needle finds a person's e-mail address or id in stored text, however it was escaped.
//
// It finds whole words only, so user-10 is not found in user-103. In user-10-b, as
// ada@example.com in mary.ada@example.com, it is joined: only a person can tell whose that is.
package needle

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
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

var (
	address = regexp.MustCompile(`^[^@\s]+@[^@\s]+$`)
	// extension leaves out those that are also top-level domains.
	extension = regexp.MustCompile(`^\.(?i:json|xml|csv|html?|txt|pdf|png|jpe?g|vcf|eml)($|[^.\pL\pN-]|\.($|[^\pL\pN]))`)
)

// Match is how a text holds a value. Of several, the highest counts.
type Match uint8

const (
	Absent Match = iota
	Joined       // to another word, by a hyphen or the like
	Whole
)

// Needle is one value. Its zero value is not usable.
type Needle struct {
	forms   []form
	anyCase bool
}

// form is one spelling of the value, with the characters that can join it to a word on each side.
type form struct {
	text          []byte
	before, after string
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
	case of(strings.ToLower(value)).Find([]byte(everyday)) != Absent:
		return nil, ErrEveryday
	}
	return of(value), nil
}

func of(value string) *Needle {
	plain := string(unescapeAll([]byte(value))) // it may have been copied from a URL
	isAddress, isUUID := address.MatchString(plain), uuid.Validate(plain) == nil
	n, seen := &Needle{anyCase: isAddress || isUUID}, map[string]bool{}
	add := func(text, before, after string) {
		if n.anyCase {
			text = strings.ToLower(text)
		}
		if !seen[text] {
			seen[text], n.forms = true, append(n.forms, form{[]byte(text), before, after})
		}
	}
	before, after := "._-", "._-"
	switch {
	case isUUID: // which is nobody else's, whatever it is joined to
		before, after = "", ""
	case isAddress:
		before, after = "._-'+", ".-"
		add(url.QueryEscape(plain), "._-'", after) // beside this spelling, a plus is a space
	}
	for _, text := range []string{value, plain, strings.ReplaceAll(plain, " ", "+")} {
		add(text, before, after)
	}
	return n
}

// Find looks for the value, plain or under any mix of URL, JSON and XML escapes.
func (n *Needle) Find(text []byte) Match {
	best := n.findPlain(text)
	for layer := 0; layer < maxLayers && best != Whole; layer++ {
		var changed bool
		if text, changed = unescape(text); !changed {
			break
		}
		best = max(best, n.findPlain(text))
	}
	return best
}

// In reports whether the text holds the value whole.
func (n *Needle) In(text []byte) bool { return n.Find(text) == Whole }

// InString is In for a string.
func (n *Needle) InString(text string) bool { return n.In([]byte(text)) }

func (n *Needle) findPlain(text []byte) (best Match) {
	if n.anyCase {
		text = bytes.ToLower(text)
	}
	for _, f := range n.forms {
		for start := 0; best != Whole; start++ {
			found := bytes.Index(text[start:], f.text)
			if found < 0 {
				break
			}
			start += found
			end := start + len(f.text)
			best = max(best, min(f.beginsAfter(text[:start]), f.endsBefore(unescapeAll(text[end:min(end+lookAhead, len(text))]))))
		}
	}
	return best
}

func (f form) beginsAfter(before []byte) Match {
	first, _ := utf8.DecodeRune(f.text)
	near, size := utf8.DecodeLastRune(before)
	far, _ := utf8.DecodeLastRune(before[:len(before)-size])
	return atEdge(first, near, far, f.before)
}

func (f form) endsBefore(after []byte) Match {
	if extension.Match(after) {
		return Whole
	}
	last, _ := utf8.DecodeLastRune(f.text)
	near, size := utf8.DecodeRune(after)
	far, _ := utf8.DecodeRune(after[size:])
	return atEdge(last, near, far, f.after)
}

// atEdge judges by the two characters beyond the value's edge.
func atEdge(edge, near, far rune, joiners string) Match {
	switch {
	case inWord(edge) && inWord(near):
		return Absent
	case strings.ContainsRune(joiners, near) && inWord(far):
		return Joined
	}
	return Whole
}

// inWord leaves out the letters that have no case, since most such scripts put no space between words.
func inWord(r rune) bool { return unicode.IsDigit(r) || unicode.IsLower(r) || unicode.IsUpper(r) }
