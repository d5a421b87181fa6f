package policy

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/testenv/manual"
)

func TestReferenceOfKeys(t *testing.T) {
	page := manual.New("Policy keys")
	page.Say("[Writing a policy](../policy.md) explains values, patterns and selectors.")
	section := func(title string, v reflect.Value, key string, skip ...string) {
		page.Section(title)
		page.Table("Key", "Default", "Meaning")
		keyRows(t, page, v, key, "", skip)
	}
	section("Top level", reflect.ValueOf(file{Version: 1, Retention: defaultRetention()}), "", "defaults", "unlisted", "apis")
	section("An API", reflect.ValueOf(Defaults()), "apis[]", "endpoints[].retry")

	var unlisted []string
	for name, s := range describe(reflect.ValueOf(Defaults()), "unlisted", "").Properties {
		if s.Properties == nil {
			unlisted = append(unlisted, name)
		}
		for child := range s.Properties {
			unlisted = append(unlisted, name+"."+child)
		}
	}
	slices.Sort(unlisted)
	page.Say("`unlisted` takes " + manual.Code(unlisted...) + ".")
	page.Say("An endpoint's `retry` takes every key but " + manual.Code(slices.Sorted(maps.Keys(ofWholeAPI))...) + ".")

	page.Section("Presets")
	page.Say("`outrigger presets NAME` prints one whole, with its reasons and sources.")
	page.Table("Preset", "Matches", "`partition_by`", "Idempotency key", "Fields")
	for _, preset := range Presets() {
		api := preset.API()
		page.Row(manual.Code(string(preset)), manual.Code(api.Match...), manual.Code(strings.Fields(strings.Trim(fmt.Sprint(api.PartitionBy), "[]"))...),
			manual.Code(api.Retry.Idempotency.Header), manual.Code(slices.Sorted(maps.Keys(api.Record.Extract))...))
	}
	page.Check(t, "policy.md")
}

// keyRows has a row for each key of a section, and for theirs in turn unless they are skipped.
func keyRows(t *testing.T, page *manual.Page, v reflect.Value, key, shown string, skip []string) {
	for field, value := range v.Fields() {
		name := keyOf(field)
		if name == "" {
			continue
		}
		s, path := describe(value, join(key, name), field.Tag), shown+name
		require.NotEmpty(t, s.Description, path)
		meaning, choices := manual.Plain(s.Description), s.Enum
		if s.Items != nil {
			choices = s.Items.Enum
		}
		if len(choices) > 0 && len(choices) < 10 {
			meaning = manual.Code(choices...) + ". " + meaning
		}
		if most := field.Tag.Get("max"); most != "" && most != "1" {
			meaning += " At most " + most + "."
		}
		page.Row(manual.Code(path), shownDefault(s, value, field.Tag), meaning)
		switch {
		case slices.Contains(skip, path):
		case s.Properties != nil:
			keyRows(t, page, value, join(key, name), path+".", skip)
		case value.Type() == reflect.TypeFor[[]Transform]():
			keyRows(t, page, reflect.ValueOf(defaultTransform()), join(key, name)+"[]", path+"[].", skip)
		case s.Items != nil && s.Items.Properties != nil:
			keyRows(t, page, reflect.Zero(value.Type().Elem()), join(key, name)+"[]", path+"[].", skip)
		}
	}
}

func shownDefault(s *schema, v reflect.Value, tag reflect.StructTag) string {
	switch {
	case tag.Get("need") != "":
		return "required"
	case v.Kind() == reflect.Bool:
		return manual.Code(fmt.Sprint(v.Bool()))
	case s.Default == nil || v.IsZero():
		return ""
	case tag.Get("unit") == "bytes" && v.Int() >= 1<<20:
		return manual.Code(fmt.Sprintf("%dMiB", v.Int()>>20))
	case tag.Get("unit") == "bytes":
		return manual.Code(fmt.Sprintf("%dKiB", v.Int()>>10))
	}
	return manual.Code(strings.Fields(strings.Trim(fmt.Sprint(s.Default), "[]"))...)
}
