package redact

import "bytes"

const (
	// Searching for one value at a time is quicker while the values are few, or until
	// it has read this many times their size, which is about what an automaton costs to build.
	fewValues = 16
	buildCost = 64

	shortEcho = 6

	// cutPrefix is how much of a value must be seen to take the rest of a cut text for it.
	cutPrefix = 64
)

// echoFinder holds the learned values in the forms in which they are looked for.
type echoFinder struct {
	from      int // how many learned values it covers
	variants  [][]byte
	read      int       // bytes, were each value searched for alone
	automaton automaton // built when first needed
}

// markEchoes marks the learned values.
func (r *Redactor) markEchoes(m *marks, cut bool) {
	f := &r.echoes
	for ; f.from < len(r.learned); f.from++ {
		f.add(r.learned[f.from])
	}
	if f.read += len(r.learned) * len(m.text); len(r.learned) > fewValues && f.read > buildCost*len(r.arena) {
		if f.automaton == nil {
			f.automaton = newAutomaton(r.learned, f.variants)
		}
		f.automaton.find(m.text, m.hideEcho)
	} else {
		m.each(r.learned)
		m.each(f.variants)
	}
	if cut {
		m.cutEchoes(r.learned)
		m.cutEchoes(f.variants)
	}
}

// add notes what a value becomes in a form, and what undoing escapes would make of it.
func (f *echoFinder) add(value []byte) {
	f.automaton = nil
	if bytes.IndexByte(value, ' ') >= 0 {
		f.variants = append(f.variants, bytes.ReplaceAll(value, []byte(" "), []byte("+")))
	}
	for range maxDepth {
		plain := unescape(value, allEscapes)
		if len(plain) == len(value) || len(plain) < minCredential {
			return
		}
		f.variants, value = append(f.variants, plain), plain
	}
}

func (m *marks) each(values [][]byte) {
	for _, value := range values {
		for at := 0; ; {
			i := bytes.Index(m.text[at:], value)
			if i < 0 {
				break
			}
			at += i + len(value)
			m.hideEcho(at-len(value), at)
		}
	}
}

// hideEcho passes over a short value inside a longer word or number, where it is chance.
func (m *marks) hideEcho(from, to int) {
	joins := func(i int) bool { return isAlphanumeric(byteAt(m.text, i-1)) && isAlphanumeric(byteAt(m.text, i)) }
	if to-from < shortEcho && (joins(from) || joins(to)) {
		return
	}
	m.hide(from, to)
}

// cutEchoes marks the start of a value at the end of the text, before any escape that the cut ran through.
func (m *marks) cutEchoes(values [][]byte) {
	tail := max(0, len(m.text)-len(`\u0000`)+1)
	for _, end := range []int{len(m.text), tail + allEscapes.next(m.text[tail:])} {
		for _, value := range values {
			start := max(0, end-len(value))
			for ; start+minCredential <= end; start++ {
				if m.text[start] == value[0] && bytes.HasPrefix(value, m.text[start:min(end, start+cutPrefix)]) {
					m.hide(start, end)
					break
				}
			}
		}
	}
}
