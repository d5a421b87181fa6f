package redact

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"encoding/base64"
	"encoding/json"
	"errors"
	"html"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
)

const (
	jsonType = "application/json"
	formType = "application/x-www-form-urlencoded"
	xmlType  = "text/xml; charset=utf-8"
)

// In every case the secret is s3cret, and # stands for the marker.
var bodies = []struct{ contentType, in, want string }{
	{jsonType, `{"user":"ann","password":"s3cret"}`, `{"user":"ann","password":"#"}`},
	{jsonType, `[{"a": {"API_Key" : "s3cret\"x\\"}}, 1]`, `[{"a": {"API_Key" : "#"}}, 1]`},
	{jsonType, `{"credentials":{"a":["s3cret}"],"b":2},"c":3}`, `{"credentials":"#","c":3}`},
	{jsonType, `{"cvv":123,"pin":4}`, `{"cvv":"#","pin":"#"}`},
	{jsonType, `{"pass\u0077ord":"s3cret"}`, `{"pass\u0077ord":"#"}`},
	{jsonType, "\ufeff{\"token\":\"s3cret\"}\n{\"token\":\"s3cret\"}", "\ufeff{\"token\":\"#\"}\n{\"token\":\"#\"}"},
	{jsonType, `{"max_tokens":5,"key":"k","note":"my password is safe","at":"12:30"}`, `{"max_tokens":5,"key":"k","note":"my password is safe","at":"12:30"}`},
	{jsonType, `{"inner":"{\"secret\":\"s3cret\"}"}`, `{"inner":"{\"secret\":\"#\"}"}`},
	{jsonType, `{"url":"jdbc:sqlserver://db:1433;user=sa;password=s3@cret"}`, `{"url":"jdbc:sqlserver://db:1433;user=sa;password=#"}`},
	{jsonType, `{"to":"/login?next=https://app.test&token=s3cret&a=1"}`, `{"to":"/login?next=https://app.test\u0026token=#\u0026a=1"}`},
	{jsonType, `{"to":"amqp://u:s3cretToken==@auth:5672"}`, `{"to":"amqp://#@auth:5672"}`},
	{jsonType, `{"next":"https:\/\/h\/p?sig=s3cret"}`, `{"next":"https://h/p?sig=#"}`},
	{jsonType, `{password: 's3cret', a: 1}`, `{password: '#', a: 1}`},
	{jsonType, `{"dateOfBirth":"s3cret"}`, `{"dateOfBirth":"#"}`},
	{"application/vnd.api+json", `{"accessToken":"s3cret"}`, `{"accessToken":"#"}`},
	{"", `{"password":"s3cret"}`, `{"password":"#"}`},
	{formType, `{"password":"s3cret"}`, `{"password":"#"}`},
	{formType, `a=1&client_secret=s3cret&b=%41`, `a=1&client_secret=#&b=%41`},
	{formType, `card%5Bnumber%5D=s3cret&card[cvc]=s3cret&token[0]=s3cret`, `card%5Bnumber%5D=#&card[cvc]=#&token[0]=#`},
	{formType, `d={"pin":"a&s3cret"}&b=1`, `d=%7B%22pin%22%3A%22%5BREDACTED%5D%22%7D&b=1`},
	{formType, `d=<pin>a&amp;s3cret</pin>&b=<1`, `d=%3Cpin%3E%5BREDACTED%5D%3C%2Fpin%3E&b=<1`},
	{formType, `payload=%7B%22token%22%3A%22s3cret%22%7D`, `payload=%7B%22token%22%3A%22%5BREDACTED%5D%22%7D`},
	{xmlType, `<a><w:Password Type="t">s3cret</w:Password><b>1</b></a>`, `<a><w:Password Type="t">#</w:Password><b>1</b></a>`},
	{xmlType, `<a apiKey='s3cret>' b="1"/><token/><c>2</c>`, `<a apiKey='#' b="1"/><token/><c>2</c>`},
	{xmlType, `<secret><![CDATA[</secret>s3cret]]></secret><b/>`, `<secret>#</secret><b/>`},
	{xmlType, `<secret><secret>1</secret>s3cret</secret>`, `<secret>#</secret>`},
	{xmlType, `<a>&lt;pin&gt;s3cret&lt;/pin&gt;</a>`, `<a>&lt;pin&gt;#&lt;/pin&gt;</a>`},
	{xmlType, `<a><![CDATA[<pin>s3cret</pin>]]></a>`, `<a><![CDATA[<pin>#</pin>]]></a>`},
	{"text/event-stream", "event: a\ndata: {\"token\":\"s3cret\",\"b\":1}\n\n", "event: a\ndata: {\"token\":\"#\",\"b\":1}\n\n"},
	{"text/plain", "access_token=s3cret&scope=a\nPassword: s3cret too\nok", "access_token=#&scope=a\nPassword: #\nok"},
	{"text/plain", "password: must be 8 letters\nYour password: s3cret too\nAPI key: s3cret", "password: must be 8 letters\nYour password: #\nAPI key: #"},
	{"text/plain", `{"cvv"=>"s3cret"}`, `{"cvv"=>"#"}`},
	{"text/plain", "USER[3]=ann&CVV2[6]=s3cret", "USER[3]=ann&CVV2[6]=#"},
	{"text/plain; charset=iso-8859-1", "caf\xe9 password=s3cret", "caf\xe9 password=#"},
	{
		"multipart/form-data; boundary=b",
		"--b\r\nContent-Disposition: form-data; name=\"password\"\r\n\r\ns3cret\r\n" +
			"--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"id.pem\"\r\n\r\ns3cret\r\n" +
			"--b\r\nContent-Disposition: form-data; name=\"meta\"\r\n\r\n{\"token\":\"s3cret\"}\r\n--b--\r\n",
		"--b\nContent-Disposition: form-data; name=\"password\"\n\n#\n" +
			"--b\nContent-Disposition: form-data; name=\"f\"; filename=\"id.pem\"\n\n[6 bytes]\n" +
			"--b\nContent-Disposition: form-data; name=\"meta\"\n\n{\"token\":\"#\"}\n",
	},
	{"application/x-protobuf", "\x0a\x06s3cret", ""},
	{"application/octet-stream", "s3cret", ""},
	{jsonType, "{\x00\"\x00p\x00s3cret", ""},
}

