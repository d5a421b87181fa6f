package redact

import "bytes"

// survey answers questions about the whole of the body being scanned. Few bodies
// make anyone ask, so it is read at the first question.
type survey struct {
	text        []byte // nil once it is read
	card, grant bool
}

func (s *survey) hasCard() bool {
	s.read()
	return s.card
}

// isGrant reports whether the body trades an OAuth code for a token.
func (s *survey) isGrant() bool {
	s.read()
	return s.grant
}

func (s *survey) read() {
	if s.text == nil {
		return
	}
	s.grant = bytes.Contains(s.text, []byte("grant_type")) || bytes.Contains(s.text, []byte("client_secret"))
	layer, more := marks{text: s.text}, true
	for depth := 0; more && depth <= maxDepth && !s.card; depth++ {
		layer.cards()
		s.card = layer.any()
		layer, more = layer.unescaped()
	}
	s.text = nil
}
