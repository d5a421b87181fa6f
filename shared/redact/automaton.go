package redact

// automaton finds many values in one pass over a text (Aho and Corasick). It is
// a trie whose root is state 0.
type automaton []state

type state struct {
	child, sibling int32 // 0 for none
	fallback       int32 // the longest proper suffix that is a state too
	match          int32 // the length of the longest value that ends here
	c              byte
}

// The root's children are states 1 to 256, one for each byte, since most of a text is read there.
const firstInner = 257

func newAutomaton(lists ...[][]byte) automaton {
	size := firstInner
	for _, values := range lists {
		for _, value := range values {
			size += len(value)
		}
	}
	a := make(automaton, firstInner, size)
	for _, values := range lists {
		for _, value := range values {
			a = a.with(value)
		}
	}
	queue := make([]int32, 0, len(a))
	for s := range int32(firstInner - 1) {
		queue = append(queue, s+1)
	}
	for i := 0; i < len(queue); i++ {
		parent := a[queue[i]]
		for s := parent.child; s != 0; s = a[s].sibling {
			a[s].fallback = a.next(parent.fallback, a[s].c)
			a[s].match = max(a[s].match, a[a[s].fallback].match)
			queue = append(queue, s)
		}
	}
	return a
}

func (a automaton) with(value []byte) automaton {
	s := 1 + int32(value[0])
	for _, c := range value[1:] {
		child := a.child(s, c)
		if child == 0 {
			child = int32(len(a))
			a = append(a, state{sibling: a[s].child, c: c})
			a[s].child = child
		}
		s = child
	}
	a[s].match = int32(len(value))
	return a
}

func (a automaton) child(s int32, c byte) int32 {
	child := a[s].child
	for child != 0 && a[child].c != c {
		child = a[child].sibling
	}
	return child
}

func (a automaton) next(s int32, c byte) int32 {
	for ; s != 0; s = a[s].fallback {
		if child := a.child(s, c); child != 0 {
			return child
		}
	}
	return 1 + int32(c)
}

// find reports the bounds of the values in text. Those that overlap are reported as one.
func (a automaton) find(text []byte, found func(from, to int)) {
	var s int32
	from, to := 0, 0
	for i, c := range text {
		if s = a.next(s, c); a[s].match == 0 {
			continue
		}
		if start := i + 1 - int(a[s].match); start >= to {
			if to > 0 {
				found(from, to)
			}
			from = start
		} else {
			from = min(from, start)
		}
		to = i + 1
	}
	if to > 0 {
		found(from, to)
	}
}
