package extract

import "bytes"

const dataField = "data:"

// events passes on the data of server-sent events, each as a document of its own.
type events struct {
	matched int  // how much of dataField the line began with
	other   bool // the line is of another field, or a comment
	afterCR bool
}

func (e *events) scan(p []byte, json *scanner) {
	for len(p) > 0 {
		c, afterCR, n := p[0], e.afterCR, 1
		switch e.afterCR = c == '\r'; {
		case c == '\n' && afterCR:
		case c == '\n' || c == '\r':
			if e.matched == 0 && !e.other {
				json.reset()
			}
			json.endScalar()
			e.matched, e.other = 0, false
		case e.other:
			n = lineLength(p)
		case e.matched == len(dataField):
			n = lineLength(p)
			json.scan(p[:n])
		case c == dataField[e.matched]:
			e.matched++
		default:
			e.other = true
		}
		p = p[n:]
	}
}

func lineLength(p []byte) int {
	if n := bytes.IndexAny(p, "\r\n"); n >= 0 {
		return n
	}
	return len(p)
}
