package policy

import (
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/call"
)

func TestAPresetAloneIsAWholeEntry(t *testing.T) {
	all := "apis:\n"
	for _, name := range Presets() {
		all += "  - preset: " + string(name) + "\n"
	}
	p := mustParse(t, all)
	require.Empty(t, p.Warnings())
	require.Len(t, p.APIs, 11)
	for _, api := range p.APIs {
		require.Equal(t, Manual, api.Retry.Mode, "queueing is the user's choice")
		require.Contains(t, string(api.Preset.Text()), "# Source", api.Name)
	}
	for address, name := range map[string]string{
		"https://api.stripe.com/v1/refunds":                         "stripe",
		"https://slack.com/api/chat.postMessage":                    "slack",
		"https://hooks.slack.com/services/T/B/x":                    "slack-webhooks",
		"https://eu.api.openai.com/v1/responses":                    "openai",
		"https://api.anthropic.com/v1/messages":                     "anthropic",
		"https://api.twilio.com/2010-04-01/Accounts/AC1/Calls.json": "twilio",
		"https://acme.myshopify.com/admin/api/2026-10/graphql.json": "shopify",
		"https://acme--uat.sandbox.my.salesforce.com/services/data": "salesforce",
		"https://api.hubapi.com/crm/v3/objects/contacts":            "hubspot",
		"https://api.github.com/graphql":                            "github",
		"https://sqs.eu-west-1.amazonaws.com/":                      "aws",
	} {
		u, err := url.Parse(address)
		require.NoError(t, err)
		require.Same(t, p.API(name), p.Match(u), address)
	}
}

func TestAPresetLiesBetweenTheDefaultsAndTheEntry(t *testing.T) {
	p := mustParse(t, `
defaults:
  retry: {mode: fail_and_queue, rate: 99, timeout: 1s, idempotency: {header: X-Key, add: true}}
  record: {redact: [ours]}
  outcomes: [{status: 418, outcome: transient}]
apis:
  - {retry: {timeout: 2s}, record: {redact: [mine, cvc]}, name: payments, preset: Stripe}
  - {preset: slack, outcomes: [{status: 200, error_code: is_archived, outcome: delivered}]}
  - {preset: github, outcomes: []}
  - {preset: slack-webhooks}
  - {name: plain, match: example.com}`)

	stripe := p.API("payments")
	require.Equal(t, FailAndQueue, stripe.Retry.Mode)
	require.EqualValues(t, 20, stripe.Retry.Rate)
	require.Equal(t, 2*time.Second, stripe.Retry.Timeout)
	require.Equal(t, Idempotency{Header: "Idempotency-Key", TTL: day, Add: true}, stripe.Retry.Idempotency)
	require.Subset(t, stripe.Record.Redact, []string{"ours", "mine", "client_secret"})
	require.Equal(t, call.Transient, stripe.RuleFor(Answer{Status: 418}, nil).Outcome)

	slack := p.API("slack")
	require.Equal(t, call.Delivered, slack.RuleFor(Answer{Status: 200}, []byte(`{"ok":false,"error":"is_archived"}`)).Outcome)
	require.Equal(t, call.Permanent, slack.RuleFor(Answer{Status: 200}, []byte(`{"ok":false,"error":"no_text"}`)).Outcome)

	require.Empty(t, p.API("github").Outcomes)
	require.Len(t, p.API("slack-webhooks").Outcomes, 1)
	require.Equal(t, []string{"ours"}, p.API("plain").Record.Redact)
	require.Len(t, p.API("plain").Outcomes, 1)
}

func TestAVendorThatHonoursNoKeyInheritsNone(t *testing.T) {
	for _, name := range Presets() {
		p := mustParse(t, "defaults: {retry: {idempotency: {header: X-Key, add: true}}}\napis: [{preset: "+string(name)+"}]")
		require.Equal(t, name == "stripe", p.APIs[0].Retry.Idempotency.Header != "", name)
	}
}

func TestAPresetsProbeFollowsTheEntrysOwnHost(t *testing.T) {
	for _, name := range Presets() {
		probe := func(keys string) string {
			p, err := Decode(mustParse(t, "defaults: {health: {url: 'https://elsewhere.example.com'}}\napis: [{preset: "+string(name)+", "+keys+"}]").Encode())
			require.NoError(t, err)
			return p.APIs[0].ProbeURL()
		}
		require.Equal(t, "http://127.0.0.1:8080"+name.API().Health.Path, probe(`match: "http://127.0.0.1:8080"`), name)
		require.Empty(t, probe(`match: "*.example.com"`), name)
		require.Equal(t, "https://example.com/up", probe(`match: example.com, health: {url: /up}`), name)
	}
	require.Equal(t, "https://api.stripe.com/healthcheck", mustParse(t, "apis: [{preset: stripe}]").APIs[0].ProbeURL())
}

func TestPresetsTellAccountsApart(t *testing.T) {
	for _, name := range Presets() {
		require.NotEmpty(t, name.API().PartitionBy, name)
	}
	entry := func(text string) *API { return mustParse(t, text).APIs[0] }
	require.Equal(t, Limit{Rate: 1, Burst: 20, Wait: time.Second}, entry("apis: [{preset: slack_webhooks}]").Limit)
	require.Zero(t, entry("apis: [{preset: slack_webhooks, limit: {rate: 0, burst: 0}}]").Limit.Rate)
	require.Empty(t, entry("apis: [{preset: github, partition_by: []}]").PartitionBy)

	own := entry("apis: [{preset: stripe, retry: {refresh_headers: [Authorization]}}]")
	require.Equal(t, []Selector{"header:Stripe-Account", "header:Stripe-Context"}, own.PartitionBy)
	require.Equal(t, []string{"Authorization"}, own.Retry.RefreshHeaders)

	const refreshing = "defaults: {retry: {refresh_headers: [Authorization]}}\n"
	inherited := entry(refreshing + "apis: [{preset: hubspot}]")
	require.Equal(t, []Selector{"credential"}, inherited.PartitionBy)
	require.Empty(t, inherited.Retry.RefreshHeaders)
	require.NotEmpty(t, entry(refreshing+"apis: [{preset: salesforce}]").Retry.RefreshHeaders)

	_, err := Parse("p", []byte("apis: [{preset: hubspot, partition_by: [credential], retry: {refresh_headers: [Authorization]}}]"), nil)
	require.ErrorContains(t, err, "cannot be used beside")
}

func TestMistakesWithPresets(t *testing.T) {
	for text, want := range map[string]string{
		"apis: [{preset: strpe}]":                             `p:1: apis[0].preset: "strpe" is not a choice here; did you mean "stripe"?`,
		"apis: [{preset: paypal}]":                            "use one of anthropic, aws, github",
		"apis: [{preset: [stripe, slack]}]":                   "expected one value",
		"defaults: {preset: stripe}":                          "defaults.preset: ",
		"apis: [{preset: aws}, {preset: aws}]":                `"aws" is already the name`,
		"apis: [{preset: aws, match: []}]":                    `"match" is missing or empty`,
		"apis: [{preset: aws, health: {path: 'http://x/y'}}]": "is not a path",
	} {
		_, err := Parse("p", []byte(text), nil)
		require.ErrorContains(t, err, want, text)
	}
}

func TestARuleThatAnOlderAgentWouldMisreadRaisesTheFormat(t *testing.T) {
	p := mustParse(t, "apis: [{preset: shopify, workloads: shop}, {name: crm, match: example.com}]")
	require.Contains(t, string(p.ForWorkload("shop").Encode()), `"format":2`)
	require.Contains(t, string(p.ForWorkload("other").Encode()), `"format":1`)
}
