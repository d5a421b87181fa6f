package policy

//go:generate go test -run TestPublishedSchemaIsCurrent -update

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"
)

// schema is the part of JSON Schema that describes a policy.
type schema struct {
	Schema      string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        types              `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Minimum     *float64           `json:"minimum,omitempty"`
	Maximum     *float64           `json:"maximum,omitempty"`
	Default     any                `json:"default,omitempty"`
	Required    []string           `json:"required,omitempty"`
	AnyOf       []*schema          `json:"anyOf,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Patterned   map[string]*schema `json:"patternProperties,omitempty"`
	Additional  *bool              `json:"additionalProperties,omitempty"`
	Items       *schema            `json:"items,omitempty"`
}

// types is the JSON types that a value may have.
type types []string

// MarshalJSON writes a single type as a bare name.
func (t types) MarshalJSON() ([]byte, error) {
	if len(t) == 1 {
		return json.Marshal(t[0])
	}
	return json.Marshal([]string(t))
}

// Schema returns a JSON Schema for editors. It describes the clean spelling of a
// policy; Parse accepts more, and checks more.
func Schema() []byte {
	defaults := file{Version: 1, Defaults: Defaults(), Unlisted: unlistedFrom(Defaults()), Retention: defaultRetention()}
	root := describe(reflect.ValueOf(defaults), "", "")
	root.Schema, root.Title = "http://json-schema.org/draft-07/schema#", "Outrigger policy"
	root.Patterned = map[string]*schema{"^x-": {Description: "Ignored; a place for YAML anchors."}}
	text, _ := json.MarshalIndent(root, "", "  ") // holds only strings and finite numbers
	return append(text, '\n')
}

// describe takes the default from v.
func describe(v reflect.Value, key string, tag reflect.StructTag) *schema {
	s := &schema{Description: tag.Get("doc")}
	if !v.IsZero() && v.Kind() != reflect.Struct {
		s.Default = v.Interface()
	}
	switch t := v.Type(); {
	case t == reflect.TypeFor[time.Duration]():
		s.Type, s.Pattern = types{"string", "number"}, `^([0-9.]+ ?[a-z]* ?)+$|\$\{`
		if tag.Get("unit") == "needed" {
			s.Type, s.Pattern = types{"string"}, `^([0-9.]+ ?[a-z]+ ?)+$|\$\{`
		}
		s.Default = FormatDuration(time.Duration(v.Int()))
	case t == reflect.TypeFor[Inspection]():
		s.Type, s.Pattern, s.Default = types{"boolean", "string"}, `^auto$|\$\{`, v.String()
	case t == reflect.TypeFor[StatusRange]():
		s.Type, s.Pattern = types{"string", "integer"}, statusForm.String()
	case t == reflect.TypeFor[json.RawMessage]() || t.Kind() == reflect.Map:
		s.Type = types{"object"}
	case t == reflect.TypeFor[*Retry](): // an endpoint's, whose defaults are its API's
		s.describeFields(reflect.Zero(t.Elem()), key)
		s.forgetDefaults()
	case t.Kind() == reflect.Struct:
		s.describeFields(v, key)
	case t.Kind() == reflect.Slice:
		item := reflect.Zero(t.Elem())
		switch item.Interface().(type) {
		case API:
			item = reflect.ValueOf(Defaults())
		case Transform:
			item = reflect.ValueOf(defaultTransform())
		}
		s.Type, s.Items = types{"array"}, describe(item, key+"[]", "")
	case t.Kind() == reflect.String:
		s.Type, s.Enum = types{"string"}, choices[t]
	case t.Kind() == reflect.Bool || t.Kind() == reflect.Pointer:
		s.Type = types{"boolean"}
	default:
		s.describeNumber(t, tag)
	}
	return s
}

func (s *schema) describeFields(v reflect.Value, key string) {
	s.Type, s.Properties, s.Additional = types{"object"}, map[string]*schema{}, new(false)
	for field, value := range v.Fields() {
		name := keyOf(field)
		if name == "" || whyMisplaced(join(key, name)) != "" {
			continue
		}
		s.Properties[name] = describe(value, join(key, name), field.Tag)
		if field.Tag.Get("need") != "" {
			s.Required = append(s.Required, name)
		}
	}
	if s.Properties["preset"] != nil { // which supplies what is required
		s.Required, s.AnyOf = nil, []*schema{{Required: s.Required}, {Required: []string{"preset"}}}
	}
}

func (s *schema) forgetDefaults() {
	s.Default = nil
	for _, child := range s.Properties {
		child.forgetDefaults()
	}
}

// describeNumber admits a string as well, for a unit or a ${NAME}.
func (s *schema) describeNumber(t reflect.Type, tag reflect.StructTag) {
	s.Type, s.Pattern = types{"integer", "string"}, `^[0-9]|^unlimited$|\$\{`
	if t.Kind() == reflect.Float64 {
		s.Type = types{"number", "string"}
	}
	parse := numberParser(t, tag)
	least, _ := parse(tag.Get("min"))
	s.Minimum = &least
	if most, err := parse(tag.Get("max")); err == nil {
		s.Maximum = &most
	}
}

// FormatDuration writes a duration as a policy would: 30d, 12h.
func FormatDuration(d time.Duration) string {
	switch {
	case d > 0 && d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	case d > 0 && d%time.Hour == 0:
		return strings.TrimSuffix(d.String(), "0m0s")
	case d > 0 && d%time.Minute == 0:
		return strings.TrimSuffix(d.String(), "0s")
	}
	return d.String()
}
