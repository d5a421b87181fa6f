package upstream

import (
	"bufio"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzAWholeRequestIsWrittenAsByNetHTTP(f *testing.F) {
	const plain = "POST http://api.test/v1/a%2Fb?x=1&y HTTP/1.1\r\nHost: api.test\r\nUser-Agent: sdk/1\r\nB: 2\r\nA: 1\r\nA: \r\nContent-Length: 2"
	require.True(f, bothWrite(f, plain, "{}"), "the usual request takes the quick way")
	for _, head := range []string{
		plain,
		"GET http://api.test HTTP/1.1\r\nUser-Agent:\r\nTrailer: X\r\nContent-Length: 2",
		"PUT http://[fe80::1%25eth0]:80/é|? HTTP/1.1\r\nContent-Length: 2",
		"DELETE http://bücher.test//a HTTP/1.1\r\nUser-Agent: a\r\nUser-Agent: b\r\nContent-Length: 2",
		"OPTIONS http://api.test/* HTTP/1.1\r\nUser-Agent: \u00a0a\r\nX: a\r\n b\r\nContent-Length: 2",
		"POST http://api.test/ HTTP/1.1\r\nTransfer-Encoding: chunked",
	} {
		f.Add(head, "{}")
	}
	f.Fuzz(func(t *testing.T, head, body string) { bothWrite(t, head, body) })
}

// bothWrite requires the same bytes, if the quick way takes the request.
func bothWrite(t testing.TB, head, body string) (taken bool) {
	request, err := http.ReadRequest(bufio.NewReader(strings.NewReader(head + "\r\n\r\n")))
	if err != nil || validate(request) != nil {
		return false
	}
	SetWhole(request, []byte(body))
	request = outgoing(t.Context(), request, target{client: &client{}})
	var quick, standard strings.Builder
	w := bufio.NewWriter(&quick)
	taken = writeWhole(w, request)
	require.NoError(t, w.Flush())
	if taken {
		require.NoError(t, request.Write(&standard))
	}
	require.Equal(t, standard.String(), quick.String())
	return taken
}

type writes []string

func (w *writes) Write(p []byte) (int, error) {
	*w = append(*w, string(p))
	return len(p), nil
}

func TestAWholeRequestGoesToAProxyInOneWrite(t *testing.T) {
	request, err := http.NewRequest(http.MethodPost, "http://api.test/", strings.NewReader("{}"))
	require.NoError(t, err)
	SetWhole(request, []byte("{}"))
	var sent writes
	buffered := bufio.NewWriter(&sent)
	require.NoError(t, inOnePiece(request).WriteProxy(buffered))
	require.NoError(t, buffered.Flush())
	require.Len(t, sent, 1)
	require.True(t, strings.HasSuffix(sent[0], "\r\n\r\n{}"), sent[0])
}
