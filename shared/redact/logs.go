package redact

import (
	"bytes"
	"log/slog"
	"slices"
	"sync"

	"github.com/outrigger-io/outrigger/shared/call"
)

const (
	recentValues   = 256
	maxRecentBytes = 4096
)

// LogFilter keeps secrets out of the agent's log, which carries text from
// libraries and plugins. It knows the built-in names and shapes, and the
// credentials of recent calls. The zero value is ready.
type LogFilter struct {
	mu     sync.Mutex
	recent [recentValues][]byte // a ring
	next   int
}

// Remember adds what r has learned so far.
func (f *LogFilter) Remember(r *Redactor) {
	if len(r.learned) == 0 {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, value := range r.learned {
		value = value[:min(len(value), maxRecentBytes)]
		if !slices.ContainsFunc(f.recent[:], func(known []byte) bool { return bytes.Equal(known, value) }) {
			f.recent[f.next] = append(f.recent[f.next][:0], value...)
			f.next = (f.next + 1) % recentValues
		}
	}
}

// ReplaceAttr is for slog.HandlerOptions. It also sees each message.
func (f *LogFilter) ReplaceAttr(_ []string, attr slog.Attr) slog.Attr {
	if kind := attr.Value.Kind(); kind != slog.KindString && kind != slog.KindAny || attr.Key == slog.LevelKey {
		return attr
	}
	if builtInMeaning([]byte(attr.Key)).hidesWhole() {
		return slog.String(attr.Key, call.Redacted)
	}
	text := attr.Value.String()
	if clean := f.Clean(text); clean != text {
		return slog.String(attr.Key, clean)
	}
	return attr
}

// Clean returns text without the secrets that the filter knows.
func (f *LogFilter) Clean(text string) string {
	var r Redactor
	f.mu.Lock()
	for _, value := range f.recent {
		learn(&r, value, minCredential)
	}
	f.mu.Unlock()
	return string(r.Text(nil, r.Values([]byte(text), false)))
}
