package policy

import (
	"fmt"
	"maps"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/outrigger-io/outrigger/shared/call"
)

const (
	// Limit: places for one field of record.extract.
	maxPlaces = 8 // of one field
	// MaxExtractDepth is the most parts in a path that record.extract follows.
	MaxExtractDepth = 16
)

// Extract says, for each field's name, the places in a reply where its value may be.
type Extract map[string][]Selector

// extract lays a mapping over the inherited one, name by name. An empty list takes a name away, and {} all of them.
func (r *reader) extract(n *yaml.Node, inherited Extract, key string) Extract {
	entries := r.entries(n, key)
	if len(entries) == 0 && !isNull(n) {
		return nil
	}
	fields := Extract{}
	maps.Copy(fields, inherited)
	for _, e := range entries {
		name, child := e.key.Value, join(key, e.key.Value)
		r.lines[child] = e.key.Line
		if err := call.CheckPairName(name); err != nil {
			r.fail(child, "is not the name of a field; %v", err)
		}
		var places []Selector
		r.value(e.value, reflect.ValueOf(&places).Elem(), child, `is:"reply"`)
		if len(places) > maxPlaces {
			r.fail(child, "has %d places, and the limit is %d", len(places), maxPlaces)
		}
		if fields[name] = places; len(places) == 0 {
			delete(fields, name)
		}
	}
	if len(fields) > call.MaxPairs {
		r.fail(key, "has %d fields, with those that it inherits, and the limit is %d", len(fields), call.MaxPairs)
	}
	if len(fields) == 0 {
		return nil
	}
	return fields
}

var replyPart = shaped(`^(?i:json|header) *:`, "is not a part of a reply; write it like json:usage.total_tokens or header:Request-Id")

func replySelector(text string) (string, error) {
	if _, err := replyPart(text); err != nil {
		return "", err
	}
	text, err := selector(text)
	if err == nil && strings.Count(text, ".") >= MaxExtractDepth {
		err = fmt.Errorf("has more than %d parts", MaxExtractDepth)
	}
	return text, err
}
