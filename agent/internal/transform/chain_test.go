package transform

import (
	"compress/gzip"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

func TestStepsRunInOrder(t *testing.T) {
	t.Setenv("NAMED", "yes")
	t.Setenv("UNNAMED", "no")
	h := newHost(t)
	api := configure(t, h, `{test, config: {append: "1"}}, {test, phase: response, config: {append: "3"}}, {test, env: [NAMED], config: {append: "2"}}`).API("a")

	req, e := request(t, "/env", "0"), &echo{}
	req.ContentLength, req.TransferEncoding = -1, []string{"chunked"}
	req.Header.Set("Content-Digest", "sha-256=:old:")
	resp, secrets, err := h.RoundTrip(api, Attempt{}, req, e)
	require.NoError(t, err)
	require.Equal(t, "012", e.body)
	require.EqualValues(t, 3, e.got.ContentLength)
	require.Empty(t, e.got.TransferEncoding)
	require.Empty(t, e.got.Header.Get("Content-Digest"))
	require.Equal(t, "yes|", e.got.Header.Get("Env"))
	require.Contains(t, secrets, "token")
	require.Len(t, req.Header, 1, "the caller's request is left alone")
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	require.Equal(t, "0123", string(body))
	require.Equal(t, "4", resp.Header.Get("Content-Length"))

	e, err = send(h, api, request(t, "/move", ""))
	require.NoError(t, err)
	require.Equal(t, "http://a.test//other.test/moved?attempt=2", e.got.URL.String())

	e, err = send(h, api, request(t, "/a%2Fb/{x}|y?mark", ""))
	require.NoError(t, err)
	require.Equal(t, "/a%2Fb/{x}|y", e.got.URL.RawPath)
	require.Equal(t, "mark++", e.got.URL.RawQuery)
}

func TestFailedStepSendsNothingUnlessOptional(t *testing.T) {
	h := newHost(t)
	p := configure(t, h, `{test, max_body: 8, config: {append: x}}`, `{test, max_body: 8, optional: true, config: {append: x}}`)
	for _, c := range []struct {
		path, body, want string
		permanent        bool
	}{
		{"/fail", "raw", "transform test: no luck", false},
		{"/host", "raw", "may not change the host", false},
		{"/newline", "raw", "HTTP does not allow", false},
		{"/", "far too long a body", "max_body of 8 bytes", true},
		{"/refuse", "raw", "refused: not today", true},
	} {
		for _, length := range []int64{-1, int64(len(c.body))} {
			call := func() *http.Request {
				req := request(t, c.path, c.body)
				req.ContentLength = length
				return req
			}
			e, err := send(h, p.API("a"), call())
			var failed *Error
			require.ErrorAs(t, err, &failed)
			require.ErrorContains(t, err, c.want)
			require.Equal(t, c.permanent, failed.Permanent)
			require.Nil(t, e.got)

			e, err = send(h, p.API("b"), call())
			if c.path == "/refuse" {
				require.Error(t, err)
				continue
			}
			require.NoError(t, err)
			require.Equal(t, c.body, e.body)
			require.Empty(t, e.got.Header, "no part of a failed step is kept")
		}
	}
}

func TestCompressedBodies(t *testing.T) {
	h := newHost(t)
	p := configure(t, h, `{test, max_body: 1KiB, config: {append: "!"}}`, `{test}`, `{test, config: {form: 1, append: "!"}}`, `{test, max_body: 1, config: {form: 2}}`)
	for _, encoding := range []string{"gzip", "deflate", "br", "zstd"} {
		try := func(api, wire string) (*echo, error) {
			req := request(t, "/", wire)
			req.Header.Set("Content-Encoding", encoding)
			return send(h, p.API(api), req)
		}
		wire, err := encode([]byte("hello"), encoding)
		require.NoError(t, err)

		e, err := try("a", string(wire))
		require.NoError(t, err)
		plain, err := decode([]byte(e.body), encoding, 100)
		require.NoError(t, err)
		require.Equal(t, "hello!", string(plain))
		require.Equal(t, strconv.Itoa(len(e.body)), e.got.Header.Get("Content-Length"))
		if encoding == "gzip" {
			_, err := gzip.NewReader(strings.NewReader(e.body))
			require.NoError(t, err)
		}

		for api, want := range map[string]string{"b": string(wire), "c": string(wire) + "!", "d": string(wire)} {
			e, err = try(api, string(wire))
			require.NoError(t, err)
			require.Equal(t, want, e.body)
		}

		swelling, err := encode(make([]byte, 100_000), encoding)
		require.NoError(t, err)
		_, err = try("a", string(swelling))
		require.ErrorContains(t, err, "max_body")
		_, err = try("a", string(wire[:len(wire)-3]))
		require.ErrorContains(t, err, "not valid "+encoding)
	}
}

type reply http.Response

func (r *reply) RoundTrip(*http.Request) (*http.Response, error) { return (*http.Response)(r), nil }

func TestResponseSteps(t *testing.T) {
	h := newHost(t)
	api := configure(t, h, `{test, phase: response, config: {append: "!"}}`).API("a")

	_, err := send(h, api, request(t, "/fail", "x"))
	var failed *ResponseError
	require.ErrorAs(t, err, &failed)
	require.Equal(t, http.StatusOK, failed.Status)

	cut := io.NopCloser(io.MultiReader(strings.NewReader("untransformed"), iotest.ErrReader(io.ErrUnexpectedEOF)))
	resp, _, err := h.RoundTrip(api, Attempt{}, request(t, "/", ""), &reply{StatusCode: 200, Header: http.Header{}, Body: cut})
	require.NoError(t, err)
	body, err := io.ReadAll(resp.Body)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	require.Empty(t, body)

	head := request(t, "/", "")
	head.Method = http.MethodHead
	resp, _, err = h.RoundTrip(api, Attempt{}, head, &reply{StatusCode: 200, Header: http.Header{"Content-Length": {"9"}}, Body: http.NoBody})
	require.NoError(t, err)
	require.Equal(t, http.NoBody, resp.Body)
	require.Equal(t, "9", resp.Header.Get("Content-Length"))
}
