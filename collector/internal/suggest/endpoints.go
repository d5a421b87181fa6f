package suggest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/outrigger-io/outrigger/collector/internal/model"
)

const (
	maxEndpoints = 12
	// leastNames is how many words after a plural, as in /users/ann, are taken for names of things.
	leastNames = 4
)

var namedMethods = set("GET HEAD POST PUT PATCH DELETE OPTIONS")

type endpoint struct{ method, path string }

// writeEndpoints names the most called. An entry that has any of its own is left alone, since a list replaces.
func (d *draft) writeEndpoints(out *page, opened []flow) {
	if len(d.base.Endpoints) > 0 || d.base.Record.RedactPath || d.preset != "" && (len(d.preset.API().Endpoints) > 0 || d.preset.API().Record.RedactPath) {
		return
	}
	calls := endpointsOf(opened)
	// One call may be anything, and its path a value.
	maps.DeleteFunc(calls, func(e endpoint, n int64) bool { return n < 2 || strings.Trim(e.path, "/*") == "" })
	top := slices.SortedFunc(maps.Keys(calls), func(a, b endpoint) int {
		return cmp.Or(cmp.Compare(calls[b], calls[a]), cmp.Compare(a.path, b.path), cmp.Compare(a.method, b.method))
	})
	top = top[:min(len(top), maxEndpoints)]
	// The first match wins, and a * crosses slashes, so the longer and the more literal come first.
	slices.SortStableFunc(top, func(a, b endpoint) int {
		return cmp.Or(strings.Count(b.path, "/")-strings.Count(a.path, "/"), len(strings.ReplaceAll(b.path, "*", ""))-len(strings.ReplaceAll(a.path, "*", "")))
	})
	var lines page
	for _, e := range top {
		name := strings.ToLower(e.method) + strings.NewReplacer("/", "-", "*", "id").Replace(strings.TrimSuffix(e.path, "/"))
		lines.line(1, "- {name: "+scalar(name[:min(len(name), 128)])+", method: "+e.method+", path: "+scalar(e.path)+"}", "%s", count(calls[e], "call"))
	}
	out.section(0, "endpoints", &lines)
}

// endpointsOf counts calls by path, with a * for each segment that may be data.
func endpointsOf(flows []flow) map[endpoint]int64 {
	paths := make([][]string, len(flows))
	longest := 0
	for i, f := range flows {
		if namedMethods[f.Method] && strings.HasPrefix(f.Endpoint, "/") && !model.PathHidden(f.url) {
			paths[i] = strings.Split(f.Endpoint, "/")
			longest = max(longest, len(paths[i]))
		}
	}
	for depth := 1; depth < longest; depth++ {
		siblings := map[string]map[string]bool{}
		for _, path := range paths {
			if depth >= len(path) || path[depth] == "" {
				continue
			}
			if suffix, isID := strings.CutPrefix(path[depth], "{id}"); isID && (suffix == "" || isWord("a"+suffix)) {
				path[depth] = "*" + suffix
			} else if !isWord(path[depth]) {
				path[depth] = "*"
			} else if parent := strings.Join(path[:depth], "/"); strings.HasSuffix(parent, "s") {
				if siblings[parent] == nil {
					siblings[parent] = map[string]bool{}
				}
				siblings[parent][path[depth]] = true
			}
		}
		for _, path := range paths {
			if depth < len(path) && len(siblings[strings.Join(path[:depth], "/")]) >= leastNames {
				path[depth] = "*"
			}
		}
	}
	calls := map[endpoint]int64{}
	for i, path := range paths {
		if path != nil {
			calls[endpoint{flows[i].Method, strings.Join(path, "/")}] += flows[i].Calls
		}
	}
	return calls
}
