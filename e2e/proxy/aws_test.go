package proxy_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	sigv4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/stretchr/testify/require"
)

var awsLogin = aws.Credentials{AccessKeyID: "AKIDEXAMPLE", SecretAccessKey: "example", SessionToken: "session"}

func signAWS(t *testing.T, request *http.Request, body string, at time.Time) string {
	require.NoError(t, sigv4.NewSigner().SignHTTP(t.Context(), awsLogin, request, fmt.Sprintf("%x", sha256.Sum256([]byte(body))), "sts", "eu-west-1", at))
	return request.Header.Get("Authorization")
}

// requireSigned signs again what reached the vendor, as AWS does.
func requireSigned(t *testing.T, got *http.Request, body string) {
	arrived, err := http.NewRequest(got.Method, "https://"+got.Host+got.RequestURI, io.NopCloser(strings.NewReader(body)))
	require.NoError(t, err)
	arrived.ContentLength = got.ContentLength
	claimed := got.Header.Get("Authorization")
	for name := range strings.SplitSeq(regexp.MustCompile(`SignedHeaders=([^,]+)`).FindStringSubmatch(claimed)[1], ";") {
		if name != "host" && name != "content-length" {
			arrived.Header[http.CanonicalHeaderKey(name)] = got.Header.Values(name)
		}
	}
	at, err := time.Parse("20060102T150405Z", got.Header.Get("X-Amz-Date"))
	require.NoError(t, err)
	require.Equal(t, claimed, signAWS(t, arrived, body, at))
	require.NotEqual(t, claimed, signAWS(t, arrived, body+" ", at))
}

// signedRequest has a path, a query and a header that a proxy is tempted to tidy.
func signedRequest(t *testing.T, w *way) {
	const body = `{"TableName": "orders"}`
	handler, requests := watch(say(""))
	request := w.request(t, "POST", strings.NewReader(body), handler, "Content-Type", "application/x-amz-json-1.0", "X-Amz-Meta-Note", "two  spaces")
	request.URL.Path, request.URL.RawPath, request.URL.RawQuery = "/a b/c/d=", "/a%20b/c%2Fd%3D", "z=1&a=%2F+x&empty="
	signAWS(t, request, body, time.Now())
	response, _ := w.do(t, request)

	got := receive(t, requests)
	requireSigned(t, got.Request, got.body)
	w.expectAttempts(t, response.Header, "outcome, position(request_headers, 'Signature=')", "delivered\t0")
}

func awsClient(t *testing.T, w *way) {
	handler, requests := watch(say(`<GetCallerIdentityResponse><GetCallerIdentityResult><Account>123</Account></GetCallerIdentityResult></GetCallerIdentityResponse>`))
	client := sts.New(sts.Options{
		Region: "eu-west-1", BaseEndpoint: &w.origin, HTTPClient: w.client, Retryer: aws.NopRetryer{},
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return awsLogin, nil }),
	}, sts.WithAPIOptions(smithyhttp.AddHeaderValue(caseHeader, w.handle(handler))))
	identity, err := client.GetCallerIdentity(t.Context(), nil)
	require.NoError(t, err)
	require.Equal(t, "123", *identity.Account)

	got := receive(t, requests)
	requireSigned(t, got.Request, got.body)
	w.expectAttempts(t, awsmiddleware.GetRawResponse(identity.ResultMetadata).(*smithyhttp.Response).Header, "outcome", "delivered")
}
