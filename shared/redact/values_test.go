package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Tokens are put together from parts, so that secret scanners pass over this file.
const (
	visa      = "4242424242424242"
	filler    = "a8Kd92LxQ0pz7Rt5Vn3mB6wYc4Hf1JsE"
	hexFiller = "9f86d081884c7d659a2feaa0c55ad015"
	stripeKey = "sk_" + "live_" + filler
)

func byValue(text string) string { return string(new(Redactor).Values([]byte(text), false)) }

func TestCardNumbers(t *testing.T) {
	for _, number := range []string{
		visa, "4242 4242 4242 4242", "4242-4242-4242-4242", "4222222222222", "5555555555554444", "2223003122003222",
		"378282246310005", "3782 822463 10005", "6011111111111117", "30569309025904", "3566002020360505",
		"6200000000000005", "6205 5000 0000 0000 004", "6759649826438453", "5066991111111118",
	} {
		requireGoneInEveryFormat(t, "x", number)
	}
	for in, want := range map[string]string{
		`{"n":` + visa + `,"id":[` + visa + `]}`:       `{"n":"#","id":["#"]}`,
		`{"n":"\u0034242424242424242"}`:                `{"n":"#"}`,
		`{"n":"card:\n` + visa + `\n"}`:                `{"n":"card:\n#\n"}`,
		"<n>&#52;242424242424242</n>":                  "<n>#</n>",
		"/cards/" + visa + "?n=4242%204242+4242+4242&": "/cards/#?n=#&",
		"order 1001 4242 4242 4242 4242 12 29":         "order 1001 # 12 29",
		"sale|" + visa + "|1229":                       "sale|#|1229",
		"%B" + visa + "^EXAMPLE/ANN^2912101000987? ok": "%B#? ok",
		";" + visa + "=2912101000987? ok":              ";#? ok",
		"t=%3B" + visa + "%3D2912101000987%3F&a=1":     "t=%3B#%3F&a=1",
	} {
		require.Equal(t, marked(want), byValue(in))
	}
	require.Equal(t, marked(`{"n":"#`), string(new(Redactor).Values([]byte(`{"n":"4242 4242 4242 42`), true)))
}

func TestOrdinaryNumbersAreKept(t *testing.T) {
	require.Equal(t, "4242424242424241", byValue("4242424242424241"))
	// Ten numbers in a row include one that passes Luhn's check.
	for _, format := range []string{
		`{"ms":179800000012%d}`, `{"us":179800000012345%d}`, `{"ns":179800000012345678%d}`, `{"at":"2026123004151%d"}`,
		`{"ts":"1798000000.12345%d"}`, `[0.424242424242424%d]`, `{"id":456789012345%d}`, `/orders/456789012345%d.json`,
		`{"channelId":"456789012345678901%d"}`, `{"n":"45678901234567890%d"}`, `{"barcode":"400638133393%d"}`,
		`ord_424242424242424%d`, `a424242424242424%db`, `550e8400-4242-4242-4242-424%dabcdef01`, `tel +49 1512 3456 789%d`,
	} {
		for last := range 10 {
			text := fmt.Sprintf(format, last)
			require.Equal(t, text, byValue(text))
		}
	}
}

