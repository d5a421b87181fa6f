package document

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

// What is wrong with a program's output.
var (
	ErrUnchanged = errors.New("the program changes nothing")
	ErrNoBody    = errors.New("the program must give the whole body, as `.amount = 5` does, and not one of its values")
	ErrMoved     = errors.New("a secret can be left in place, replaced or deleted, but not copied, moved or altered")
)

// keyField is where some APIs, such as Square, take the idempotency key.
var keyField = regexp.MustCompile(`(?i)^idempotency[-_]?key$`)

// Result is an edited body.
type Result struct {
	Exact, Recorded []byte
	Secrets         []string // the values that were put back
	Changes         []model.FieldChange
}

// Finish makes a body of the program's output. redact removes from JSON any secrets that the program has added.
func (d *Document) Finish(output []byte, redact func([]byte) []byte) (r Result, err error) {
	edited := gjson.ParseBytes(output)
	if edited.Type != gjson.JSON || d.forms != nil && edited.IsArray() {
		return r, ErrNoBody
	}
	if tooDeep(edited, 0) {
		return r, ErrDeep
	}
	if d.forms != nil {
		edited = flatten(edited)
	}
	input := gjson.ParseBytes(d.Input)
	if len(compare(input, edited, edited, "")) == 0 {
		return r, ErrUnchanged
	}
	edited = withFreshKey(input, edited)

	exact, recorded := &renderer{Document: d, placed: map[place]bool{}}, &renderer{Document: d, hide: true}
	if err := exact.write(edited, d.exact, position{}); err != nil {
		return r, err
	}
	if err := recorded.write(edited, d.recorded, position{}); err != nil {
		return r, err
	}
	r.Exact, r.Recorded, r.Secrets = exact.out.Bytes(), redact(recorded.out.Bytes()), exact.restored
	r.Changes = compare(input, edited, gjson.ParseBytes(r.Recorded), "")
	if d.forms != nil {
		r.Exact, r.Recorded = d.forms.exact.with(gjson.ParseBytes(r.Exact)), d.forms.recorded.with(gjson.ParseBytes(r.Recorded))
	}
	return r, nil
}

func tooDeep(value gjson.Result, depth int) bool {
	return depth > maxDepth || slices.ContainsFunc(membersOf(value), func(m member) bool { return tooDeep(m.value, depth+1) })
}

func withFreshKey(input, edited gjson.Result) gjson.Result {
	before, members := byName(membersOf(input)), membersOf(edited)
	var out bytes.Buffer
	_ = writeMembers(&out, edited.IsArray(), members, func(i int, _ position) error {
		m := members[i]
		if keyField.MatchString(m.name) && m.value.Type == gjson.String && same(m.value, before[m.name]) {
			m.value.Raw = quote(uuid.NewString())
		}
		out.WriteString(m.value.Raw)
		return nil
	}, position{})
	return gjson.ParseBytes(out.Bytes())
}

// renderer writes an output with its secrets put back or, if it hides them, as a record shows them.
type renderer struct {
	*Document
	hide     bool
	out      bytes.Buffer
	restored []string
	placed   map[place]bool // the items of an array share a path, so that alone would not stop a copy
}

// write follows old, which stood in the same place, for the order of fields and the spelling of values.
func (r *renderer) write(value, old gjson.Result, at position) error {
	s, isSecret := r.secrets[place{at.path, value.Str}]
	switch {
	case isSecret && r.hide:
		r.out.WriteString(s.recorded.Raw)
	case isSecret && r.placed[place{at.path, value.Str}]:
		return fmt.Errorf("%.200s: %w", at.path, ErrMoved)
	case isSecret:
		r.placed[place{at.path, value.Str}] = true
		r.out.WriteString(s.exact.Raw)
		r.restored = appendScalars(r.restored, s.exact)
	case strings.Contains(value.Str, markerStem):
		return fmt.Errorf("%.200s: %w", at.path, ErrMoved)
	case r.hide && old.Str == call.Redacted && !at.inArray: // a new secret in the place of an old one
		r.out.WriteString(old.Raw)
	case same(value, old):
		r.out.WriteString(old.Raw)
	case value.Type == gjson.String:
		r.out.WriteString(quote(value.Str))
	case value.Type != gjson.JSON:
		r.out.WriteString(value.Raw)
	default:
		return r.writeContainer(value, old, at)
	}
	return nil
}

func (r *renderer) writeContainer(value, old gjson.Result, at position) error {
	members, before := membersOf(value), membersOf(old)
	if value.IsObject() {
		members = inOrderOf(before, members)
	}
	was := byName(before)
	return writeMembers(&r.out, value.IsArray(), members, func(i int, within position) error {
		if _, known := was[members[i].name]; !known && strings.Contains(members[i].name, markerStem) {
			return ErrMoved
		}
		return r.write(members[i].value, was[members[i].name], within)
	}, at)
}

// inOrderOf puts the fields that there were before first, and in their old order.
func inOrderOf(before, members []member) (ordered []member) {
	left := byName(members)
	for _, m := range slices.Concat(before, members) {
		if value, ok := left[m.name]; ok {
			ordered = append(ordered, member{m.name, value})
			delete(left, m.name)
		}
	}
	return ordered
}

func appendScalars(texts []string, value gjson.Result) []string {
	if value.Type == gjson.Number {
		return append(texts, value.Raw)
	}
	if value.Type == gjson.String {
		return append(texts, value.Str)
	}
	for _, m := range membersOf(value) {
		texts = appendScalars(texts, m.value)
	}
	return texts
}
