package suggest

import (
	"slices"
	"strings"
)

// Document is the whole result as a policy file of its own. The heading says what it was drawn from,
// and the advice is for whoever pastes new entries.
func (r Result) Document(heading string, advice ...string) string {
	var text strings.Builder
	remark := func(sentences string) {
		line := "#"
		for word := range strings.FieldsSeq(comment(sentences)) {
			if len(line)+len(word) >= 120 {
				text.WriteString(line + "\n")
				line = "#"
			}
			line += " " + word
		}
		text.WriteString(line + "\n")
	}
	remark(heading)
	for _, note := range r.Notes {
		remark(note)
	}
	if slices.ContainsFunc(r.Entries, func(e Entry) bool { return e.New }) {
		remark("")
		for _, paragraph := range advice {
			remark(paragraph)
		}
	} else {
		remark("There is no new entry to suggest.")
	}
	text.WriteString("apis:\n")
	added := false
	for _, e := range r.Entries {
		if !e.New {
			if !added {
				text.WriteString("\n")
				remark("Merge these keys into the entries that you have. A policy ignores them here.")
				text.WriteString("x-additions:\n")
			}
			added = true
			text.WriteString("  " + scalar(e.Name) + ":\n")
		}
		text.WriteString(e.YAML)
	}
	return text.String()
}
