package policy

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/text/encoding/unicode"
)

func TestBrokenYAMLIsBlamedOnItsOwnLine(t *testing.T) {
	// These lines are sound, and look like the mistakes that there are hints for.
	const lookalikes = "    breaker:\n      rationale: |\n        note: see: the ticket\n        \tand - *.example.com\n        - \"half\n"
	const top = "apis:\n  - name: crm\n    match: crm.example.com\n"
	for mistake, hint := range map[string]string{
		"   owner: sales":              "check the indentation",
		"     owner: sales":            "check the indentation",
		"    workloads: [a, b":         "check the indentation",
		"    title: *nowhere":          "check the indentation",
		"    title: \"CRM":             "close the quote",
		"    title: CRM: the API":      `contains ": "`,
		"\towner: sales":               "not tabs",
		"    workloads: [*]":           "starts with *",
		"    owner sales":              "colon after the key",
		"    owner:sales":              "space after the colon",
		"    retry: {via: ${RELAYED}}": `"${NAME}"`,
	} {
		for _, before := range []string{"", lookalikes + "    timeout: 1s\n"} {
			text := top + before + mistake + "\n    proxy: \"http://p.example.com\"\n" + lookalikes + "  - name: other: API\n"
			utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			for _, saved := range []string{text, strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r"), utf16} {
				_, problem := document([]byte(saved))
				if assert.NotNil(t, problem, mistake) {
					assert.Equal(t, strings.Count(top+before, "\n")+1, problem.Line, "%q: %s", mistake, problem.Message)
					assert.Contains(t, problem.Message, hint, mistake)
				}
			}
		}
	}
}
