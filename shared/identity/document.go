package identity

import (
	"encoding/binary"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/outrigger-io/outrigger/shared/call"
)

// A body past one of these limits is opaque: nothing is known of its fields.
const (
	// Limit: a PATCH whose fields are read, to tell what it supersedes.
	maxDocument = 64 << 10
	// Limit: its fields.
	maxFields = 64
	maxDepth  = 8
)

// member is a top-level field of a JSON object or a form.
type member struct {
	name  string
	value gjson.Result
}

// document is nil for an opaque body.
type document []member

func parse(contentType string, body []byte) (d document) {
	switch {
	case len(body) > maxDocument:
	case gjson.ValidBytes(body): // whatever its type says, since curl calls JSON a form
		if root := gjson.ParseBytes(body); root.IsObject() {
			for name, value := range root.ForEach {
				d = append(d, member{name.Str, value})
			}
		}
	case strings.HasPrefix(contentType, "application/x-www-form-urlencoded"):
		form, err := url.ParseQuery(string(body))
		if err != nil {
			return nil
		}
		for name, values := range form {
			d = append(d, member{name, gjson.Result{Type: gjson.String, Str: strings.Join(values, ",")}})
		}
	}
	return d
}

var (
	credentialField = regexp.MustCompile(`(?i)^(api|access|auth|client|secret)?[_-]?(key|token|secret|password)$`)
	// operator matches a field that changes a value by an amount, so that a later one does not undo it.
	operator = regexp.MustCompile(`^\$|(^|[_\[-])(?i:add|remove|append|push|pull|inc|increment|decrement|delta|adjust|adjustment|op)($|[_\]A-Z-])|` +
		`[a-z](Add|Remove|Delta|Increment|Adjustment)$`)
)

// subject is what the body adds to the URL in naming its resource: an id that
// the path lacks, and the account if no header carries one.
func (d document) subject(path string, headerHasCredential bool) string {
	var parts []string
	for _, m := range d {
		names := strings.EqualFold(m.name, "id") && !slices.Contains(strings.Split(path, "/"), m.value.String())
		if names || !headerHasCredential && credentialField.MatchString(m.name) {
			parts = append(parts, m.name+"="+m.value.String())
		}
	}
	return inOrder(parts)
}

// fields hashes the paths that a PATCH sets. It is nil unless each is a plain assignment.
func (d document) fields(address call.Hash) []uint64 {
	var fields []uint64
	var walk func(path, name string, value gjson.Result, depth int) bool
	walk = func(path, name string, value gjson.Result, depth int) bool {
		if depth > maxDepth || len(fields) == maxFields || operator.MatchString(name) {
			return false
		}
		path += "\n" + name
		switch {
		case value.IsObject():
			for name, inner := range value.ForEach {
				if !walk(path, name.Str, inner, depth+1) {
					return false
				}
			}
			return true
		case value.IsArray() && slices.ContainsFunc(value.Array(), gjson.Result.IsObject):
			return false // a batch, whose items say what they are about
		case strings.EqualFold(name, "id"):
			path += "=" + value.String()
		}
		hash := digest(address[:], "field", path)
		fields = append(fields, binary.BigEndian.Uint64(hash[:]))
		return true
	}
	for _, m := range d {
		if !walk("", m.name, m.value, 1) {
			return nil
		}
	}
	slices.Sort(fields)
	return slices.Compact(fields)
}
