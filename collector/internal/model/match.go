package model

import (
	"regexp"
	"strings"
)

// Place is a part of a call that a search looks in.
type Place string

const (
	InID           Place = "id"
	InTraceID      Place = "trace_id"
	InURL          Place = "url"
	InRequestBody  Place = "request_body"
	InResponseBody Place = "response_body"
)

// Match is the text that a search found in a call, with what surrounds it.
type Match struct {
	In                  Place
	Before, Text, After string
}

// NameKind is a filter whose value is a name.
type NameKind string

const (
	NameAPI      NameKind = "api"
	NameOwner    NameKind = "owner"
	NameWorkload NameKind = "workload"
	NameMethod   NameKind = "method"
)

var idEnd = regexp.MustCompile(`^(?:…|\.\.\.)?([0-9a-f][0-9a-f-]{7,34})(?:…|\.\.\.)?$`)

// ShortID returns the digits of text that could be the start or the end of an id, and otherwise "".
// Marked means that an ellipsis says that it is one, as in the console.
func ShortID(text string) (digits string, marked bool) {
	found := idEnd.FindStringSubmatch(strings.ToLower(text))
	if found == nil {
		return "", false
	}
	return found[1], found[1] != found[0]
}
