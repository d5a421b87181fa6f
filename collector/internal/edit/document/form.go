package document

import (
	"bytes"
	"errors"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"
)

type forms struct{ exact, recorded form }

// form is the pairs of a URL-encoded body, in order.
type form []pair

type pair struct{ name, value, raw string }

func parseForm(body string) (f form, _ error) {
	for raw := range strings.SplitSeq(body, "&") {
		name, value, named := strings.Cut(raw, "=")
		name, nameErr := url.QueryUnescape(name)
		value, valueErr := url.QueryUnescape(value)
		if nameErr != nil || valueErr != nil || !named && raw == body {
			return nil, errors.New("not a form")
		}
		if raw != "" {
			f = append(f, pair{string([]rune(name)), string([]rune(value)), raw})
		}
	}
	return f, nil
}

// json is an object of strings. A name that is repeated has an array of them.
func (f form) json() []byte {
	var fields fields
	for _, p := range f {
		fields.add(p.name, p.value)
	}
	return fields.json()
}

// with writes the form that has an object's fields. The pairs that it had keep their places, and their text if they are unchanged.
func (f form) with(object gjson.Result) []byte {
	var wanted fields
	for _, m := range membersOf(object) {
		wanted.addAll(m.name, m.value)
	}
	var pairs []string
	for _, p := range f {
		values := wanted.values[p.name]
		if len(values) == 0 {
			continue
		}
		if wanted.values[p.name] = values[1:]; values[0] != p.value {
			name, _, _ := strings.Cut(p.raw, "=")
			p.raw = name + "=" + url.QueryEscape(values[0])
		}
		pairs = append(pairs, p.raw)
	}
	for _, name := range wanted.names {
		for _, value := range wanted.values[name] {
			pairs = append(pairs, url.QueryEscape(name)+"="+url.QueryEscape(value))
		}
	}
	return []byte(strings.Join(pairs, "&"))
}

// flatten makes a form's fields of any object. {"a": {"b": 1}} sets a[b], in place of any field of that name.
func flatten(object gjson.Result) gjson.Result {
	var flat, nested fields
	for _, m := range membersOf(object) {
		flat.addAll(m.name, m.value)
		if !isFlat(m.value) {
			nested.addAll(m.name, m.value)
		}
	}
	for name, values := range nested.values {
		flat.values[name] = values
	}
	return gjson.ParseBytes(flat.json())
}

func isFlat(value gjson.Result) bool {
	for _, m := range membersOf(value) {
		if value.IsObject() || m.value.Type == gjson.JSON {
			return false
		}
	}
	return true
}

// fields is values by name, with the names in the order in which they came.
type fields struct {
	names  []string
	values map[string][]string
}

func (f *fields) add(name, value string) {
	if f.values == nil {
		f.values = map[string][]string{}
	}
	if f.values[name] == nil {
		f.names = append(f.names, name)
	}
	f.values[name] = append(f.values[name], value)
}

// addAll leaves out a null. A list of scalars repeats its name.
func (f *fields) addAll(name string, value gjson.Result) {
	switch value.Type {
	case gjson.Null:
	case gjson.String:
		f.add(name, value.Str)
	case gjson.JSON:
		repeats := isFlat(value)
		for _, m := range membersOf(value) {
			if repeats {
				f.addAll(name, m.value)
			} else {
				f.addNested(name+"["+m.name+"]", m.value)
			}
		}
	default:
		f.add(name, value.Raw)
	}
}

// addNested numbers the items of a list.
func (f *fields) addNested(name string, value gjson.Result) {
	if value.Type != gjson.JSON {
		f.addAll(name, value)
	}
	for _, m := range membersOf(value) {
		f.addNested(name+"["+m.name+"]", m.value)
	}
}

func (f *fields) json() []byte {
	var out bytes.Buffer
	out.WriteByte('{')
	for i, name := range f.names {
		if i > 0 {
			out.WriteByte(',')
		}
		quoted := make([]string, len(f.values[name]))
		for i, value := range f.values[name] {
			quoted[i] = quote(value)
		}
		if out.WriteString(quote(name) + ":"); len(quoted) == 1 {
			out.WriteString(quoted[0])
		} else {
			out.WriteString("[" + strings.Join(quoted, ",") + "]")
		}
	}
	out.WriteByte('}')
	return out.Bytes()
}
