package sdks

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

// streamCompletion sends 300 tokens as OpenAI does: the usage is in a last chunk of its own.
func streamCompletion(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	out, flush := io.Writer(w), func() {}
	if strings.HasPrefix(r.URL.Path, "/gzip/") {
		w.Header().Set("Content-Encoding", "gzip")
		zipped := gzip.NewWriter(w)
		defer zipped.Close()
		out, flush = zipped, func() { _ = zipped.Flush() }
	}
	chunk := func(rest string) {
		fmt.Fprintf(out, `data: {"id":"chatcmpl-B9MHDbslfkBeAs8l4bebGdFOJ6PeG","object":"chat.completion.chunk","created":1741570283,"model":"gpt-4o-2024-08-06",`+
			`"service_tier":"default","system_fingerprint":"fp_fc9f1d7035",%s}`+"\n\n", rest)
		flush()
		_ = http.NewResponseController(w).Flush()
	}
	for range 300 {
		chunk(`"choices":[{"index":0,"delta":{"content":" unstored"},"logprobs":null,"finish_reason":null}],"usage":null`)
	}
	chunk(`"choices":[],"usage":{"prompt_tokens":19,"completion_tokens":300,"total_tokens":319,"prompt_tokens_details":{"cached_tokens":0}}`)
	fmt.Fprint(out, "data: [DONE]\n\n")
}

func TestTokensByTeamAndModel(t *testing.T) {
	t.Parallel()
	program := []string{node(t), "testdata/node/stream.cjs"}
	standIn := harness.NewLocalhostVendor(t)
	standIn.Handle(streamCompletion)
	stack := harness.Up(t, fmt.Sprintf("apis: [{preset: openai, match: [%q], tls: {ca_file: %q}, record: {bodies: none}, health: {interval: 0}}]", standIn.URL, standIn.CAFile))
	for _, c := range []struct{ team, path string }{{"search", ""}, {"search", "/gzip"}, {"ads", ""}} {
		result := harness.Run(t, clean("BASE_URL="+standIn.URL+c.path, "SECRET=sk-test-0123456789", "NOTE="+note, "TEAM="+c.team), underExec(t, stack, program...)...)
		require.Equal(t, "300", strings.TrimSpace(result.Stdout), result.Stderr)
	}

	manual, err := os.ReadFile(filepath.Join(harness.Root(t), "docs/analytics.md"))
	require.NoError(t, err)
	query := regexp.MustCompile("(?s)tokens did each team use.*?```sql\n(.*?)\n```").FindSubmatch(manual)[1]
	stack.WaitSQL(t, string(query), "search\tgpt-4o-2024-08-06\t38\t600\nads\tgpt-4o-2024-08-06\t19\t300")
	require.Equal(t, "3", stack.SQL(t, "SELECT count() FROM calls WHERE endpoint = 'chat' AND first_byte_ms <= duration_ms"))
	require.Equal(t, "0", stack.SQL(t, "SELECT count() FROM records WHERE has_sealed OR match(toString(tuple(*, label_lines, field_lines)), 'unstored|"+note+"')"))
}