func marked(s string) string { return strings.ReplaceAll(s, "#", "[REDACTED]") }

func redactor() *Redactor {
	r := new(Redactor)
	r.Reset([]string{"date_of_birth"})
	return r
}

func typed(contentType string) http.Header { return http.Header{"Content-Type": {contentType}} }

func TestBodies(t *testing.T) {
	for _, c := range bodies {
		got, cut := redactor().Body([]byte("kept "), []byte(c.in), typed(c.contentType), 1<<16)
		require.Equal(t, "kept "+marked(c.want), string(got), c.in)
		require.False(t, cut)
	}
}

func TestBodiesCutAnywhere(t *testing.T) {
	for _, c := range bodies {
		for limit := range len(c.in) {
			got, cut := redactor().Body(nil, []byte(c.in), typed(c.contentType), limit)
			require.NotContains(t, string(got), "s3", c.in[:limit])
			require.True(t, cut)
		}
	}
}

func TestCompressedBodies(t *testing.T) {
	writers := map[string]func(io.Writer) io.WriteCloser{
		"gzip":    func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
		"deflate": func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
		"Deflate": func(w io.Writer) io.WriteCloser { raw, _ := flate.NewWriter(w, 5); return raw },
		"br":      func(w io.Writer) io.WriteCloser { return brotli.NewWriter(w) },
		"zstd":    func(w io.Writer) io.WriteCloser { z, _ := zstd.NewWriter(w); return z },
	}
	for encoding, newWriter := range writers {
		var packed bytes.Buffer
		w := newWriter(&packed)
		_, err := io.WriteString(w, `{"token":"s3cret","pad":"`+strings.Repeat("x", 1<<16)+`"}`)
		require.NoError(t, errors.Join(err, w.Close()))
		header := http.Header{"Content-Type": {jsonType}, "Content-Encoding": {encoding}}

		got, cut := redactor().Body(nil, packed.Bytes(), header, 28)
		require.Equal(t, marked(`{"token":"#","pad":"xxx`), string(got), encoding)
		require.True(t, cut)

		got, _ = redactor().Body(nil, packed.Bytes()[:packed.Len()/2], header, 1<<21)
		require.NotContains(t, string(got), "s3cret", encoding)
	}
	got, _ := redactor().Body(nil, []byte("s3cret"), http.Header{"Content-Type": {jsonType}, "Content-Encoding": {"compress"}}, 100)
	require.Empty(t, got, "an unknown encoding cannot be scanned")
}

func TestHeaders(t *testing.T) {
	got := redactor().Header(nil, http.Header{
		"Authorization": {"Bearer s3cret"}, "X-Api-Key": {"a", "b"}, "Set-Cookie": {"id=s3cret"}, "Date-Of-Birth": {"s3cret"},
		"Idempotency-Key": {"k1"}, "Location": {"https://u:s3cret@h/cb?code=s3cret&state=1"}, "Www-Authenticate": {`Bearer realm="x"`},
	})
	require.Equal(t, marked("Authorization: #\nDate-Of-Birth: #\nIdempotency-Key: k1\nLocation: https://#@h/cb?code=#&state=1\n"+
		"Set-Cookie: #\nWww-Authenticate: Bearer realm=\"x\"\nX-Api-Key: #\nX-Api-Key: #\n"), string(got))
}

