package policy

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func parsedAPI(t *testing.T, text string) *API {
	t.Helper()
	p, err := Parse("policy.yaml", []byte(text), nil)
	require.NoError(t, err)
	require.Empty(t, p.Warnings())
	p, err = Decode(p.Encode()) // as an agent has it
	require.NoError(t, err)
	return p.APIs[0]
}

func TestEndpointsNameCalls(t *testing.T) {
	api := parsedAPI(t, `
apis:
  - preset: aws
    endpoints:
      - {name: refund, method: post, path: "/v1/refunds*"}
      - {name: dynamo, header: {x-amz-target: "DynamoDB_*"}}
      - {named_by: "header:soapaction"}
`)
	isSecret := func(_ *API, _ Selector, value string) bool { return value == "hush" }
	for _, c := range []struct{ method, target, header, value, want string }{
		{"POST", "/v1/refunds/7?x=1", "", "", "refund"},
		{"POST", "/v1/x/../%72efunds", "", "", "refund"},
		{"GET", "/v1/refunds", "", "", ""},
		{"POST", "", "X-Amz-Target", "DynamoDB_20120810.PutItem", "dynamo"},
		{"POST", "/", "X-Amz-Target", "AmazonSQS.SendMessage", "AmazonSQS.SendMessage"},
		{"GET", "/?Action=ListQueues", "", "", "ListQueues"},
		{"POST", "/", "SOAPAction", `"urn:create"`, "urn:create"},
		{"POST", "/", "X-Amz-Target", "two words", ""},
		{"POST", "/", "X-Amz-Target", "hush", ""},
	} {
		u, err := url.Parse("https://sqs.amazonaws.com" + c.target)
		require.NoError(t, err)
		header := http.Header{}
		header.Set(c.header, c.value)
		require.Equal(t, c.want, api.EndpointOf(c.method, u, header, isSecret), c)
	}
}

func TestAnEndpointInheritsItsRetrySettings(t *testing.T) {
	api := parsedAPI(t, `
apis:
  - endpoints: [{name: refund, path: /r, retry: {max_age: 1h, backoff: {factor: 3}}}, {name: other}]
    preset: stripe
    retry: {mode: fail_and_queue, max_retries: 7}
`)
	want := api.Retry
	want.MaxAge, want.Backoff.Factor = time.Hour, 3
	refund := api.At("refund")
	require.Equal(t, want, refund.Retry)
	require.Same(t, api, refund.Whole())
	require.Same(t, api, refund.At("other"))
	require.Same(t, refund, refund.At("refund"))
	least, most := refund.RetryRange(func(r *Retry) time.Duration { return r.MaxAge })
	require.Equal(t, []time.Duration{time.Hour, 3 * day}, []time.Duration{least, most})
}

func TestExtractIsInheritedByName(t *testing.T) {
	const head = "defaults: {record: {extract: {id: 'header:request-id'}}}\napis:\n  - preset: anthropic\n"
	require.Len(t, parsedAPI(t, head).Record.Extract, 6)
	require.Empty(t, parsedAPI(t, head+"    record: {extract: {}}").Record.Extract)
	got := parsedAPI(t, head+"    record: {extract: {model: [], stop: 'json:$.choices[0].reason'}}").Record.Extract
	require.NotContains(t, got, "model")
	require.Equal(t, []Selector{"json:choices.0.reason"}, got["stop"])
	require.Equal(t, []Selector{"header:Request-Id"}, got["id"])
}

func TestMistakesInEndpointsAndExtract(t *testing.T) {
	for keys, want := range map[string]string{
		`endpoints: [{name: a, retry: {rate: 5}}]`:                                                    "retry.rate: is set for a whole API",
		`endpoints: [{name: a, retry: {via: b}}]`:                                                     "retry.via: is set for a whole API",
		`endpoints: [{name: a, retry: {order_by: url}}]`:                                              "retry.order_by: is set for a whole API",
		`endpoints: [{name: a, retry: {refresh_headers: A}}]`:                                         "retry.refresh_headers: is set for a whole API",
		`endpoints: [{name: a, breaker: {}}]`:                                                         `unknown key "breaker"`,
		`endpoints: [{path: /a}]`:                                                                     `needs either "name" or "named_by"`,
		`endpoints: [{name: "a\nb"}]`:                                                                 "is not a name",
		`endpoints: [{named_by: credential}]`:                                                         "must be header:NAME or query:NAME",
		`endpoints: [{named_by: "query:a", retry: {}}]`:                                               `needs an endpoint with a "name"`,
		`endpoints: [{name: a, retry: {}}, {name: a, retry: {}}]`:                                     "keep one",
		`endpoints: [{name: a, retry: {idempotency: {add: true}}}]`:                                   "needs a header to add",
		`endpoints: [{name: a, retry: {mode: manual}}], retry: {mode: fail_and_queue, order_by: url}`: "manual has no queue",
		`record: {extract: {a: usage.tokens}}`:                                                        "is not a part of a reply",
		`record: {extract: {a: "query:b"}}`:                                                           "is not a part of a reply",
		`record: {extract: {"a b": "json:b"}}`:                                                        "is not the name of a field",
		`record: {extract: ["json:b"]}`:                                                               `expected "key: value"`,
	} {
		_, err := Parse("policy.yaml", []byte("apis: [{name: a, match: a.test, "+keys+"}]"), nil)
		require.ErrorContains(t, err, want, keys)
	}
}
