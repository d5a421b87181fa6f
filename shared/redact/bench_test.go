package redact

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const ordinaryJSON = `{"id":"ch_3MmlLrLkdIwHu7ix0snN0B15","object":"charge","amount":1099,"amount_captured":1099,"amount_refunded":0,` +
	`"application":null,"balance_transaction":"txn_3MmlLrLkdIwHu7ix0uke3Ezy","billing_details":{"address":{"city":"Leeds",` +
	`"country":"GB","line1":"12 Park Row","postal_code":"LS1 5HD"},"email":"ann@example.com","name":"Ann Example"},` +
	`"captured":true,"created":1679090539,"updated_at":"2026-03-17T22:02:19Z","currency":"gbp","customer":"cus_NZKoSNZZ58qtO0",` +
	`"description":"Two tickets for the evening show, seats 14 and 15","disputed":false,"livemode":false,` +
	`"metadata":{"order":"6735","channel":"web"},"outcome":{"network_status":"approved_by_network","risk_level":"normal",` +
	`"risk_score":32,"seller_message":"Payment complete.","type":"authorized"},"paid":true,` +
	`"items":[{"sku":"TICKET-14","quantity":1,"price":550},{"sku":"TICKET-15","quantity":1,"price":549}],` +
	`"receipt_url":"https://pay.example.com/receipts/6735","refunded":false,"shipping":null,"status":"succeeded"}`

func TestAnOrdinaryBodyIsUnchangedAndAllocatesNothing(t *testing.T) {
	var r Redactor
	var out []byte
	data, header := []byte(ordinaryJSON), typed(jsonType)
	require.Zero(t, testing.AllocsPerRun(100, func() {
		r.Reset()
		out, _ = r.Body(out[:0], data, header, 1<<16)
		out = r.Values(out, false)
	}))
	require.Equal(t, ordinaryJSON, string(out)) //nolint:testifylint // byte for byte
}

// withPasswords is a body of the given size with a password in every 512 bytes.
func withPasswords(prefix string, size int) string {
	var body strings.Builder
	for i := range size / 512 {
		fmt.Fprintf(&body, `,{"password":"%s10$%053d","about":"%s"}`, prefix, i, strings.Repeat("some text ", 42))
	}
	return "[" + body.String()[1:] + "]"
}

func BenchmarkBody(b *testing.B) {
	for _, c := range []struct{ name, body string }{
		{"ordinary", ordinaryJSON},
		{"passwords/64KiB", withPasswords("$2b$", 64<<10)},
		{"passwords/256KiB", withPasswords("$2b$", 256<<10)},
	} {
		b.Run(c.name, func(b *testing.B) {
			var r Redactor
			var out []byte
			data, header := []byte(c.body), http.Header{"Content-Type": {"application/json"}}
			b.SetBytes(int64(len(data)))
			b.ReportAllocs()
			for b.Loop() {
				r.Reset()
				r.Learn("Bearer 0123456789abcdefghij")
				out, _ = r.Body(out[:0], data, header, len(data)+1)
				r.Values(out, false)
			}
		})
	}
}

// BenchmarkRepeated shows the cost of bodies that repeat one awkward piece. Each pair of sizes should run at one speed.
func BenchmarkRepeated(b *testing.B) {
	for _, piece := range []string{
		`{"value":`, `{"card":`, `{"value":1,"a":`, `{"key":1 `, `{"key":'`, `[["a",`, `<card>`, `<value>`, `<key><![CDATA[`, `<a b=`, "a=", "a=%25", `a:{"`,
		"key:", "key='", "my token: a b c ", "://", "://a=", "4242 ", "sk-", "Bearer ", "-----BEGIN PRIVATE", "YWFh", "eyJhYWFhYWFhYWFhYWFh/", `\`, "&amp;", " ",
	} {
		for _, size := range []int{64 << 10, 256 << 10} {
			b.Run(fmt.Sprintf("%s/%d", piece, size), func(b *testing.B) {
				body := strings.Repeat(piece, size/len(piece))
				b.SetBytes(int64(len(body)))
				for b.Loop() {
					cleaned(new(Redactor), "text/plain", body)
				}
			})
		}
	}
}
