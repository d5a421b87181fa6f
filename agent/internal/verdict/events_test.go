package verdict

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyAStreamWhoseLastEventIsAnErrorFailed(t *testing.T) {
	const failure = "event: error\ndata: {\"type\":\"overloaded_error\"}\n\n"
	for stream, want := range map[string]bool{
		"event: start\ndata: 1\n\n" + failure: true,
		"data: 1\nevent:error\n\n":            true,
		failure + ": ping\n\nretry: 500\n\n":  true,
		failure + "data: recovered\n\n":       false,
		failure + "event: stop\ndata: 1\n\n":  false,
		"event: error\ndata: unfinished\n":    false,
		"event: errors\ndata: 1\n\n":          false,
		"data: event: error\n\n":              false,
		"":                                    false,
	} {
		for _, newline := range []string{"\n", "\r\n", "\r"} {
			text := []byte(strings.ReplaceAll(stream, "\n", newline))
			for _, size := range []int{1, 2, 7, 1000} {
				var events Events
				for part := range slices.Chunk(text, size) {
					n, err := events.Write(part)
					require.NoError(t, err)
					require.Len(t, part, n)
				}
				require.Equal(t, want, events.EndInError(), "%q in parts of %d", text, size)
			}
		}
	}
}
