package verdict

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

type vendorCase struct {
	path    string
	reply   Reply
	outcome call.Outcome
	trips   bool
	wait    time.Duration
}

func soapError(code string) string {
	return `<?xml version="1.0" encoding="UTF-8"?><soapenv:Envelope xmlns:soapenv="http://schemas.xmlsoap.org/soap/envelope/"><soapenv:Body>` +
		`<soapenv:Fault><faultcode>` + code + `</faultcode><faultstring>no</faultstring></soapenv:Fault></soapenv:Body></soapenv:Envelope>`
}

const (
	shopifyGraphQL = "/admin/api/2026-10/graphql.json"
	trips          = true
)

var vendorReplies = map[policy.Preset][]vendorCase{
	"stripe": {
		{"/v1/refunds", reply(200, `{"id":"re_1","object":"refund"}`), call.Delivered, !trips, 0},
		{"/v1/refunds", reply(402, `{"error":{"code":"card_declined","type":"card_error"}}`, "Stripe-Should-Retry: false"), call.Permanent, !trips, 0},
		{"/v1/refunds", reply(409, `{"error":{"code":"idempotency_key_in_use"}}`, "Stripe-Should-Retry: true"), call.Unknown, !trips, 0},
		{"/v1/refunds", reply(400, `{"error":{"type":"idempotency_error","message":"Keys can only be used with the same parameters"}}`), call.Permanent, !trips, 0},
		{"/v1/refunds", reply(429, `{"error":{"code":"lock_timeout"}}`), call.Transient, !trips, 0},
		{"/v1/refunds", reply(400, `{"error":{"code":"rate_limit"}}`), call.Transient, !trips, 0},
		{"/v1/refunds", reply(409, `{"error":{}}`, "Stripe-Should-Retry: true"), call.Transient, !trips, 0},
		{"/v1/refunds", reply(500, `{"error":{"type":"api_error"}}`, "Stripe-Should-Retry: true"), call.Unknown, trips, 0},
		{"/v1/refunds", reply(500, `{"error":{"type":"api_error"}}`, "Stripe-Should-Retry: false"), call.Permanent, trips, 0},
		{"/v1/refunds", reply(500, `{}`, "Stripe-Should-Retry: false", "Idempotent-Replayed: true"), call.Permanent, !trips, 0},
	},
	"slack": {
		{"/api/chat.postMessage", reply(200, `{"ok":true,"message":{"text":"ratelimited","error":"ratelimited","starred":false}}`), call.Delivered, !trips, 0},
		{"/api/chat.postMessage", reply(200, `{"ok":false,"error":"channel_not_found"}`), call.Permanent, !trips, 0},
		{"/api/chat.postMessage", reply(200, `{"ok": false}`), call.Permanent, !trips, 0},
		{"/api/chat.postMessage", reply(200, `{"ok":false,"error":"ratelimited"}`, "Retry-After: 3"), call.Transient, !trips, 3 * time.Second},
		{"/api/chat.postMessage", reply(429, `{"ok":false,"error":"ratelimited"}`, "Retry-After: 30"), call.Transient, !trips, 30 * time.Second},
		{"/api/chat.postMessage", reply(200, `{"ok":false,"error":"service_unavailable"}`), call.Transient, trips, 0},
		{"/api/chat.postMessage", reply(200, `{"ok":false,"error":"fatal_error"}`), call.Unknown, trips, 0},
		{"/api/chat.postMessage", reply(200, `{"ok":false,"error":"token_expired"}`), call.Unauthorized, !trips, 0},
	},
	"slack_webhooks": {
		{"/services/T/B/x", reply(200, "ok", "Content-Type: text/html"), call.Delivered, !trips, 0},
		{"/services/T/B/x", reply(410, "channel_is_archived"), call.Permanent, !trips, 0},
	},
	"openai": {
		{"/v1/responses", reply(429, `{"error":{"type":"insufficient_quota","code":"insufficient_quota"}}`), call.Permanent, !trips, 0},
		{"/v1/responses", reply(429, `{"error":{"type":"invalid_request_error","code":"project_spend_limit_exceeded"}}`), call.Permanent, !trips, 0},
		{"/v1/responses", reply(429, `{"error":{"message":"Request too large for gpt-4o","code":"rate_limit_exceeded"}}`), call.Permanent, !trips, 0},
		{"/v1/responses", reply(429, `{"error":{"code":"rate_limit_exceeded"}}`, "x-ratelimit-remaining-requests: 0", "x-ratelimit-reset-requests: 1m12s"), call.Transient, !trips, 72 * time.Second},
		{"/v1/responses", reply(409, `{"error":{}}`), call.Transient, !trips, 0},
		{"/v1/responses", reply(503, `{"error":{}}`, "x-should-retry: false"), call.Permanent, trips, 0},
		{"/v1/responses", reply(500, `{"error":{"type":"server_error"}}`, "x-should-retry: true"), call.Unknown, trips, 0},
	},
	"anthropic": {
		{"/v1/messages", reply(529, `{"type":"error","error":{"type":"overloaded_error"}}`), call.Transient, trips, 0},
		{"/v1/messages", reply(429, `{"type":"error","error":{"type":"rate_limit_error"}}`, "retry-after: 12"), call.Transient, !trips, 12 * time.Second},
		{"/v1/messages", reply(429, `{"error":{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}}`), call.Permanent, !trips, 0},
		{"/v1/messages", reply(504, `{"type":"error","error":{"type":"timeout_error"}}`), call.Unknown, trips, 0},
	},
	"twilio": {
		{"/2010-04-01/Accounts/AC1/Messages.json", reply(429, `{"code":20429,"status":429}`), call.Transient, !trips, 0},
		{"/2010-04-01/Accounts/AC1/Messages.json", reply(400, `{"code":21611,"status":400}`), call.Transient, !trips, time.Minute},
		{"/2010-04-01/Accounts/AC1/Messages", reply(400, `<TwilioResponse><RestException><Code>21611</Code></RestException></TwilioResponse>`), call.Transient, !trips, time.Minute},
		{"/2010-04-01/Accounts/AC1/Messages.json", reply(400, `{"code":21211,"message":"+121611 is not a valid number"}`), call.Permanent, !trips, 0},
	},
	"shopify": {
		{shopifyGraphQL, reply(200, `{"data":{"discount":{"code":"THROTTLED","userErrors":[]}}}`), call.Delivered, !trips, 0},
		{shopifyGraphQL, reply(200, `{"errors":[{"message":"Throttled","extensions":{"code":"THROTTLED"}}]}`), call.Transient, !trips, 2 * time.Second},
		{shopifyGraphQL, reply(200, `{"errors":[{"extensions":{"code":"INTERNAL_SERVER_ERROR"}}]}`), call.Unknown, trips, 0},
		{shopifyGraphQL, reply(200, `{"errors":[{"extensions":{"code":"MAX_COST_EXCEEDED"}}]}`), call.Permanent, !trips, 0},
		{shopifyGraphQL, reply(200, `{"data":{"productCreate":{"userErrors":[{"message":"Title can't be blank"}]}}}`), call.Permanent, !trips, 0},
		{"/admin/api/2026-10/orders.json", reply(429, `{"errors":"Exceeded 2 calls per second"}`, "Retry-After: 2.0"), call.Transient, !trips, 2 * time.Second},
		{"/admin/api/2026-10/orders.json", reply(540, ""), call.Transient, trips, 0},
		{"/admin/api/2026-10/orders.json", reply(402, `{"errors":"Unavailable Shop"}`), call.Permanent, !trips, 0},
	},
	"salesforce": {
		{"/services/data/v62.0/sobjects/Lead", reply(403, `[{"message":"TotalRequests Limit exceeded.","errorCode":"REQUEST_LIMIT_EXCEEDED"}]`), call.Transient, !trips, 5 * time.Minute},
		{"/services/data/v62.0/sobjects/Lead", reply(400, `[{"errorCode":"UNABLE_TO_LOCK_ROW","fields":[]}]`), call.Transient, !trips, 0},
		{"/services/data/v62.0/sobjects/Lead", reply(500, `[{"errorCode":"UNABLE_TO_LOCK_ROW"}]`), call.Transient, !trips, 0},
		{"/services/data/v62.0/sobjects/Lead", reply(400, `[{"errorCode":"REQUIRED_FIELD_MISSING"}]`), call.Permanent, !trips, 0},
		{"/services/data/v62.0/sobjects/Lead", reply(300, `["/services/data/v62.0/sobjects/Lead/1"]`), call.Permanent, !trips, 0},
		{"/services/data/v62.0/composite", reply(200, `{"compositeResponse":[{"body":{"id":"1","success":true}},{"body":[{"errorCode":"INVALID_FIELD"}]}]}`), call.Unknown, !trips, 0},
		{"/services/data/v62.0/composite", reply(200, `{"compositeResponse":[{"body":{"id":"1","errors":[]}},{"body":null}]}`), call.Delivered, !trips, 0},
		{"/services/data/v62.0/composite/batch", reply(200, `{"hasErrors":true,"results":[]}`), call.Unknown, !trips, 0},
		{"/services/data/v62.0/composite/batch", reply(200, `{"hasErrors":false,"results":[]}`), call.Delivered, !trips, 0},
		{"/services/data/v62.0/composite/", reply(200, `{"compositeResponse":[{"body":[{"errorCode":"INVALID_FIELD"}]}]}`), call.Unknown, !trips, 0},
		{"/services/data/v62.0/composite", reply(200, `{"compositeResponse":[{"body":[{"success":false,"errors":[{}]}]}]}`), call.Unknown, !trips, 0},
		{"/services/data/v62.0/composite/batch/", reply(200, `{"hasErrors":true,"results":[{"result":"cut o`), call.Unknown, !trips, 0},
		{"/services/data/v62.0/composite/graph", reply(200, `{"graphs":[{"isSuccessful":true},{"isSuccessful":false}]}`), call.Unknown, !trips, 0},
		{"/services/data/v62.0/composite/sobjects", reply(200, `[{"id":"1","success":true},{"success":false,"errors":[{}]}]`), call.Unknown, !trips, 0},
		{"/services/data/v62.0/composite/sobjects/Lead/Ext__c", reply(200, `[{"id":"1","success":true}]`), call.Delivered, !trips, 0},
		{"/services/Soap/u/62.0", reply(500, soapError("sf:INVALID_SESSION_ID")), call.Unauthorized, !trips, 0},
		{"/services/Soap/u/62.0", reply(500, soapError("sf:MALFORMED_QUERY")), call.Permanent, !trips, 0},
		{"/services/Soap/u/62.0", reply(500, soapError("sf:UNKNOWN_EXCEPTION")), call.Unknown, trips, 0},
	},
	"hubspot": {
		{"/crm/v3/objects/contacts", reply(429, `{"status":"error","errorType":"RATE_LIMIT","policyName":"DAILY"}`), call.Transient, !trips, time.Hour},
		{"/crm/v3/objects/contacts", reply(429, `{"policyName":"TEN_SECONDLY_ROLLING"}`), call.Transient, !trips, 10 * time.Second},
		{"/crm/v3/objects/contacts", reply(423, `{}`), call.Transient, !trips, 2 * time.Second},
		{"/crm/v3/objects/contacts", reply(477, `{}`, "Retry-After: 86400"), call.Transient, !trips, 24 * time.Hour},
		{"/crm/v3/objects/contacts/batch/upsert", reply(207, `{"numErrors":1}`), call.Unknown, !trips, 0},
		{"/crm/v3/objects/contacts/batch/read", reply(207, `{"numErrors":1}`), call.Delivered, !trips, 0},
	},
	"github": {
		{"/repos/o/r/issues", reply(403, `{"message":"API rate limit exceeded"}`, "x-ratelimit-remaining: 0", "x-ratelimit-reset: 1798000900"), call.Transient, !trips, 15 * time.Minute},
		{"/repos/o/r/issues", reply(403, `{"message":"You have exceeded a secondary rate limit."}`, "x-ratelimit-remaining: 4000", "x-ratelimit-reset: 1798003000"), call.Transient, !trips, time.Minute},
		{"/repos/o/r/issues", reply(403, `{"message":"Resource not accessible by integration"}`, "x-ratelimit-remaining: 4000", "x-ratelimit-reset: 1798003000"), call.Permanent, !trips, 0},
		{"/graphql", reply(200, `{"errors":[{"type":"RATE_LIMITED"}]}`, "x-ratelimit-remaining: 0", "x-ratelimit-reset: 1798000300"), call.Transient, !trips, 5 * time.Minute},
		{"/graphql", reply(200, `{"data":{"addComment":null},"errors":[{"type":"NOT_FOUND"}]}`), call.Permanent, !trips, 0},
		{"/graphql", reply(200, `{"data":{"issue":{"body":"Something went wrong while executing your query"}}}`), call.Delivered, !trips, 0},
	},
	"aws": {
		{"/", reply(400, `{"__type":"com.amazonaws.dynamodb.v20120810#ProvisionedThroughputExceededException"}`), call.Transient, !trips, 0},
		{"/", reply(400, `<ErrorResponse><Error><Type>Sender</Type><Code>Throttling</Code></Error></ErrorResponse>`), call.Transient, !trips, 0},
		{"/", reply(400, `{"message":"Rate exceeded"}`, "x-amzn-ErrorType: ThrottlingException:http://internal.amazon.com/coral/"), call.Transient, !trips, 0},
		{"/", reply(403, `{}`, "x-amzn-query-error: RequestThrottled;Sender"), call.Transient, !trips, 0},
		{"/key", reply(503, `<Error><Code>SlowDown</Code></Error>`), call.Transient, !trips, 0},
		{"/", reply(400, `{"__type":"ValidationException","message":"no table named Throttling"}`), call.Permanent, !trips, 0},
		{"/key", reply(403, `<Error><Code>RequestTimeTooSkewed</Code></Error>`), call.Unauthorized, !trips, 0},
		{"/key", reply(200, "\n \n<Error><Code>InternalError</Code></Error>", "Content-Type: application/xml"), call.Unknown, !trips, 0},
		{"/key", reply(200, "<CompleteMultipartUploadResult/>", "Content-Type: application/xml"), call.Delivered, !trips, 0},
	},
}

func TestPresetsKnowTheirVendorsReplies(t *testing.T) {
	for _, preset := range policy.Presets() {
		api := listed(t, "preset: "+string(preset))
		assert.NotEmpty(t, vendorReplies[preset], preset)
		for _, want := range vendorReplies[preset] {
			for _, c := range []Call{live("POST", want.path), retry("POST", want.path)} {
				c.Keyed = api.Retry.Idempotency.Add
				v := Of(api, c, want.reply, now)
				assert.Equal(t,
					Verdict{Outcome: want.outcome, APIFailure: want.trips, RetryAfter: want.wait},
					Verdict{Outcome: v.Outcome, APIFailure: v.APIFailure, RetryAfter: v.RetryAfter},
					"%s: %d %s", preset, want.reply.Status, want.reply.Body())
			}
		}
	}
}

func TestPresetsHoldBackASuccessOnlyWhereItMayHideAnError(t *testing.T) {
	for _, preset := range policy.Presets() {
		read := false
		r := Reply{Status: 200, Header: header("Content-Type: application/xml"), Body: func() []byte { read = true; return nil }}
		Of(listed(t, "preset: "+string(preset)), live("GET", "/things/1"), r, now)
		assert.Equal(t, preset == "slack", read, preset)
	}
}
