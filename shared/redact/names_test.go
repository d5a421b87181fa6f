package redact

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// cleaned is a body after both passes.
func cleaned(r *Redactor, contentType, body string) string {
	text, cut := r.Body(nil, []byte(body), typed(contentType), 1<<20)
	return string(r.Values(text, cut))
}

type sample struct{ contentType, body string }

// inEveryFormat writes one field in each way that a body may carry it.
func inEveryFormat(name, value string) []sample {
	object := fmt.Sprintf(`{"a":1,%q:%q,"z":"end"}`, name, value)
	element := fmt.Sprintf(`<r><n:%s>%s</n:%[1]s><z>end</z></r>`, name, value)
	form := url.Values{"a": {"1"}, name: {value}, "zz": {"end"}}.Encode()
	return []sample{
		{jsonType, object},
		{jsonType, fmt.Sprintf(`{"payload":%q}`, object)},
		{jsonType, fmt.Sprintf(`{"payload":%q}`, fmt.Sprintf(`[%q]`, object))},
		{jsonType, fmt.Sprintf(`{"payload":%q}`, element)},
		{jsonType, fmt.Sprintf(`{"payload":%q}`, html.EscapeString(element))},
		{jsonType, fmt.Sprintf(`{"payload":%q}`, url.QueryEscape(object))},
		{jsonType, fmt.Sprintf(`{"link":"https://h.test/?next=%s"}`, url.QueryEscape("/p?a="+url.QueryEscape(object)))},
		{jsonType, fmt.Sprintf(`[{"name":%q,"value":%q},"end"]`, name, value)},
		{jsonType, fmt.Sprintf(`[{"Value": %q, "more": {"a": []}, "Key": %q},"end"]`, value, name)},
		{jsonType, fmt.Sprintf(`{"pairs":[["a","b"],[%q, %q]],"z":"end"}`, name, value)},
		{jsonType, fmt.Sprintf(`{"headers":[%q,"end"]}`, name+": "+value)},
		{jsonType, fmt.Sprintf(`{"raw":%q}`, "GET / HTTP/1.1\r\n"+name+": "+value+"\r\nZ: end")},
		{formType, form},
		{formType, url.Values{"json": {object}}.Encode()},
		{formType, url.Values{"xml": {element}}.Encode()},
		{formType, "xml=" + element},
		{formType, url.Values{"F.1.Name": {name}, "F.1.Value": {value}, "z": {"end"}}.Encode()},
		{xmlType, element},
		{xmlType, fmt.Sprintf(`<r %s="%s" z="end"/>`, name, value)},
		{xmlType, fmt.Sprintf(`<r><%s> <![CDATA[%s]]> </%[1]s>end</r>`, name, value)},
		{xmlType, "<r>" + html.EscapeString(element) + "</r>"},
		{xmlType, "<r><![CDATA[" + element + "]]></r>"},
		{xmlType, "<r>" + object + "</r>"},
		{xmlType, fmt.Sprintf(`<r><field name="%s">%s</field>end</r>`, name, value)},
		{xmlType, fmt.Sprintf(`<r><field value='%s' name='%s'/>end</r>`, value, name)},
		{xmlType, fmt.Sprintf(`<r><param name="%s"><value>%s</value></param>end</r>`, name, value)},
		{xmlType, fmt.Sprintf(`<r><p><Name>%s</Name> <Value>%s</Value></p><p><Value>end</Value></p></r>`, name, value)},
		{xmlType, fmt.Sprintf(`<r><p><Value>%s</Value><Name>%s</Name></p>end</r>`, value, name)},
		{xmlType, fmt.Sprintf(`<member><name>%s</name><value><string>%s</string></value></member>end`, name, value)},
		{"text/plain", form},
		{"text/event-stream", "data: " + object + "\n\n"},
		{"multipart/form-data; boundary=b", fmt.Sprintf("--b\r\nContent-Disposition: form-data; name=%q\r\n\r\n%s\r\n"+
			"--b\r\nContent-Disposition: form-data; name=\"z\"\r\n\r\nend\r\n--b--\r\n", name, value)},
	}
}

