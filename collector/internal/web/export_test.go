package web

import "reflect"

// Patterns lists every route in the console's routers. A ServeMux has no way to ask, so its tree is walked.
func Patterns() (patterns []string) {
	mux, private := (&Console{}).routers()
	found := map[string]bool{}
	var walk func(reflect.Value)
	walk = func(v reflect.Value) {
		switch v.Kind() { //nolint:exhaustive // the tree holds no other kind that leads to a pattern
		case reflect.Pointer:
			walk(v.Elem())
		case reflect.Struct:
			if v.Type().Name() == "pattern" {
				found[v.FieldByName("str").String()] = true
				return
			}
			for i := range v.NumField() {
				walk(v.Field(i))
			}
		case reflect.Slice, reflect.Map:
			for _, item := range v.Seq2() {
				walk(item)
			}
		}
	}
	walk(reflect.ValueOf(mux).Elem().FieldByName("tree"))
	walk(reflect.ValueOf(private).Elem().FieldByName("tree"))
	for pattern := range found {
		patterns = append(patterns, pattern)
	}
	return patterns
}
