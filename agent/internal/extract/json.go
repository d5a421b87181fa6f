package extract

import (
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/outrigger-io/outrigger/shared/call"
)

// maxToken is room for the longest value, with every byte escaped.
const maxToken = 6*call.MaxPairValue + len(`""`)

// frame is an object or an array that some path goes through.
type frame struct {
	node  *node
	array bool
	index int
}

// scanner follows paths through a run of JSON documents that arrives in pieces. It accepts any bytes.
// A value counts only once its end has been seen, so one that was cut off is never kept.
type scanner struct {
	root  *node
	found []Value

	open    []frame
	skipped int   // the depth within a value that no path goes into
	next    *node // of the value that comes next; nil if no path leads to it
	atKey   bool

	inString, escaped bool
	wanted            bool // the token is being collected
	token             []byte
}

func (s *scanner) reset() {
	*s = scanner{root: s.root, next: s.root, found: s.found, open: s.open[:0], token: s.token[:0]}
}

func (s *scanner) scan(p []byte) {
	for i := 0; i < len(p); i++ {
		if s.inString {
			i += s.scanString(p[i:]) - 1
			continue
		}
		switch c := p[i]; c {
		case '"':
			s.endScalar()
			s.inString, s.wanted = true, s.skipped == 0 && (s.atKey || s.atPlace())
			s.collect(p[i : i+1])
		case '{', '[':
			s.enter(c == '[')
		case '}', ']':
			s.endScalar()
			s.leave()
		case ',':
			s.endScalar()
			s.advance()
		case ':', ' ', '\t', '\r', '\n':
			s.endScalar()
		default:
			s.wanted = s.skipped == 0 && s.atPlace()
			s.collect(p[i : i+1])
		}
	}
}

func (s *scanner) atPlace() bool { return s.next != nil && s.next.places != nil }

// collect keeps one byte too many of a token that is too long, which marks it.
func (s *scanner) collect(p []byte) {
	if s.wanted {
		s.token = append(s.token, p[:min(len(p), maxToken+1-len(s.token))]...)
	}
}

// scanString returns how much of p is in the string.
func (s *scanner) scanString(p []byte) int {
	for i, c := range p {
		switch {
		case s.escaped:
			s.escaped = false
		case c == '\\':
			s.escaped = true
		case c == '"':
			s.collect(p[:i+1])
			s.endString()
			return i + 1
		}
	}
	s.collect(p)
	return len(p)
}

func (s *scanner) endString() {
	token, wanted := s.token, s.wanted
	s.token, s.wanted, s.inString = s.token[:0], false, false
	if !wanted {
		return
	}
	text := token[1 : len(token)-1]
	if len(token) > maxToken {
		text = nil
	} else if bytes.IndexByte(text, '\\') >= 0 {
		var plain string
		_ = json.Unmarshal(token, &plain) // a bad escape leaves it empty
		text = []byte(plain)
	}
	if s.atKey {
		s.next, s.atKey = s.open[len(s.open)-1].node.children[string(text)], false
	} else {
		s.keep(text)
	}
}

func (s *scanner) endScalar() {
	if !s.wanted || s.inString {
		return
	}
	if string(s.token) != "null" && len(s.token) <= maxToken && json.Valid(s.token) {
		s.keep(s.token)
	}
	s.token, s.wanted = s.token[:0], false
}

func (s *scanner) keep(text []byte) {
	if len(text) == 0 || !s.atPlace() {
		return
	}
	for _, at := range s.next.places {
		if last := &s.found[at.field]; last.Text != string(text) || last.From != at.from { // a stream repeats most values
			*last = Value{From: at.from, Text: string(text)}
		}
	}
}

func (s *scanner) enter(array bool) {
	s.token, s.wanted = s.token[:0], false
	if s.skipped > 0 || s.next == nil || s.next.children == nil {
		s.skipped++
		return
	}
	s.open = append(s.open, frame{node: s.next, array: array, index: -1})
	s.advance()
}

func (s *scanner) leave() {
	if s.skipped > 0 {
		s.skipped--
	} else if len(s.open) > 0 {
		s.open = s.open[:len(s.open)-1]
	}
	if s.next, s.atKey = nil, false; s.skipped == 0 && len(s.open) == 0 {
		s.next = s.root
	}
}

// advance moves to the next member of the innermost object or array.
func (s *scanner) advance() {
	if s.skipped > 0 || len(s.open) == 0 {
		return
	}
	top := &s.open[len(s.open)-1]
	if s.next, s.atKey = nil, !top.array; top.array {
		var digits [20]byte
		top.index++
		s.next = top.node.children[string(strconv.AppendInt(digits[:0], int64(top.index), 10))]
	}
}
