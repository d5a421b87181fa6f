package redact

import (
	"bytes"
	"strings"
	"sync"

	"github.com/outrigger-io/outrigger/shared/policy"
)

var selectors = sync.Pool{New: func() any { return new(Redactor) }}

// HidesSelected reports whether a record of the API would hide any of a value that a selector found.
func HidesSelected(api *policy.API, by policy.Selector, value string) bool {
	if by == policy.Selector(policy.FromHost) {
		return false
	}
	r, _ := selectors.Get().(*Redactor)
	defer selectors.Put(r)
	r.Reset(api.Record.Redact, api.Retry.RefreshHeaders)
	r.Keep(api.Record.Keep)
	return r.HidesSelected(api, by, value)
}

// HidesSelected also knows the values that the redactor has learned from its call.
func (r *Redactor) HidesSelected(api *policy.API, by policy.Selector, value string) bool {
	source, name := by.Parts()
	text := []byte(value)
	hidden := false
	switch source {
	case policy.FromURL:
		hidden = !bytes.Equal(r.URL(nil, value, api.Record.RedactPath), text)
	case policy.FromPath:
		hidden = api.Record.RedactPath
	case policy.FromQuery:
		hidden = r.hides(r.meaningInQuery([]byte(name)), text)
	default:
		for part := range strings.SplitSeq(name, ".") { // a secret object hides all that is in it
			hidden = hidden || r.hides(r.meaningOf([]byte(part)), text)
		}
	}
	return hidden || strings.ContainsAny(value, "=@{:") && !bytes.Equal(r.Text(nil, text), text) || !bytes.Equal(r.Values(text, false), text)
}
