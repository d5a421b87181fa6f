package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/plugins/sdk/sdktest"
)

func signed(t *testing.T, step *sdktest.Step, body string, header http.Header) http.Header {
	req := httptest.NewRequest(http.MethodPost, "https://hooks.test/in?a=1", strings.NewReader(body))
	req.Header = header
	got, err := step.Request(req)
	require.NoError(t, err)
	return got.Header
}

func TestStandardWebhooksLibraryAcceptsEachAttempt(t *testing.T) {
	const secret, body = "whsec_c2lnbmluZy1rZXktZm9yLXRlc3RzIQ==", `{"text": "{id} {body}"}`
	t.Setenv("SECRET", secret)
	receiver, err := standardwebhooks.NewWebhook(secret)
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		step := sdktest.New(t, &sign{}, `{"secret": {"env": "SECRET"}}`)
		first := signed(t, step, body, nil)
		require.NoError(t, receiver.Verify([]byte(body), first))

		time.Sleep(time.Hour)
		require.Error(t, receiver.Verify([]byte(body), first))
		second := signed(t, step, body, nil)
		require.NoError(t, receiver.Verify([]byte(body), second))
		require.Equal(t, step.CallID, second.Get("Webhook-Id"))

		own := signed(t, step, body, http.Header{"Webhook-Id": {"msg_1"}, "Webhook-Signature": {"v1,old"}})
		require.NoError(t, receiver.Verify([]byte(body), own))
		require.Equal(t, "msg_1", own.Get("Webhook-Id"))
	})
}

func TestHMACLayouts(t *testing.T) {
	t.Setenv("SECRET", "Jefe")
	layout := func(keys string) *sdktest.Step {
		return sdktest.New(t, &sign{}, `{"scheme": "hmac", "secret": {"env": "SECRET"}`+keys+`}`)
	}
	// RFC 4231, test case 2.
	require.Equal(t,
		http.Header{"X-Hub": {"sha256=5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"}},
		signed(t, layout(`, "payload": "{body}", "header": "x-hub", "value": "sha256={signature}"`), "what do ya want for nothing?", nil))

	header := signed(t, layout(""), "hello", nil)
	mac := hmac.New(sha256.New, []byte("Jefe"))
	fmt.Fprintf(mac, "%s.hello", header.Get("X-Timestamp"))
	require.Equal(t, fmt.Sprintf("%x", mac.Sum(nil)), header.Get("X-Signature"))
}

func TestBadConfigs(t *testing.T) {
	for config, want := range map[string]string{
		`{}`:                                     "secret: write it as",
		`{"header": "X"}`:                        "set scheme: hmac",
		`{"scheme": "rsa"}`:                      "scheme: must be",
		`{"scheme": "hmac", "algorithm": "md5"}`: "algorithm: must be",
		`{"scheme": "hmac", "payload": "{bodyy}"}`: "{bodyy} is not one of",
		`{"scheme": "hmac", "value": "v1"}`:        "must contain {signature}",
	} {
		require.ErrorContains(t, sdktest.Check(&sign{}, config), want)
	}
}
