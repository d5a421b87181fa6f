package suggest

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// page is YAML being written. Its depth 0 is that of an entry's keys.
type page struct{ strings.Builder }

func (p *page) line(depth int, text, why string, args ...any) {
	p.WriteString(strings.Repeat("  ", 2+depth) + text)
	if why != "" {
		p.WriteString("  # " + comment(fmt.Sprintf(why, args...)))
	}
	p.WriteByte('\n')
}

func (p *page) remark(format string, args ...any) {
	p.line(0, "# "+comment(fmt.Sprintf(format, args...)), "")
}

// section writes a key, unless nothing is below it.
func (p *page) section(depth int, key string, below *page) {
	if below.Len() > 0 {
		p.line(depth, key+":", "")
		p.WriteString(below.String())
	}
}

// scalar spells valid UTF-8 so that a policy reads back the same text, and no variable.
func scalar(text string) string { return strconv.QuoteToASCII(strings.ReplaceAll(text, "${", "$${")) }

func list(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = scalar(item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// comment leaves nothing that YAML takes for the end of a line, or that a terminal obeys.
func comment(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, text)
}

func count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func some(names []string) string {
	const shown = 4
	text := fmt.Sprintf("%.300s", strings.Join(names[:min(len(names), shown)], ", "))
	if len(names) > shown {
		text += fmt.Sprintf(" and %d more", len(names)-shown)
	}
	return text
}

var (
	wordShape = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.:-]{0,47}$`)
	wordParts = regexp.MustCompile(`[A-Z]+[a-z]*|[a-z]+`)
	// datedVersion is how some APIs number themselves.
	datedVersion = regexp.MustCompile(`^(19|20)\d\d-[01]\d(-[0-3]\d)?$`)
)

// isWord reports whether a segment or a field's name was written by a programmer, and so may be printed. Others may be data.
func isWord(text string) bool {
	digits := 0
	for _, r := range text {
		if unicode.IsDigit(r) {
			digits++
		}
	}
	words := wordsOf(text)
	for _, word := range words {
		if len(word) > 20 || len(word) > 7 && !strings.ContainsAny(word, "aeiouy") {
			return false
		}
	}
	// Random letters fall into many short words.
	return datedVersion.MatchString(text) || wordShape.MatchString(text) && digits <= 3 && (len(words) <= 3 || len(strings.Join(words, "")) >= 7*len(words)/2)
}

// wordsOf splits a name in any joining style.
func wordsOf(name string) []string {
	words := wordParts.FindAllString(name, -1)
	for i := range words {
		words[i] = strings.ToLower(words[i])
	}
	return words
}

func set(words string) map[string]bool {
	members := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		members[word] = true
	}
	return members
}
