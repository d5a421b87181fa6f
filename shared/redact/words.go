package redact

import (
	"slices"
	"strings"
)

// words is a name without its case and joining style.
type words struct {
	folded string
	starts []int // of each word in folded
	parts  []int // the starts that follow a '.', ':' or '[', and 0
}

// splitWords reads x-api-key, X_API_KEY and xAPIKey alike. Digits are a word of their own.
func splitWords(name string) words {
	w := words{folded: string(appendFolded(nil, name)), starts: make([]int, 0, 8), parts: make([]int, 1, 4)}
	var previous byte
	for i, at := 0, 0; i < len(name); i++ {
		c := name[i]
		switch {
		case c == '.' || c == ':' || c == '[':
			w.parts = append(w.parts, at)
		case isAlphanumeric(c) || c >= 0x80:
			endsAcronym := i+1 < len(name) && isLower(name[i+1])
			if !isAlphanumeric(previous) && previous < 0x80 || isDigit(c) != isDigit(previous) || isUpper(c) && (!isUpper(previous) || endsAcronym) {
				w.starts = append(w.starts, at)
			}
			at++
		}
		previous = c
	}
	return w
}

// between returns the words from the first index up to the second, run together.
func (w words) between(from, to int) string {
	if to >= len(w.starts) {
		return w.folded[w.starts[from]:]
	}
	return w.folded[w.starts[from]:w.starts[to]]
}

func (w words) last() string { return w.folded[w.starts[len(w.starts)-1]:] }

func (w words) withoutLast() words {
	n := len(w.starts) - 1
	return words{w.folded[:w.starts[n]], w.starts[:n], w.parts}
}

func (w words) meaning() (m meaning) {
	if len(w.starts) == 0 {
		return harmless
	}
	if labelWords[w.last()] {
		m |= label
	} else if valueWords[w.last()] {
		m |= labelled
	}
	for {
		found, length := w.ending()
		m |= found
		switch last := w.last(); {
		case length > len(last) && found == harmless:
			return m
		case length > len(last) || len(w.starts) == 1 || !fillers[last] && !isDigit(last[0]):
			return m | w.inner()
		}
		w = w.withoutLast()
	}
}

// ending returns the meaning and length of the longest term that ends the name.
func (w words) ending() (meaning, int) {
	for start := max(0, len(w.folded)-longestTerm); start < len(w.folded); start++ {
		t, listed := terms[w.folded[start:]]
		if listed && (t.reach == anywhere || t.reach == word && slices.Contains(w.starts, start) || slices.Contains(w.parts, start)) {
			return t.meaning, len(w.folded) - start
		}
	}
	return harmless, 0
}

// inner judges the words after the last description.
func (w words) inner() (m meaning) {
	for i := len(w.starts) - 1; i >= 0 && !descriptions[w.between(i, i+1)]; i-- {
		if strongWords[w.between(i, i+1)] || strongWords[w.between(i, i+2)] {
			m |= ifScalar
		}
		if slices.ContainsFunc(codeWords, func(code string) bool { return strings.Contains(w.between(i, i+2), code) }) {
			m |= ifCode
		}
	}
	return m
}
