package policy

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"sort"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxSuspects bounds the earlier lines that are tried, since each costs a parse.
const maxSuspects = 8

var (
	parserPrefix = regexp.MustCompile(`^yaml: (?:line \d+: )?`)
	wholeLine    = regexp.MustCompile(`[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+`)
)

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
	{regexp.MustCompile(`^(?:[^#"']|"[^"]*"|'[^']*')*(?:[\[{,]|[-:] )\s*(?:"[^"]*|'[^']*)$`), "close the quote that opens on this line"},
	{regexp.MustCompile(`^[\s-]*[a-z_]+:[^\s/:][^:]*$`), "put a space after the colon"},
	{regexp.MustCompile(`^[\s-]*[a-z_]+ +[^\s:#][^:]*$`), "put a colon after the key"},
}

// syntaxProblem finds the line for itself, since the parser often names the one where the enclosing block began.
func syntaxProblem(text []byte, err error) *Problem {
	p := &Problem{Message: "not valid YAML: " + parserPrefix.ReplaceAllString(err.Error(), "")}
	fix := "check the indentation, quotes and brackets, and that the file is saved as UTF-8"
	text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	lines := wholeLine.FindAll(text, -1)
	if fault := syntaxError(lines); fault != "" {
		last := sort.Search(len(lines), func(i int) bool { return syntaxError(lines[:i+1]) == fault })
		p.Line = last + 1
		if at, hint := hintFor(lines[:last+1]); hint != "" {
			p.Line, fix = at+1, hint
		}
	}
	p.Message += "; " + fix
	return p
}

// hintFor takes the lines up to the one at which parsing fails. It blames an earlier one only if the rest parse without it.
func hintFor(lines [][]byte) (at int, fix string) {
	tried := 0
	for at, line := range slices.Backward(lines) {
		for _, hint := range syntaxHints {
			if !hint.line.Match(line) {
				continue
			}
			if at == len(lines)-1 || syntaxError(slices.Concat(lines[:at], lines[at+1:])) == "" {
				return at, hint.fix
			}
			if tried++; tried == maxSuspects {
				return 0, ""
			}
			break
		}
	}
	return 0, ""
}

// syntaxError is the parser's complaint about some lines, or empty.
func syntaxError(lines [][]byte) string {
	for decoder := yaml.NewDecoder(bytes.NewReader(bytes.Join(lines, nil))); ; {
		if err := decoder.Decode(new(yaml.Node)); errors.Is(err, io.EOF) {
			return ""
		} else if err != nil {
			return err.Error()
		}
	}
}