func requireGoneInEveryFormat(t *testing.T, name, value string) {
	t.Helper()
	for _, s := range inEveryFormat(name, value) {
		got := cleaned(new(Redactor), s.contentType, s.body)
		for _, form := range []string{value, url.QueryEscape(value)} {
			require.NotContains(t, got, form, s.body)
		}
		require.Contains(t, got, "REDACTED", s.body)
		require.Contains(t, got, "end", s.body)
	}
}

func TestSecretNames(t *testing.T) {
	for name := range strings.FieldsSeq(`password PASSWORD2 new_password password_confirmation passwordForAdmin storePwd PSWD pw db_pass
		OrbitalConnectionPassword APIpassword merchantpin ssl_pin transactionKey TRANSACTIONKEY x_tran_key X-Trans-Key security_key
		xKey UMkey M_KEY regKey profile_key integration_key SECUREKEY SecretAPIKey api_accesskey apiKeyValue api_key_live secret_key_base
		CLIENT_SECRET_PROD accessToken developertoken certStr vpc_AccessCode SHASign sessionId sid X-Amz-Security-Token
		ccnum cardNum CardNbr x_card_num AcctNo accNum DS_MERCHANT_PAN track2 MagData swipe_data cavv cryptogram`) {
		requireGoneInEveryFormat(t, name, "s3cret")
	}
}

func TestSecurityCodes(t *testing.T) {
	for name := range strings.FieldsSeq(`cvv CVV2 cvc2 card_cvv cardCode CARDCODE x_card_code card_ccv2 ccvv UMcvv2 ssl_cvv2cvc2 CVNum cvNumber
		CV2 cvd cvd_value trnCardCvd ewayCVN ChargeCVN paymentCardCSC CardSecVal cardValidationNum VerificationStr2 verification_value
		card_verification_value cardVerificationCode card_verification_digits dc_verification_number card-security-code CardCVV2 CVVData cVVCode CvcNumber strCVCode cvmvalue pmt_key`) {
		requireGoneInEveryFormat(t, name, "987")
	}
}

func TestNamesThatNeedTheirValue(t *testing.T) {
	requireGoneInEveryFormat(t, "key", "a8Kd92LxQ0pz7Rt5Vn3m")
	requireGoneInEveryFormat(t, "acmeKey", "9f86d081884c7d659a2feaa0c55ad015")
	requireGoneInEveryFormat(t, "code", "a8Kd92LxQ0pz7Rt5Vn3m")
	requireGoneInEveryFormat(t, "checkaccount", "15378535")

	for _, c := range []struct{ contentType, in, want string }{
		{formType, `b5=987&b1=` + visa + `&a4=100`, `b5=#&b1=#&a4=100`},
		{formType, `cid=987&hash=ab12&zip_code=2000&n=` + visa, `cid=#&hash=#&zip_code=2000&n=#`},
		{formType, `grant_type=authorization_code&code=4/0a.bc-de`, `grant_type=authorization_code&code=#`},
		{formType, `user=demo&password=password`, `user=demo&password=#`},
		{formType, `cid=987&hash=ab12&code=402`, `cid=987&hash=ab12&code=402`},
		{xmlType, `<r><key>pT5~x</key><n>` + visa + `</n></r>`, `<r><key>#</key><n>#</n></r>`},
		{jsonType, `{"card":{"exp":{"m":1},"number":"1234567890123456","code":987},"number":"12345678","code":402}`, `{"card":{"exp":{"m":1},"number":"#","code":"#"},"number":"12345678","code":402}`},
		{xmlType, `<CreditCard><Number>1234567890123456</Number></CreditCard><Number>12345678</Number>`, `<CreditCard><Number>#</Number></CreditCard><Number>12345678</Number>`},
	} {
		require.Equal(t, marked(c.want), cleaned(new(Redactor), c.contentType, c.in))
	}
}

