package inject

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// patch is a JSON Patch. It only ever adds, and never writes back a decoded
// part of the pod, so fields newer than our API types survive.
type patch []operation

type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// add sets a member, or inserts into a list.
func (p *patch) add(path string, value any) { *p = append(*p, operation{"add", path, value}) }

// insert puts items at index at of the list at path, which now has length items.
func insert[T any](p *patch, path string, length, at int, items ...T) {
	if length == 0 && len(items) > 0 {
		p.add(path, items)
		return
	}
	for i, item := range items {
		p.add(path+"/"+strconv.Itoa(at+i), item)
	}
}

func (p *patch) annotate(pod *corev1.Pod, annotations map[string]string) {
	if len(pod.Annotations) == 0 {
		p.add("/metadata/annotations", annotations)
		return
	}
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		p.add("/metadata/annotations/"+strings.ReplaceAll(key, "/", "~1"), annotations[key])
	}
}
