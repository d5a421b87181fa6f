package policy

import (
	"fmt"
	"reflect"
	"strings"
)

// Problem is one mistake in a policy file. Its message quotes values as they were
// written, never what a ${NAME} stood for.
type Problem struct {
	File    string
	Line    int    // 0 if it concerns the whole file
	Key     string // such as apis[0].retry.mode
	Message string
}

func (p Problem) String() string {
	where := p.File
	if p.Line > 0 {
		where = fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	if p.Key != "" {
		where += ": " + p.Key
	}
	return where + ": " + p.Message
}

// Problems is the error of a file that cannot be used, in the order of its lines.
type Problems []Problem

const maxProblemsShown = 20

func (ps Problems) Error() string {
	var lines []string
	for _, p := range ps[:min(len(ps), maxProblemsShown)] {
		lines = append(lines, p.String())
	}
	if more := len(ps) - maxProblemsShown; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(lines, "\n")
}

// unknownKeyFix looks for the key at another level of an API, where a slip of
// indentation would have taken it from, before it looks for a misspelling.
func unknownKeyFix(name, parent string, known []string) string {
	fix := suggest(name, known)
	if strings.HasPrefix(fix, "did") {
		return fix
	}
	if home := findKey(reflect.TypeFor[API](), name); home != "" && !strings.HasPrefix(parent, "alerts") && parent != "retention" {
		return fmt.Sprintf("an API has it as %q, so check the indentation", home)
	}
	return fix
}

func findKey(t reflect.Type, name string) string {
	nested := ""
	for field := range t.Fields() {
		switch key := keyOf(field); {
		case key == name:
			return key
		case nested == "" && field.Type.Kind() == reflect.Struct:
			if found := findKey(field.Type, name); found != "" {
				nested = join(key, found)
			}
		}
	}
	return nested
}

// suggest offers the option nearest to a mistyped word, or else all of them.
func suggest(word string, options []string) string {
	word = strings.ToLower(word[:min(len(word), 64)])
	best, bestDistance := "", max(len(word)/3, 1)+1
	for _, option := range options {
		if d := editDistance(word, option); d < bestDistance {
			best, bestDistance = option, d
		}
	}
	if best == "" {
		return "use one of " + strings.Join(options, ", ")
	}
	return fmt.Sprintf("did you mean %q?", best)
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal = row[j+1]
			row[j+1] = min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