func TestURLs(t *testing.T) {
	for in, want := range map[string]string{
		"https://u:s3@cret@h:1/a%2Fb/{x}?q=a+b&&flag":    "https://#@h:1/a%2Fb/{x}?q=a+b&&flag",
		"http://h/p?key=s3cret&X-Amz-Signature=s3&a=%zz": "http://h/p?key=#&X-Amz-Signature=#&a=%zz",
		"http://h/p?api%5Fkey=s3cret&to=a@b":             "http://h/p?api%5Fkey=#&to=a@b",
		"http://h/p?a=1;token=s3cret":                    "http://h/p?a=1%3Btoken%3D%5BREDACTED%5D",
		"http://h/p;jsessionid=s3cret":                   "http://h/p;jsessionid=#",
		"h:443":                                          "h:443",
	} {
		require.Equal(t, marked(want), string(redactor().URL(nil, in, false)))
	}
	r := redactor()
	require.Equal(t, marked("https://h/#?a=1"), string(r.URL(nil, "https://h/hooks/T0s3cret00?a=1", true)))
	require.Equal(t, marked("no hook #"), string(r.Values([]byte("no hook T0s3cret00"), false)))
}

func TestEchoes(t *testing.T) {
	const secret = `s3cret/+ "é"<😀>&=`
	quoted, err := json.Marshal(secret)
	require.NoError(t, err)
	r := redactor()
	r.Header(nil, http.Header{
		"X-Token":             {secret},
		"Authorization":       {"Bearer /abcdef"},
		"Proxy-Authorization": {"Basic " + base64.StdEncoding.EncodeToString([]byte("ann:hunter2"))},
		"Cookie":              {"lang=en; id=0123456789"},
	})
	for _, echo := range []string{
		secret, url.QueryEscape(secret), url.PathEscape(secret), html.EscapeString(secret), string(quoted[1 : len(quoted)-1]),
		`s3cret\/+ \"\u00e9\"<\ud83d\ude00>&\u003d`, "/abcdef", "%2fabcdef", "hunter2", "0123456789",
	} {
		require.Equal(t, marked("ann sent # in en"), string(r.Values([]byte("ann sent "+echo+" in en"), false)))
	}
	require.Equal(t, marked("bad #"), string(r.Values([]byte("bad s3cr"), true)))
	require.Equal(t, marked("bad #%2"), string(r.Values([]byte("bad s3cret%2"), true)))
	require.Equal(t, "bad s3cr", string(r.Values([]byte("bad s3cr"), false)))

	r.Reset()
	require.Equal(t, "hunter2", string(r.Values([]byte("hunter2"), false)), "one call's secrets are not another's")
}

func TestLogFilter(t *testing.T) {
	var filter LogFilter
	r := redactor()
	r.Header(nil, http.Header{"X-Api-Key": {"s3cret-key"}})
	filter.Remember(r)

	var out bytes.Buffer
	log := slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{ReplaceAttr: filter.ReplaceAttr}))
	log.With("plugin", "saw s3cret-key").Warn("got Bearer s3cret0123456789", "count", 3, "password", "s3cret",
		"error", errors.New(`Get "http://u:s3cret@h/?token=s3cret": EOF`))
	require.NotContains(t, out.String(), "s3cret")
	require.Contains(t, out.String(), "count=3")
	require.Contains(t, out.String(), "EOF")
}

// FuzzBody checks that no input panics or is changed, and that a learned value never survives.
func FuzzBody(f *testing.F) {
	for _, c := range bodies {
		f.Add(c.contentType, []byte(c.in))
	}
	f.Fuzz(func(t *testing.T, contentType string, data []byte) {
		r, before := redactor(), bytes.Clone(data)
		r.Learn("s3cret")
		body, _ := r.Body(nil, data, typed(contentType), 1<<16)
		for _, text := range [][]byte{body, r.URL(nil, string(data), false), r.Text(nil, data)} {
			require.NotContains(t, string(r.Values(text, true)), "s3cret")
		}
		require.Equal(t, before, data)
	})
}

// FuzzNamedValue checks that whatever stands beside a secret field, its value goes and JSON stays JSON.
func FuzzNamedValue(f *testing.F) {
	f.Add("note", `"}\`)
	f.Add(`a"b`, "<token>x=1&y")
	f.Fuzz(func(t *testing.T, name, value string) {
		if strings.Contains(name+value, "s3cret") || name == "password" {
			t.Skip()
		}
		text, err := json.Marshal(map[string]string{name: value, "password": value + "s3cret"})
		require.NoError(t, err)
		got, _ := redactor().Body(nil, text, typed(jsonType), 1<<20)
		require.NotContains(t, string(got), "s3cret")
		require.True(t, json.Valid(got), "%s", got)

		got, _ = redactor().Body(nil, []byte(url.Values{name: {value}, "password": {value + "s3cret"}}.Encode()), typed(formType), 1<<20)
		require.NotContains(t, string(got), "s3cret")
	})
}
