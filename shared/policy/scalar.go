package policy

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// scalar reads one value from its text, so quotes never change what it means.
func (r *reader) scalar(n *yaml.Node, v reflect.Value, key string, tag reflect.StructTag) {
	if n.Kind != yaml.ScalarNode {
		r.fail(key, `expected one value, not a list or a mapping; if it is text, put quotes round it`)
		return
	}
	written := n.Value
	if isNull(n) {
		written = ""
	}
	text, ok := r.expand(written, key)
	if !ok {
		return
	}
	err := set(v, strings.TrimSpace(text), tag, strings.HasSuffix(key, "]"))
	switch {
	case err == nil:
	case tag.Get("is") == "proxy" || strings.Contains(written, "@"): // may hold a password
		r.fail(key, "the value %v", err)
	default:
		r.fail(key, "%.100q %v", written, err)
	}
}

// set stores text in v. Its error completes a sentence that begins with the value.
func set(v reflect.Value, text string, tag reflect.StructTag, inList bool) error {
	if inspection, ok := v.Addr().Interface().(*Inspection); ok {
		return inspection.set(strings.ToLower(text))
	}
	if options := choices[v.Type()]; options != nil {
		word := strings.NewReplacer("-", "_", " ", "_").Replace(strings.ToLower(text))
		if !slices.Contains(options, word) {
			return fmt.Errorf("is not a choice here; %s", suggest(word, options))
		}
		v.SetString(word)
		return nil
	}
	switch v.Kind() {
	case reflect.String:
		if text == "" && inList {
			return errors.New("is an empty entry; remove it")
		}
		var err error
		if clean := kinds[tag.Get("is")]; clean != nil && text != "" {
			text, err = clean(text)
		}
		v.SetString(text)
		return err
	case reflect.Bool:
		word := strings.ToLower(text)
		v.SetBool(word == "true" || word == "yes" || word == "on")
		if !v.Bool() && word != "false" && word != "no" && word != "off" {
			return errors.New("is not a switch; write true or false")
		}
		return nil
	case reflect.Struct:
		statuses, err := parseStatus(text)
		v.Set(reflect.ValueOf(statuses))
		return err
	default:
		return setNumber(v, text, tag)
	}
}

var variable = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_]\w*)(:-[^}]*)?\})?`)

// expand replaces ${NAME} and ${NAME:-fallback}. It runs on parsed values, so a
// variable can never add structure, and comments are left alone.
func (r *reader) expand(text, key string) (expanded string, ok bool) {
	if !strings.Contains(text, "${") {
		return text, true
	}
	ok = true
	expanded = variable.ReplaceAllStringFunc(text, func(reference string) string {
		if reference == "$${" {
			return "${"
		}
		m := variable.FindStringSubmatch(reference)
		name, fallback := m[1], m[2]
		if name == "" {
			ok = false
			r.fail(key, `"${" must start a variable such as ${NAME}; write $${ for the characters themselves`)
			return ""
		}
		if !strings.HasPrefix(name, r.ownVariables) {
			ok = false
			r.fail(key, "a team's file can use only its own variables; write ${%s%s}, and set that on the collector", r.ownVariables, name)
			return ""
		}
		value, isSet := r.lookupEnv(name)
		if value == "" && fallback != "" {
			return fallback[len(":-"):]
		}
		if !isSet {
			ok = false
			r.fail(key, "the variable %s is not set; set it, or write ${%[1]s:-fallback}", name)
		}
		return value
	})
	return expanded, ok
}