func TestWhatIsNoSecretIsKept(t *testing.T) {
	const random, twilioID = "a8Kd92LxQ0pz7Rt5Vn3m", "SM" + "9f86d081884c7d659a2feaa0c55ad015"
	for name, value := range map[string]string{
		"max_tokens": "1024", "total_tokens": "987", "token_count": "987", "token_type": "bearer", "cost_per_token": "0.002",
		"nextPageToken": random, "NextToken": random, "continuation-token": random, "Idempotency-Key": random, "public_key": random,
		"sid": twilioID, "account_sid": twilioID, "api_key_id": random, "secret_name": "billing", "secretary": "Ann", "id": random,
		"password_changed_at": "yesterday", "passwordless": "email", "password_policy": "strict",
		"cvc_check": "pass", "cvvResultCode": "M", "cvv_response": "200", "author": "Ann", "span": "987", "japan": "987", "shipping": "987",
		"issueKey": "PROJ-1234", "image_key": "photos/2026/01/a1b2c3d4e5f6", "order_key": "550e8400-e29b-41d4-a716-446655440000", "monkey": random,
		"error_code": "resource_missing", "auth_code": "123456", "postal_code": "2000", "number": "1234567890123456", "boarding_pass": "12A",
		"signature_method": "HMAC-SHA256", "hash": "9f86d081884c7d659a2feaa0c55ad015", "last4": "4242", "account": "acct_1",
		"arn": "arn:aws:secretsmanager:eu-west-1:123456789012:secret:billing", "message": "Invalid token: it has expired",
		"note": "Bearer tokens and Basic authentication are accepted", "image": "sk-learn-pipeline-for-the-ranking-model",
	} {
		for _, s := range inEveryFormat(name, value) {
			require.NotContains(t, cleaned(new(Redactor), s.contentType, s.body), "REDACTED", s.body)
		}
	}
	const schema = `{"required":["password","email"],"secret_scanning":{"status":"on"},"password":"","token":null,"has_password":true,"key":"PROJ-1234","code":"resource_missing"}`
	require.Equal(t, schema, cleaned(new(Redactor), jsonType, schema))
}

func TestOnlySecretsAreLearned(t *testing.T) {
	r := new(Redactor)
	got := r.Header(nil, http.Header{"Access-Control-Allow-Credentials": {"true"}, "X-Pin": {"1234"}})
	require.Equal(t, marked("Access-Control-Allow-Credentials: true\nX-Pin: #\n"), string(got))
	require.Equal(t, marked(`{"ok":true,"id":9123456,"echo":"#"}`), cleaned(r, jsonType, `{"ok":true,"id":9123456,"echo":1234}`))
}

func TestPolicyAddsAndKeepsNames(t *testing.T) {
	r := new(Redactor)
	r.Reset([]string{"is_minor", "pin"})
	r.Keep([]string{"session_id", "Token", "code", "pin"})
	require.Equal(t, marked(`{"isMinor":"#","sessionId":"s1","token":"t1","access_token":"#","pin":"#","a":{"token":"#"}}`),
		cleaned(r, jsonType, `{"isMinor":true,"sessionId":"s1","token":"t1","access_token":"t2","pin":"1","a":{"token":"`+stripeKey+`"}}`))
	require.Equal(t, marked("/?code=GB&key=#&user[token]=t"), string(r.URL(nil, "/?code=GB&key=k&user[token]=t", false)))

	r.Reset()
	require.Equal(t, marked(`{"isMinor":true,"token":"#"}`), cleaned(r, jsonType, `{"isMinor":true,"token":"t1"}`))
}

func TestWebSocketProtocols(t *testing.T) {
	for in, want := range map[string]string{
		"chat, bearer.s3cret":                                "chat, bearer.#",
		"access_token, s3cret, chat":                         "access_token, #, chat",
		"realtime,openai-insecure-api-key.s3cret":            "realtime,openai-insecure-api-key.#",
		"base64url.bearer.authorization.k8s.io.s3cret, chat": "base64url.bearer.#, chat",
		"chat, a8Kd92LxQ0pz7Rt5Vn3m":                         "chat, #",
		"graphql-transport-ws, v4.channel.k8s.io, mqtt":      "graphql-transport-ws, v4.channel.k8s.io, mqtt",
	} {
		got := new(Redactor).Header(nil, http.Header{"Sec-Websocket-Protocol": {in}})
		require.Equal(t, "Sec-Websocket-Protocol: "+marked(want)+"\n", string(got))
	}
}
