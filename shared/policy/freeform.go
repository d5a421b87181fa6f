package policy

import (
	"encoding/json"
	"net/http"
	"reflect"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// headers reads a mapping of header names to values.
func (r *reader) headers(n *yaml.Node, key string) map[string]string {
	headers := map[string]string{}
	for _, e := range r.entries(n, key) {
		child := join(key, e.key.Value)
		r.lines[child] = e.key.Line
		if _, err := headerName(e.key.Value); err != nil {
			r.fail(child, "%v", err)
		}
		var value string
		r.value(e.value, reflect.ValueOf(&value).Elem(), child, "")
		headers[http.CanonicalHeaderKey(e.key.Value)] = value
	}
	return headers
}

// object reads a mapping whose keys are the user's own, as JSON. An empty one is nil.
func (r *reader) object(n *yaml.Node, key string) json.RawMessage {
	fields := r.fields(n, key)
	if len(fields) == 0 {
		return nil
	}
	text, err := json.Marshal(fields)
	if err != nil {
		r.fail(key, "cannot be written as JSON: %v", err)
	}
	return text
}

func (r *reader) fields(n *yaml.Node, key string) map[string]any {
	fields := map[string]any{}
	for _, e := range r.entries(n, key) {
		child := join(key, e.key.Value)
		r.lines[child] = e.key.Line
		fields[e.key.Value] = r.jsonValue(e.value, child)
	}
	return fields
}

func (r *reader) jsonValue(n *yaml.Node, key string) any {
	if n = r.enter(n, key); n == nil {
		return nil
	}
	defer r.leave()
	switch {
	case n.Kind == yaml.MappingNode:
		return r.fields(n, key)
	case n.Kind == yaml.SequenceNode:
		items := []any{}
		for _, item := range n.Content {
			items = append(items, r.jsonValue(item, key))
		}
		return items
	case isNull(n):
		return nil
	case n.ShortTag() == "!!bool":
		value, _ := strconv.ParseBool(n.Value)
		return value
	case (n.ShortTag() == "!!int" || n.ShortTag() == "!!float") && json.Valid([]byte(n.Value)):
		return json.Number(n.Value) // as written, so that a large integer keeps every digit
	}
	text, _ := r.expand(n.Value, key)
	return text
}
