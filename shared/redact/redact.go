// Package redact removes secrets from what is recorded and logged.
//
// It works in two passes, each linear in its input. The first goes by name: Header,
// URL, Body and Text replace the values of secret names, and learn those values.
// The second, Values, goes by value: it replaces card numbers, tokens of known
// shapes, and the learned values wherever else they turn up, as when an API quotes
// a bad token back. Nothing is clean until it has been through both.
//
// The scanners accept any bytes, since bodies are cut at a cap and are often not
// what their type says. A secret value with no visible end runs to the end of the input.
package redact

import (
	"bytes"
	"encoding/base64"
	"strings"

	"github.com/outrigger-io/outrigger/shared/call"
)

const (
	// Shorter values would match innocent text.
	// Limit: the shortest credential, in bytes, whose echoes are removed.
	minCredential = 4 // a credential in a header or a URL
	// Limit: the same for a cookie, a parameter or a field.
	minField = 8 // a cookie, a body's field, or a part of a path

	// Bounds the memory for finding echoes. Credentials are learned even past it.
	// Limit: a call's secrets whose echoes are sought, besides its credential headers.
	maxLearnedBytes = 64 << 10
)

// Redactor cleans the parts of one call. The zero value knows the built-in
// names. Its methods append to dst, and never change their input.
type Redactor struct {
	added, kept nameList
	learned     [][]byte
	arena       []byte // backs the three above
	echoes      echoFinder
	depth       int // of documents within documents
	body        survey

	name, value, inflated []byte // scratch
	nested                [maxDepth][]byte
}

// Reset forgets the last call. The names are secret in addition to the built-in ones.
func (r *Redactor) Reset(names ...[]string) {
	r.added, r.kept, r.learned, r.arena = r.added[:0], r.kept[:0], r.learned[:0], r.arena[:0]
	r.echoes = echoFinder{}
	for _, list := range names {
		r.added = r.appendNames(r.added, list)
	}
}

// Keep takes names off the built-in list until the next Reset. A value that is
// known as a secret by its shape still goes.
func (r *Redactor) Keep(names []string) { r.kept = r.appendNames(r.kept, names) }

func (r *Redactor) appendNames(list nameList, names []string) nameList {
	for _, name := range names {
		start := len(r.arena)
		if r.arena = appendFolded(r.arena, name); len(r.arena) > start {
			list = append(list, r.arena[start:])
		}
	}
	return list
}

// Learn makes Values remove a credential, with or without its scheme.
func (r *Redactor) Learn(value string) {
	scheme, token, ok := strings.Cut(value, " ")
	if !ok || len(token) < minCredential || !isScheme(scheme) {
		learn(r, value, minCredential)
		return
	}
	token = strings.TrimSpace(token)
	learn(r, token, minCredential)
	if !strings.EqualFold(scheme, "Basic") {
		return
	}
	if login, err := base64.StdEncoding.DecodeString(token); err == nil {
		user, password, _ := bytes.Cut(login, []byte(":"))
		learn(r, password, minCredential)
		if len(password) < minCredential { // the key is the user name
			learn(r, user, minField)
		}
	}
}

func isScheme(word string) bool {
	return len(word) <= 20 && !strings.ContainsFunc(word, func(c rune) bool { return c > 'z' || c != '-' && !isAlphanumeric(byte(c)) })
}

func learn[T string | []byte](r *Redactor, value T, atLeast int) {
	if len(value) < atLeast || atLeast == minField && len(r.arena) >= maxLearnedBytes || string(value) == call.Redacted {
		return
	}
	start := len(r.arena)
	r.arena = append(r.arena, value...)
	// An echo of a word such as true or password cannot be told from the word.
	if _, isTerm := terms[string(r.arena[start:])]; !isTerm && !saysNothing(r.arena[start:]) {
		r.learned = append(r.learned, r.arena[start:])
	}
}

// learnField learns a value that was found under a name, as it is before escaping.
func (r *Redactor) learnField(value []byte, e escapes) {
	learn(r, unescape(value, e), minField)
	if e == formEscapes && bytes.IndexByte(value, '+') >= 0 { // a sender may have left a real plus as it was
		learn(r, unescape(value, urlEscapes), minField)
	}
}