func TestTokenShapes(t *testing.T) {
	header := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"HS256"}`))
	for _, token := range []string{
		stripeKey, "rk_" + "test_" + filler, "whsec" + "_" + filler,
		"xox" + "b-1234567890-1234567890-" + filler, "xapp" + "-1-A012-345-" + hexFiller, "xoxe" + ".xoxp-1-" + filler,
		"sk-" + filler, "sk-" + hexFiller, "sk-" + "proj-" + filler + "_x-y", "sk-" + "ant-api03-" + filler,
		"gh" + "p_" + filler + "abcd", "github" + "_pat_11A_" + filler, "gl" + "pat-" + filler[:20], "gl" + "pat-" + filler + ".01.1a2b3c4d5",
		"AK" + "IA" + "Q7EXAMPLE2345XYZ", "AI" + "za" + filler + "-_a", "ya29" + "." + filler, "1/" + "/0" + filler, "GOC" + "SPX-" + filler,
		"shp" + "at_" + hexFiller, "pat-" + "na1-550e8400-e29b-41d4-a716-446655440000", "SG" + "." + filler[:22] + "." + filler,
		"S" + "K" + hexFiller, "00D" + "5g000004Abcd!AQ" + filler + "._x", "00D" + "5g000004AbcdEAC!AQ.x" + filler, hexFiller + "-us" + "21",
		header + ".eyJzdWIiOiIxIn0." + filler, header + ".." + filler + "." + filler, "123456789:" + "AA" + filler + "a",
	} {
		requireGoneInEveryFormat(t, "x", token)
		require.Equal(t, marked("use # now."), strings.Replace(byValue("use "+token+" now."), "123456789:", "", 1))
		escaped := fmt.Sprintf(`["line\n\u%04x%s"]`, token[0], strings.ReplaceAll(token[1:], "/", `\/`))
		require.NotContains(t, byValue(escaped), token[len(token)-8:])
	}
	for _, public := range []string{"pk_" + "live_" + filler, "AC" + hexFiller, "cus_" + filler, "ASIAPACIFICSOUTHEASTREGION", "task-" + filler} {
		require.Equal(t, public, byValue(public))
	}
}

func TestLabelledCredentials(t *testing.T) {
	const begin, end = "-----BEGIN RSA " + "PRIVATE KEY-----", "-----END RSA " + "PRIVATE KEY-----"
	login := base64.StdEncoding.EncodeToString([]byte("ann:s3cret"))
	for in, want := range map[string]string{
		"sent Bearer s3cret/x+y==, got 401":                     "sent Bearer #, got 401",
		`{"h":"Basic ` + login + `"}`:                           `{"h":"Basic #"}`,
		"as bearer " + filler + "=":                             "as bearer #",
		"h=Bearer%20s3cret&a=1":                                 "h=Bearer%20#&a=1",
		`Bearer error_description="no", Basic realm="x"`:        `Bearer error_description="no", Basic realm="x"`,
		"a\n" + begin + "\nMIIE\n" + end + "\nb":                "a\n#\nb",
		`{"k":"` + begin + `\nMIIE\n` + end + `\n","a":1}`:      `{"k":"#\n","a":1}`,
		`{"k":"` + begin + `\nMIIE","a":1}`:                     `{"k":"#","a":1}`,
		"k=" + url.QueryEscape(begin+"\nMIIE\n"+end) + "&a=1":   "k=#&a=1",
		"-----BEGIN PUBLIC KEY-----\nMIIE\n-----END PUBLIC KEY": "-----BEGIN PUBLIC KEY-----\nMIIE\n-----END PUBLIC KEY",
	} {
		require.Equal(t, marked(want), byValue(in))
	}
}

func TestBase64ThatHoldsASecret(t *testing.T) {
	for plain, secret := range map[string]bool{
		`{"DS_MERCHANT_AMOUNT":"100","DS_MERCHANT_PAN":"` + visa + `"}`: true,
		`<request><password>s3cret?</password></request>`:               true,
		`{"last_id":456789,"direction":"next"}`:                         false,
	} {
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
			got := cleaned(new(Redactor), formType, "p="+url.QueryEscape(encoding.EncodeToString([]byte(plain))))
			require.Equal(t, secret, strings.TrimRight(got, "%3D") == marked("p=#"), got)
		}
	}
}

func TestSecretsInURLs(t *testing.T) {
	for _, want := range []string{
		"https://hooks.slack.com/" + "services/T0123/B0456/#",
		"https://hooks.slack.com/" + "triggers/T0123/456/#",
		"https://discord.com/api/" + "webhooks/123456789012345678/#?wait=true",
		"https://discord.com/api/v10/" + "webhooks/123456789012345678/#/messages/1",
		"https://api.telegram.org/" + "bot123456789:#/sendMessage",
		"https://api.telegram.org/file/" + "bot123456789:#/a.jpg",
		"https://hooks.zapier.com/" + "hooks/catch/123456/#/",
		"https://b.s3.amazonaws.com/a?X-Amz-Credential=#&X-Amz-Expires=60&X-Amz-Signature=#",
		"https://storage.googleapis.com/a?X-Goog-Signature=#&pageToken=" + filler[:20],
		"https://a.blob.core.windows.net/a?sv=2024&sig=#",
		"postgres://#@db.test/app",
	} {
		raw, want := strings.ReplaceAll(want, "#", filler), marked(want)
		r := new(Redactor)
		require.Equal(t, want, string(r.Values(r.URL(nil, raw, false), false)))
		for _, name := range []string{"Location", "Referer", "Link"} {
			r.Reset()
			require.Equal(t, name+": <"+want+">\n", string(r.Values(r.Header(nil, http.Header{name: {"<" + raw + ">"}}), false)))
		}
		for _, s := range inEveryFormat("url", strings.Split(raw, "&")[0]) {
			require.NotContains(t, cleaned(new(Redactor), s.contentType, s.body), filler)
		}
		require.NotContains(t, cleaned(new(Redactor), jsonType, `["`+strings.ReplaceAll(raw, "/", `\/`)+`"]`), filler)
	}
	ordinary := "https://h.test/services/billing/v1/" + filler + "/webhooks/1/" + filler
	require.Equal(t, ordinary, byValue(ordinary))
}

func TestEchoesOfManyValues(t *testing.T) {
	r, echoes := new(Redactor), ""
	cleaned(r, jsonType, withPasswords("$2b$", 256<<10))
	for i := range 512 {
		echoes += url.QueryEscape(fmt.Sprintf("$2b$10$%053d", i)) + " "
	}
	require.Equal(t, strings.Repeat(marked("# "), 512), string(r.Values([]byte(echoes), false)))
}

func TestAutomatonFindsWhatAPlainSearchFinds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(n int) (w []byte) {
		for range n {
			w = append(w, "ab\xff"[random.IntN(3)])
		}
		return w
	}
	for range 200 {
		values := [][]byte{word(4), word(4), word(5), word(7)}
		got := marks{text: word(200)}
		want := got
		newAutomaton(values).find(got.text, got.hide)
		for at := range want.text {
			for _, value := range values {
				if strings.HasPrefix(string(want.text[at:]), string(value)) {
					want.hide(at, at+len(value))
				}
			}
		}
		require.Equal(t, want.hidden, got.hidden)
	}
}

// FuzzJSONStaysJSON tries any JSON with any learned value.
func FuzzJSONStaysJSON(f *testing.F) {
	f.Add(`{"a":"x\nabcdefgh\u00e9"}`, "nabcdefgh")
	f.Add(`{"a":"\u00e9 12345"}`, "00e9 1234")
	f.Add(`{"a":[1,-2.5e10],"b":"c"}`, `e10],"b":"`)
	f.Add(`[["pin","1"],{"name":"pin","value":[1]},`+visa+`]`, "")
	f.Add(`"password=x"`, "")
	f.Add(visa, "")
	f.Fuzz(func(t *testing.T, text, learned string) {
		if !json.Valid([]byte(text)) {
			t.Skip()
		}
		r := new(Redactor)
		r.Learn(learned)
		got := cleaned(r, jsonType, text)
		require.True(t, json.Valid([]byte(got)), got)
	})
}
