package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Limit: a policy file.
const MaxFileSize = 2 << 20

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the policy: %w", err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, MaxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("read the policy: %w", err)
	}
	return text, nil
}

// Parse reads the text of a policy. Its error is Problems, which calls the file
// name. With a nil lookupEnv no variable is set. It does not follow include.
func Parse(name string, text []byte, lookupEnv func(string) (string, bool)) (*Policy, error) {
	r, err := readMain(name, text, lookupEnv)
	if err != nil {
		return nil, err
	}
	return r.policy()
}

func readMain(name string, text []byte, lookupEnv func(string) (string, bool)) (*reader, error) {
	root, problem := document(text)
	if problem != nil {
		problem.File = name
		return nil, Problems{*problem}
	}
	if lookupEnv == nil {
		lookupEnv = func(string) (string, bool) { return "", false }
	}
	f := file{Defaults: Defaults(), Retention: defaultRetention()}
	r := &reader{name: name, lookupEnv: lookupEnv, file: &f, lines: map[string]int{}}
	r.value(root, reflect.ValueOf(&f).Elem(), "", "")
	if len(r.problems) == 0 {
		r.checkFile()
	}
	if len(r.problems) > 0 {
		return nil, r.sorted()
	}
	return r, nil
}

func (r *reader) sorted() Problems {
	slices.SortStableFunc(r.problems, func(a, b Problem) int { return a.Line - b.Line })
	return r.problems
}

// policy joins a main file with its teams'. It writes to their APIs, so they must be in no policy that is in use.
func (r *reader) policy(teams ...*reader) (*Policy, error) {
	f := r.file
	p := &Policy{Unlisted: &f.Unlisted, Bypass: f.Bypass, Retention: f.Retention, defaults: &f.Defaults, files: map[string]string{}}
	for _, part := range append([]*reader{r}, teams...) {
		p.Alerts, p.warnings = append(p.Alerts, part.file.Alerts...), append(p.warnings, part.warnings...)
		p.allDefaults = append(p.allDefaults, &part.file.Defaults)
		for i := range part.file.APIs {
			api := &part.file.APIs[i]
			if api.Title == "" {
				api.Title = api.Name
			}
			p.APIs, p.files[api.Name] = append(p.APIs, api), part.name
		}
	}
	if err := p.compile(); err != nil {
		return nil, Problems{{File: r.name, Message: err.Error()}}
	}
	return p, nil
}

// document returns the root of the file's one YAML document.
func document(text []byte) (*yaml.Node, *Problem) {
	if len(text) > MaxFileSize {
		return nil, &Problem{Message: "the file is over the limit of 2MiB; move repeated settings to \"defaults\""}
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		err := decoder.Decode(&doc)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			// Refused so that a reload never mistakes a file being saved for a policy with no APIs.
			return nil, &Problem{Message: `the file is empty; the smallest policy is "version: 1"`}
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxProblem(text, err)
		case len(doc.Content) == 0 || isNull(doc.Content[0]):
		case root != nil:
			return nil, &Problem{Line: doc.Line, Message: `a second YAML document starts here; remove the "---" and join the two`}
		default:
			root = doc.Content[0]
		}
	}
}
