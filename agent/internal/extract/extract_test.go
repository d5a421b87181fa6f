package extract

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/policy"
)

func search(fields policy.Extract, kind, body string, piece int) map[string]string {
	reply := NewPlan(fields).Begin(http.Header{"Content-Type": {kind}, "Request-Id": {"req_1"}})
	for some := range slices.Chunk([]byte(body), piece) {
		_, _ = reply.Write(some)
	}
	found := map[string]string{}
	for _, value := range reply.Values() {
		found[value.Name] = value.Text
	}
	return found
}

func TestValuesAreFoundHoweverTheReplyIsCutUp(t *testing.T) {
	const sse, plain = "text/event-stream; charset=utf-8", "application/json"
	openai, anthropic := policy.Preset("openai").API().Record.Extract, policy.Preset("anthropic").API().Record.Extract
	own := policy.Extract{"a": {"json:a"}, "second": {"json:list.1.id"}, "request": {"header:Request-Id"}}
	long := strings.Repeat(`{\"usage\":{\"input_tokens\":9}} \\`, 3000)
	for name, c := range map[string]struct {
		fields     policy.Extract
		kind, body string
		want       map[string]string
	}{
		"chat stream": {openai, sse, `data: {"model":"","choices":[]}` + "\n\n" +
			`data: {"model":"gpt-x","choices":[{"delta":{"content":"\"model\":\"no\"","model":"no"}}],"usage":null}` + "\n\n" +
			`data: {"model":"gpt-x","choices":[],"usage":{"prompt_tokens":11,"completion_tokens":300,"prompt_tokens_details":{"cached_tokens":0}}}` +
			"\n\ndata: [DONE]\n\n",
			map[string]string{"model": "gpt-x", "input_tokens": "11", "output_tokens": "300", "cached_tokens": "0"}},
		"responses stream with a long last event": {openai, sse, "event: response.completed\r\n" +
			`data:{"response":{"model":"gpt-y","output":[{"text":"` + long + `"}],` + "\r\n" + `data: "usage":{"input_tokens":5,"output_tokens":7}}}` + "\r\n\r\n",
			map[string]string{"model": "gpt-y", "input_tokens": "5", "output_tokens": "7"}},
		"usage in two events": {anthropic, sse, "event: message_start\n" +
			`data: {"message":{"model":"claude-x","content":[],"usage":{"input_tokens":25,"cache_read_input_tokens":4,"output_tokens":1}}}` +
			"\n\n: " + `{"model":"comment"}` + "\n\ndata: {\"broken\": [\"\n\nevent: message_delta\n" +
			`data: {"delta":{},"usage":{"input_tokens":null,"output_tokens":15}}` + "\n\n",
			map[string]string{"model": "claude-x", "input_tokens": "25", "cache_read_tokens": "4", "output_tokens": "15"}},
		"escapes and arrays": {own, plain, ` { "\u0061" : "é\u00e9\"" , "list" : [ {"id":1}, {"x":[{"id":9}],"id":true} , {"id":3} ] }`,
			map[string]string{"a": `éé"`, "second": "true", "request": "req_1"}},
		"lines":               {own, "application/x-ndjson", "{\"a\":1}\n{\"a\":2.5}\n{\"a\":{\"b\":3}}\n", map[string]string{"a": "2.5", "request": "req_1"}},
		"a cut number":        {own, plain, `{"a":12`, map[string]string{"request": "req_1"}},
		"a cut string":        {own, plain, `{"a":"sk-12`, map[string]string{"request": "req_1"}},
		"a value that is big": {own, plain, `{"a":"` + long + `"}`, map[string]string{"request": "req_1"}},
	} {
		for _, piece := range []int{1, 7, 1 << 20} {
			require.Equal(t, c.want, search(c.fields, c.kind, c.body, piece), "%s in pieces of %d", name, piece)
		}
	}
}

func FuzzScannerAgreesWithTheDecoder(f *testing.F) {
	for _, seed := range []string{`{"a":{"b":"x"}}`, `{"c":[{"a":1}],"a":{"a":{},"b":"\n"}}`, `{"a":{{"b"]]]"b":1`, `{[1,"a"],"a":`, `[[[[`, `{"a":{"b":1{`} {
		f.Add(seed, 3)
	}
	f.Fuzz(func(t *testing.T, body string, piece int) {
		fields := policy.Extract{"x": {"json:a.b"}}
		found := search(fields, "application/json", body, piece&63+1)
		require.Equal(t, found, search(fields, "application/json", body, len(body)+1))
		search(fields, "text/event-stream", "data:"+body, piece&63+1)

		var document map[string]any
		if json.Unmarshal([]byte(body), &document) != nil {
			return
		}
		inner, _ := document["a"].(map[string]any)
		if want, ok := inner["b"].(string); ok && want != "" && len(body) < maxToken && !strings.ContainsRune(want, '\uFFFD') {
			require.Equal(t, want, found["x"])
		}
	})
}
