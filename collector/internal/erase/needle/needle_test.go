package needle

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestIn(t *testing.T) {
	for value, texts := range map[string]struct{ found, joined, spared []string }{
		"Ada+x@example.com": {
			found: []string{
				`ada+x@example.com`, `{"to":"ADA+X@EXAMPLE.COM"}`, `to=ada%2bx%40example.com&n=1`, `next=%2F%3Fto%3Dada%252Bx%2540example.com`,
				`"ada\u002Bx\u0040example.com"`, `"{\"a\":\"ada\\u002bx@example.com\"}"`, `<to>ada&#43;x&#x40;example.com</to>`, `ada&plus;x&commat;example.com`,
				`"Hi\nada+x@example.com."`, `Body=write+to+ada%2Bx%40example.com+now`, `&lt;ada+x@example.com&gt;`, "请联系ada+x@example.com。", "\xff\x11ada+x@example.com\x00",
				`/users/ada+x@example.com.json?v=1`, `to='ada+x@example.com'`, `mary.ada+x@example.com ada+x@example.com`,
			},
			joined: []string{
				`mary.ada+x@example.com`, `ada+x@example.com.au`, `ada%2Bx%40example.com%2Eau`, `o'ada+x@example.com`, `sales+ada+x@example.com`,
				`sales%2Bada%2Bx%40example.com`, `invoice_ada+x@example.com.pdf`, `ada+x@example.com.xml.org`, `ada+x@example.com.zip`,
			},
			spared: []string{`nada+x@example.com`, `ada+x@example.community`, ``, `%`, `\`, `\u12`, `&#;`},
		},
		"user-10": {
			found:  []string{`/users/user-10`, `/user-10/orders`, `user-103,user-10`, `%22user-10%22`, `user%2D10`, `/user-10.json`, `CORP\user-10`, `Ask user-10.`, `a%20-user-10`},
			joined: []string{`user-10-b`, `super_user-10`, `user-10.5`, `user-10%2Db`, `avatar_user-10.png`},
			spared: []string{`user-103`, `user-10a`, `superuser-10`, `user-10%33`, `user-10\u0033`, `USER-10`},
		},
		"Zoë O'Neil & 😀": {
			found:  []string{`Zo%C3%AB+O%27Neil+%26+%F0%9F%98%80`, `Zo\u00eb O\u0027Neil \u0026 \ud83d\ude00`, `Zo&#235; O&apos;Neil &amp; 😀`},
			spared: []string{`Zoe O'Neil & 😀`},
		},
		"ada%40example.com":                    {found: []string{`ADA@example.com`}},
		"nancy":                                {found: []string{`CORP\nancy`}, joined: []string{`nancy.smith`}, spared: []string{`tenancy`}},
		"+15551234567":                         {found: []string{`To=%2B15551234567`, `tel+15551234567`}, spared: []string{`+155512345678`}},
		"0B9E4C1A-7F00-4D6B-9A51-3C2F1E8D7A60": {found: []string{`/0b9e4c1a-7f00-4d6b-9a51-3c2f1e8d7a60`, `avatar_0b9e4c1a-7f00-4d6b-9a51-3c2f1e8d7a60-small.gif`}},
	} {
		n, err := New(value)
		require.NoError(t, err, value)
		for want, texts := range map[Match][]string{Whole: texts.found, Joined: texts.joined, Absent: texts.spared} {
			for _, text := range texts {
				assert.Equal(t, want, n.Find([]byte(text)), "%s in %s", value, text)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for value, want := range map[string]error{
		"": ErrShort, " 42 ": ErrShort, "@.-/:": ErrShort, "a@b.c": ErrShort, "https": ErrEveryday, "Content-Type": ErrEveryday, "application/json": ErrEveryday,
		"REDACTED": ErrEveryday, "line\nbreak": ErrNotText, "byte\xff": ErrNotText, strings.Repeat("x", maxBytes+1): ErrLong,
	} {
		_, err := New(value)
		assert.ErrorIs(t, err, want, value)
	}
}
