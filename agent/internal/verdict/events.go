package verdict

import (
	"bytes"
	"sync/atomic"
)

// Events follows a stream of server-sent events, whose plain bytes are written to it. Once
// the status has gone, an event named error is the only way that an API has to fail.
type Events struct {
	line     []byte // its start
	afterCR  bool
	hasField bool // of the event being read, as is isError
	isError  bool
	failed   atomic.Bool
}

// One byte more than the longest line that matters.
const eventLineKept = len("event: error") + 1

// EndInError reports whether the latest whole event was an error. It may be called during a Write.
func (e *Events) EndInError() bool { return e.failed.Load() }

// Write never fails.
func (e *Events) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		end := bytes.IndexAny(rest, "\r\n")
		if end < 0 {
			e.keep(rest)
			break
		}
		if e.keep(rest[:end]); !e.afterCR || len(e.line) > 0 || rest[end] != '\n' {
			e.endLine()
		}
		e.afterCR, rest = rest[end] == '\r', rest[end+1:]
	}
	return len(p), nil
}

func (e *Events) keep(part []byte) {
	e.line = append(e.line, part[:min(len(part), eventLineKept-len(e.line))]...)
}

func (e *Events) endLine() {
	field, value, _ := bytes.Cut(e.line, []byte(":"))
	switch {
	case len(e.line) == 0 && e.hasField:
		e.failed.Store(e.isError)
		e.hasField, e.isError = false, false
	case string(field) == "event":
		e.hasField, e.isError = true, string(bytes.TrimPrefix(value, []byte(" "))) == "error"
	case string(field) == "data":
		e.hasField = true
	}
	e.line = e.line[:0]
}
