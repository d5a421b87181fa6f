// Package document shows a request's body to a program without its secrets, and puts them back in what the program gives.
//
// A secret is whatever differs between the exact body and the recorded one. Whatever the
// program leaves alone keeps its exact text and its place.
package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/outrigger-io/outrigger/shared/call"
)

// maxDepth bounds the recursion, and the time, of each walk.
// Limit: its levels of nesting.
const maxDepth = 64

// Why a body cannot be edited.
var (
	ErrFormat  = errors.New("its body is neither a JSON object or array, nor a form")
	ErrDeep    = fmt.Errorf("its body is nested more than %d deep", maxDepth)
	ErrTwice   = errors.New("an object in its body has the same name twice")
	ErrUnlike  = errors.New("its secrets cannot be told from the rest of its body")
	markerStem = strings.TrimSuffix(call.Redacted, "]")
)

// Document is one body. A form is held as the JSON object of its fields.
type Document struct {
	exact, recorded gjson.Result
	forms           *forms // nil for JSON
	secrets         map[place]secret
	// Input is what the program is given.
	Input json.RawMessage
}

// place is where a secret may stand, and what stands for it there. Its path has no indexes, so
// an array's items can be dropped and sorted. The marker of a secret within one is therefore numbered.
type place struct{ path, marker string }

type secret struct{ exact, recorded gjson.Result }

// New takes a body as it was sent and as it was recorded, with no Content-Encoding.
func New(exact, recorded []byte, contentType string) (*Document, error) {
	d := &Document{secrets: map[place]secret{}}
	// curl, for one, calls JSON a form.
	if kind, _, _ := strings.Cut(strings.ToLower(contentType), ";"); strings.TrimSpace(kind) == "application/x-www-form-urlencoded" && !json.Valid(exact) {
		d.forms = new(forms)
		var errs [2]error
		d.forms.exact, errs[0] = parseForm(string(exact))
		d.forms.recorded, errs[1] = parseForm(string(recorded))
		if errors.Join(errs[:]...) != nil {
			return nil, ErrFormat
		}
		exact, recorded = d.forms.exact.json(), d.forms.recorded.json()
	}
	if d.exact = gjson.ParseBytes(exact); !json.Valid(exact) || d.exact.Type != gjson.JSON {
		return nil, ErrFormat
	}
	if d.recorded = gjson.ParseBytes(recorded); !json.Valid(recorded) {
		return nil, ErrUnlike
	}
	var input bytes.Buffer
	err := d.mask(&input, d.exact, d.recorded, position{})
	d.Input = input.Bytes()
	return d, err
}

// position is a path without indexes.
type position struct {
	path    string
	depth   int
	inArray bool
}

func (p position) field(name string) position {
	return position{p.path + step(name), p.depth + 1, p.inArray}
}
func (p position) item() position { return position{p.path + "[]", p.depth + 1, true} }

// mask writes the recorded value, and notes its secrets. It writes nothing that it takes from the exact one.
func (d *Document) mask(out *bytes.Buffer, exact, recorded gjson.Result, at position) error {
	switch {
	case at.depth > maxDepth:
		return ErrDeep
	case recorded.Type == gjson.String && strings.Contains(recorded.Str, markerStem):
		marker := recorded.Str
		if at.inArray {
			marker = strings.Replace(marker, markerStem, fmt.Sprintf("%s %d", markerStem, len(d.secrets)+1), 1)
		}
		d.secrets[place{at.path, marker}] = secret{exact, recorded}
		out.WriteString(quote(marker))
		return nil
	case recorded.Type != gjson.JSON:
		if !same(exact, recorded) {
			return ErrUnlike
		}
		out.WriteString(recorded.Raw)
		return nil
	}
	theirs, ours := membersOf(exact), membersOf(recorded)
	if exact.Type != gjson.JSON || exact.IsArray() != recorded.IsArray() || len(theirs) != len(ours) {
		return ErrUnlike
	}
	if recorded.IsObject() && len(byName(ours)) < len(ours) {
		return ErrTwice
	}
	return writeMembers(out, recorded.IsArray(), ours, func(i int, within position) error {
		if theirs[i].name != ours[i].name {
			return ErrUnlike
		}
		return d.mask(out, theirs[i].value, ours[i].value, within)
	}, at)
}
