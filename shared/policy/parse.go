package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// MaxFileSize is the size of the largest policy file.
const MaxFileSize = 2 << 20

// Load reads a policy file, taking ${NAME} from this process's environment.
func Load(path string) (*Policy, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, text, os.LookupEnv)
}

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
// name. With a nil lookupEnv no variable is set.
func Parse(name string, text []byte, lookupEnv func(string) (string, bool)) (*Policy, error) {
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
		slices.SortStableFunc(r.problems, func(a, b Problem) int { return a.Line - b.Line })
		return nil, r.problems
	}

	p := &Policy{Unlisted: &f.Unlisted, Bypass: f.Bypass, Alerts: f.Alerts, Retention: f.Retention, warnings: r.warnings}
	p.defaults = &f.Defaults
	for i := range f.APIs {
		api := &f.APIs[i]
		if api.Title == "" {
			api.Title = api.Name
		}
		p.APIs = append(p.APIs, api)
	}
	if err := p.compile(); err != nil {
		return nil, Problems{{File: name, Message: err.Error()}}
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

var syntaxLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// syntaxHints are the usual causes of broken YAML, which the parser's own words do not name.
var syntaxHints = []struct {
	line *regexp.Regexp
	fix  string
}{
	{regexp.MustCompile(`^ *\t\s*[^\s#]`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`^ *\x{a0}|^[^#"']*[-:]\x{a0}`), "the line has no-break spaces, as text copied from a page can; retype them"},
	{regexp.MustCompile("^```"), "remove the ``` lines"},
	{regexp.MustCompile(`^[^#"']*(?:[\[,]|[-:] )\s*\*(?:[.\],/]|\s*$)`), `put quotes round a value that starts with *`},
	{regexp.MustCompile(`^[^#"']*[\[{][^#"']*\$\{`), `put quotes round "${NAME}" inside [ ] or { }`},
	{regexp.MustCompile(`^[^#"'{\[]*\w: [^#"'{\[]*: `), `put quotes round a value that contains ": "`},
}

func syntaxProblem(text []byte, err error) *Problem {
	p := &Problem{Message: "not valid YAML: " + syntaxLine.ReplaceAllString(err.Error(), "")}
	if m := syntaxLine.FindStringSubmatch(err.Error()); m != nil {
		p.Line, _ = strconv.Atoi(m[1])
	}
	// The parser names the line where the broken construct began, or the one after the mistake.
	lines := strings.Split(string(text), "\n")
	for i := max(p.Line-2, 0); i < len(lines); i++ {
		for _, hint := range syntaxHints {
			if hint.line.MatchString(lines[i]) {
				p.Line, p.Message = i+1, p.Message+"; "+hint.fix
				return p
			}
		}
	}
	p.Message += "; check the indentation, quotes and brackets, and that the file is saved as UTF-8"
	return p
}
