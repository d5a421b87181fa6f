package document

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// member is a field of an object, or an item of an array, which is named by its index.
type member struct {
	name  string
	value gjson.Result
}

func membersOf(container gjson.Result) (members []member) {
	if container.Type != gjson.JSON {
		return nil
	}
	container.ForEach(func(key, value gjson.Result) bool {
		if container.IsArray() {
			key.Str = strconv.Itoa(len(members))
		}
		members = append(members, member{key.Str, value})
		return true
	})
	return members
}

func byName(members []member) map[string]gjson.Result {
	values := make(map[string]gjson.Result, len(members))
	for _, m := range members {
		values[m.name] = m.value
	}
	return values
}

// writeMembers writes an array or an object, and has writeValue write each value.
func writeMembers(out *bytes.Buffer, array bool, members []member, writeValue func(i int, within position) error, at position) error {
	brackets := "{}"
	if array {
		brackets = "[]"
	}
	out.WriteByte(brackets[0])
	for i, m := range members {
		if i > 0 {
			out.WriteByte(',')
		}
		within := at.item()
		if !array {
			within = at.field(m.name)
			out.WriteString(quote(m.name) + ":")
		}
		if err := writeValue(i, within); err != nil {
			return err
		}
	}
	out.WriteByte(brackets[1])
	return nil
}

// same compares two scalars, and numbers by their text.
func same(a, b gjson.Result) bool {
	if a.Type == gjson.String && b.Type == gjson.String {
		return a.Str == b.Str || string([]rune(a.Str)) == string([]rune(b.Str)) // a program sees bytes that are not UTF-8 as U+FFFD
	}
	return a.Exists() && a.Type != gjson.JSON && a.Raw == b.Raw
}

func quote(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSuffix(quoted.String(), "\n")
}

var identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// step is a field's part of a path, as jq writes it.
func step(name string) string {
	if identifier.MatchString(name) {
		return "." + name
	}
	return "." + quote(name)
}
