package wire

import (
	"reflect"
	"slices"
	"strings"
)

// Tidy forgives case and stray spaces, and takes a code as the console spells it.
func (f CallFilter) Tidy() CallFilter {
	for _, text := range []*string{&f.API, (*string)(&f.Partition), &f.Owner, &f.Workload, &f.Method, &f.Status, &f.Endpoint, &f.Label, &f.Bulk, &f.Query} {
		*text = strings.TrimSpace(*text)
	}
	f.Method, f.Status, f.Reason = strings.ToUpper(f.Method), strings.ToLower(f.Status), CodeOf(f.Reason)
	f.Exact = f.Exact && f.Query != ""
	typed := f.States
	f.States = nil
	for _, state := range typed {
		f.States = append(f.States, CodeOf(state))
	}
	return f
}

// CodeOf turns "Maxed out" into maxed_out.
func CodeOf[T ~string](typed T) T {
	return T(strings.Join(strings.Fields(strings.ReplaceAll(strings.ToLower(string(typed)), "-", " ")), "_"))
}

// FilterNames lists the query parameters that ParseCallFilter reads.
func FilterNames() []string {
	names := []string{"state"}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[CallFilter]()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "states" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
