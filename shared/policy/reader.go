package policy

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Anchors can make a small file stand for a huge or endless one.
const (
	maxValues = 500_000 // long text counts as several
	maxDepth  = 64
)

// reader lays YAML nodes over values that already hold their defaults, which is
// all that inheritance is. It goes on after a mistake, to report every one.
type reader struct {
	name      string
	lookupEnv func(string) (string, bool)
	file      *file
	lines     map[string]int // of every key that the file sets
	api       *API           // the one being read
	problems  Problems
	warnings  []Problem

	ownVariables string // in a team's file, how the variables that it may use begin
	staked       []stake

	values, depth int
	overflowed    bool
}

// problem places a message at the key, or at its nearest parent that the file sets.
func (r *reader) problem(key, format string, args ...any) Problem {
	at := key
	for at != "" && r.lines[at] == 0 {
		at = at[:max(strings.LastIndexAny(at, ".["), 0)]
	}
	return Problem{File: r.name, Line: r.lines[at], Key: key, Message: fmt.Sprintf(format, args...)}
}

func (r *reader) fail(key, format string, args ...any) {
	if !r.overflowed {
		r.problems = append(r.problems, r.problem(key, format, args...))
	}
}

func (r *reader) warn(key, format string, args ...any) {
	r.warnings = append(r.warnings, r.problem(key, format, args...))
}

// enter follows an alias and counts the visit. If it returns a node, the caller must leave.
func (r *reader) enter(n *yaml.Node, key string) *yaml.Node {
	if r.values += 1 + len(resolve(n).Value)/16; r.values > maxValues || r.depth >= maxDepth {
		r.overflow(key)
	}
	if r.overflowed {
		return nil
	}
	r.depth++
	return resolve(n)
}

func (r *reader) overflow(key string) {
	r.fail(key, "the file nests too deeply or expands to too many values; look for an anchor that refers to itself")
	r.overflowed = true
}

func (r *reader) leave() { r.depth-- }

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func (r *reader) value(n *yaml.Node, v reflect.Value, key string, tag reflect.StructTag) {
	if n = r.enter(n, key); n == nil {
		return
	}
	defer r.leave()
	switch {
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes(r.object(n, key))
	case v.Kind() == reflect.Struct && v.Type() != reflect.TypeFor[StatusRange]():
		r.section(n, v, key)
	case v.Kind() == reflect.Slice:
		r.list(n, v, key, tag)
	case v.Type() == reflect.TypeFor[Selector]() && n.Kind == yaml.MappingNode && len(n.Content) == 2: // a space after its colon
		r.scalar(&yaml.Node{Kind: yaml.ScalarNode, Value: n.Content[0].Value + ":" + n.Content[1].Value}, v, key, tag)
	case v.Type() == reflect.TypeFor[Extract]():
		v.Set(reflect.ValueOf(r.extract(n, v.Interface().(Extract), key)))
	case v.Type() == reflect.TypeFor[*Retry](): // an endpoint's
		v.Set(reflect.ValueOf(new(r.api.Retry)))
		r.section(n, v.Elem(), key)
	case v.Kind() == reflect.Map:
		v.Set(reflect.ValueOf(r.headers(n, key)))
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		r.scalar(n, v.Elem(), key, tag)
	default:
		r.scalar(n, v, key, tag)
	}
}

type entry struct{ key, value *yaml.Node }

// entries lists a mapping's keys, with those merged in by "<<" that it does not set itself.
func (r *reader) entries(n *yaml.Node, key string) []entry {
	if isNull(n) {
		return nil
	}
	if n.Kind != yaml.MappingNode {
		r.fail(key, `expected "key: value" lines here, indented and with a space after each colon`)
		return nil
	}
	var own, merged []entry
	seen := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		name, value := resolve(pair[0]), pair[1]
		r.values += 1 + len(name.Value)/16
		if r.values > maxValues {
			r.overflow(key)
			return nil
		}
		switch {
		case name.ShortTag() == "!!merge":
			merged = append(merged, r.merged(value, key)...)
		case seen[name.Value] != 0:
			r.lines[join(key, name.Value)] = name.Line
			r.fail(join(key, name.Value), "already set on line %d; keep one of the two", seen[name.Value])
		default:
			seen[name.Value] = name.Line
			own = append(own, entry{name, value})
		}
	}
	for _, e := range merged {
		if seen[e.key.Value] == 0 {
			seen[e.key.Value] = e.key.Line
			own = append(own, e)
		}
	}
	return own
}

