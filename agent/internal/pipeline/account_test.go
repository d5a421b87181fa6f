package pipeline

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/identity"
	"github.com/outrigger-io/outrigger/shared/policy"
)

type selected struct{ url, header, body string }

func (s selected) account(api *policy.API) *attempt {
	a := &attempt{config: &config{keyer: identity.Keyer{Key: []byte("key")}}}
	a.request = httptest.NewRequest(http.MethodPost, cmp.Or(s.url, "https://api.test/"), nil)
	for line := range strings.Lines(s.header) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		a.request.Header.Add(name, value)
	}
	a.setAccount(api, []byte(s.body))
	return a
}

func TestAPartitionIsNamedByItsValueUnlessThatIsASecret(t *testing.T) {
	const hashed = `^h:[0-9a-f]{16}$`
	for _, c := range []struct {
		by   policy.Selector
		call selected
		want string
	}{
		{"host", selected{url: "https://Shop-1.test:443/a"}, `^shop-1\.test$`},
		{"path:2", selected{url: "https://api.test/shops//caf%C3%A9/orders"}, `^café$`},
		{"path:9", selected{}, `^$`},
		{"query:shop", selected{url: "https://api.test/?a=1&shop=x+y"}, `^x y$`},
		{"header:Stripe-Account", selected{header: "Stripe-Account: acct_1Nv0FGQ9RKHgCVdK"}, `^acct_1Nv0FGQ9RKHgCVdK$`},
		{"json:shop.id", selected{body: `{"shop":{"id":9007199254740993}}`}, `^9007199254740993$`},
		{"json:id", selected{body: `{"id":12`}, `^$`},
		{"url", selected{url: "https://api.test/a?b=2&a=1"}, `^https://api\.test/a\?a=1&b=2$`},
		{"credential", selected{}, `^$`},
		{"credential", selected{header: "Authorization: Bearer abc"}, hashed},
		{"credential", selected{url: "https://api.test/?api_key=abc"}, hashed},
		{"header:X-Api-Key", selected{header: "X-Api-Key: abcdefgh"}, hashed},
		{"header:X-Nickname", selected{header: "X-Nickname: abcdefgh"}, hashed},
		{"query:token", selected{url: "https://api.test/?token=abcdefgh"}, hashed},
		{"url", selected{url: "https://api.test/?token=abcdefgh"}, hashed},
		{"json:password.of", selected{body: `{"password":{"of":"abcdefgh"}}`}, hashed},
		{"json:ref", selected{body: `{"ref":"4242424242424242"}`}, hashed},
		{"json:ref", selected{body: `{"ref":"a\nb"}`}, hashed},
		{"json:ref", selected{body: `{"ref":"` + strings.Repeat("a ", 70) + `z"}`}, hashed},
	} {
		api := &policy.API{PartitionBy: []policy.Selector{c.by}, Record: policy.Record{Redact: []string{"X-Nickname"}}}
		require.Regexp(t, c.want, string(c.call.account(api).Partition), "%s of %v", c.by, c.call)
	}
}

func TestACredentialOutlastsWhatChangesWithEachCall(t *testing.T) {
	api := &policy.API{PartitionBy: []policy.Selector{"credential"}}
	signed := func(key, day string) selected {
		return selected{header: "Authorization: AWS4-HMAC-SHA256 Credential=" + key + "/" + day + "/eu/sqs/aws4_request, Signature=" + day +
			"\nX-Amz-Security-Token: " + day + "\nX-Amz-Target: " + day + "\nIdempotency-Key: " + day + "\nCookie: a=" + day}
	}
	require.Equal(t, signed("AKIA1", "20260101").account(api).Partition, signed("AKIA1", "20260102").account(api).Partition)
	require.NotEqual(t, signed("AKIA1", "20260101").account(api).Partition, signed("AKIA2", "20260101").account(api).Partition)
}

func TestAnOrderKeyNeedsEveryPartAndStaysInItsPartition(t *testing.T) {
	api := &policy.API{PartitionBy: []policy.Selector{"host"}, Retry: policy.Retry{OrderBy: []policy.Selector{"path:1", "json:id"}}}
	key := selected{url: "https://a.test/orders", body: `{"id":1}`}.account(api).OrderKey
	require.NotZero(t, key)
	require.Equal(t, key, selected{url: "https://a.test/orders/x", body: `{"n":2,"id":"1"}`}.account(api).OrderKey)
	require.NotEqual(t, key, selected{url: "https://b.test/orders", body: `{"id":1}`}.account(api).OrderKey)
	require.Zero(t, selected{url: "https://a.test/orders", body: `{}`}.account(api).OrderKey)
}
