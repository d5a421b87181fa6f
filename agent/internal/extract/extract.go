// Package extract finds the values that record.extract names in a reply, as it passes.
// Its memory does not depend on the length of the reply, or of any event or string in it.
package extract

import (
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/outrigger-io/outrigger/shared/policy"
)

// Value is what was found for a field, and may be a secret.
type Value struct {
	Name string
	From policy.Selector
	Text string
}

// place is one of a field's selectors.
type place struct {
	field int
	from  policy.Selector
}

// node is a step of the JSON paths.
type node struct {
	children map[string]*node
	places   []place // that end here
}

// Plan is one API's record.extract, made ready. It is safe for concurrent use.
type Plan struct {
	names   []string
	root    node
	headers []place
}

// NewPlan takes settings that the policy has checked.
func NewPlan(fields policy.Extract) *Plan {
	p := new(Plan)
	for name, selectors := range fields {
		p.names = append(p.names, name)
		for _, by := range selectors {
			at := place{len(p.names) - 1, by}
			switch source, path := by.Parts(); source {
			case policy.FromHeader:
				p.headers = append(p.headers, at)
			case policy.FromJSON:
				p.root.add(strings.Split(path, "."), at)
			default: // of a later release
			}
		}
	}
	return p
}

func (n *node) add(path []string, at place) {
	for _, step := range path {
		if n.children == nil {
			n.children = map[string]*node{}
		}
		if n.children[step] == nil {
			n.children[step] = new(node)
		}
		n = n.children[step]
	}
	n.places = append(n.places, at)
}

// Reply is the search of one reply, whose plain body is written to it. It is safe for concurrent use.
type Reply struct {
	mu     sync.Mutex
	plan   *Plan
	json   scanner
	events *events // nil unless the body is an event stream
}

// Begin takes what it wants of the reply's header.
func (p *Plan) Begin(header http.Header) *Reply {
	r := &Reply{plan: p, json: scanner{root: &p.root, next: &p.root, found: make([]Value, len(p.names))}}
	for _, at := range p.headers {
		if _, name := at.from.Parts(); header.Get(name) != "" {
			r.json.found[at.field] = Value{From: at.from, Text: header.Get(name)}
		}
	}
	if strings.HasPrefix(strings.ToLower(header.Get("Content-Type")), "text/event-stream") {
		r.events = new(events)
	}
	return r
}

// ReadsBody reports whether a value could be in the body of such a reply.
func (p *Plan) ReadsBody(header http.Header) bool {
	kind := strings.ToLower(header.Get("Content-Type"))
	return p.root.children != nil &&
		(kind == "" || strings.Contains(kind, "json") || strings.HasPrefix(kind, "text/event-stream") || strings.HasPrefix(kind, "text/plain"))
}

// Write never fails.
func (r *Reply) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.events != nil {
		r.events.scan(p, &r.json)
	} else {
		r.json.scan(p)
	}
	return len(p), nil
}

// Watch returns the body, which is searched as it is read.
func (r *Reply) Watch(body io.Reader) io.Reader { return io.TeeReader(body, r) }

// Values has the last value seen so far for each field.
func (r *Reply) Values() (values []Value) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, value := range r.json.found {
		if value.Name = r.plan.names[i]; value.Text != "" {
			values = append(values, value)
		}
	}
	return values
}