func (r *reader) merged(n *yaml.Node, key string) (all []entry) {
	if n = r.enter(n, key); n == nil {
		return nil
	}
	defer r.leave()
	if n.Kind != yaml.SequenceNode {
		return r.entries(n, key)
	}
	for _, item := range n.Content {
		all = append(all, r.merged(item, key)...)
	}
	return all
}

func join(parent, name string) string { return strings.TrimPrefix(parent+"."+name, ".") }

// keyOf returns a field's key in the file, or "" if it has none.
func keyOf(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return strings.TrimPrefix(name, "-")
}

// section reads a struct in the order of its fields, so the defaults are complete
// before any API wherever they stand in the file.
func (r *reader) section(n *yaml.Node, v reflect.Value, key string) {
	before := len(r.problems)
	entries := r.entries(n, key)
	if api, ok := v.Addr().Interface().(*API); ok {
		r.api = api
	}
	var known, missing []string
	for i := range v.NumField() {
		field := v.Type().Field(i)
		name := keyOf(field)
		if name == "" {
			continue
		}
		child := join(key, name)
		known = append(known, name)
		if child == "unlisted" {
			r.file.Unlisted = unlistedFrom(r.file.Defaults)
		}
		if at := slices.IndexFunc(entries, func(e entry) bool { return e.key.Value == name }); at >= 0 {
			r.lines[child] = entries[at].key.Line
			if why := whyMisplaced(child); why != "" {
				r.fail(child, "%s", why)
				continue
			}
			r.value(entries[at].value, v.Field(i), child, field.Tag)
			if preset, ok := v.Field(i).Interface().(Preset); ok && preset != "" {
				preset.layOver(v.Addr().Interface().(*API))
			}
		}
		if field.Tag.Get("need") != "" && misplaced[child] == "" && v.Field(i).Len() == 0 {
			missing = append(missing, name)
		}
	}
	for _, e := range entries {
		name := e.key.Value
		if slices.Contains(known, name) || key == "" && strings.HasPrefix(name, "x-") {
			continue
		}
		r.lines[join(key, name)] = e.key.Line
		r.fail(join(key, name), "unknown key %.64q; %s", name, unknownKeyFix(name, key, known))
	}
	if len(r.problems) > before {
		return // what seems to be missing is most likely the key that was mistyped
	}
	for _, name := range missing {
		r.fail(key, "%q is missing or empty; add it", name)
	}
	switch read := v.Addr().Interface().(type) {
	case *Backoff:
		r.orderBackoff(read, key)
	case *API:
		if read.Preset != "" && r.lines[key+".preset"] != 0 {
			r.joinPreset(read, key)
		}
	}
}

// list replaces what was inherited. A lone value is a list of one, and a key with
// nothing after it inherits.
func (r *reader) list(n *yaml.Node, v reflect.Value, key string, tag reflect.StructTag) {
	if isNull(n) {
		return
	}
	items := n.Content
	if n.Kind != yaml.SequenceNode {
		if n.Kind == yaml.MappingNode {
			r.fail(key, `expected a list; start each entry with "- "`)
			return
		}
		items = []*yaml.Node{n}
	}
	v.SetZero()
	for i, item := range items {
		element := reflect.New(v.Type().Elem())
		switch e := element.Interface().(type) {
		case *API:
			*e = r.file.Defaults
		case *Transform:
			*e = defaultTransform()
			e.Line = item.Line
		}
		child := fmt.Sprintf("%s[%d]", key, i)
		r.lines[child] = item.Line
		r.value(item, element.Elem(), child, tag)
		v.Set(reflect.Append(v, element.Elem()))
	}
}
