package redact

import "strings"

// A shape is a family of tokens that are known by how they start.
type shape struct {
	prefix string
	min    int   // bytes after the prefix
	exact  class // if set, there are just min of them, and of this kind
}

// shapes is indexed by first byte.
var shapes = func() (table [256][]shape) {
	add := func(min int, exact class, prefixes string) {
		for prefix := range strings.FieldsSeq(prefixes) {
			table[prefix[0]] = append(table[prefix[0]], shape{prefix, min, exact})
		}
	}
	add(8, 0, "sk_live_ sk_test_ sk_prod_ sk_org_ rk_live_ rk_test_ rk_prod_ whsec_")              // Stripe
	add(10, 0, "xoxa- xoxb- xoxc- xoxd- xoxe- xoxo- xoxp- xoxr- xoxs- xapp- xwfp-")                // Slack
	add(12, 0, "sk-proj- sk-svcacct- sk-admin- sk-ant- sk-or-")                                    // OpenAI, Anthropic, OpenRouter
	add(20, 0, "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_")                                             // GitHub
	add(16, 0, "glpat- gloas- gldt- glrt- glrtr- glcbt- glptt- glft- glimt- glagent- glsoat-")     // GitLab
	add(20, 0, "AIza GOCSPX-")                                                                     // Google
	add(20, 0, "shpat_ shpca_ shppa_ shpss_ shpua_")                                               // Shopify
	add(20, 0, "pat-na1- pat-na2- pat-na3- pat-eu1- pat-ap1-")                                     // HubSpot
	add(20, 0, "sq0atp- sq0csp- sk_sbox_ skey_test_ xkeysib- lin_api_ dop_v1_ doo_v1_ dor_v1_")    // Square, Checkout.com, Omise, Brevo, Linear, DigitalOcean
	add(20, 0, "pypi-AgE glsa_ glc_ sntrys_ sntryu_ PMAK- NRAK- ATATT3 AGE-SECRET-KEY-1 APP_USR-") // PyPI, Grafana, Sentry, Postman, New Relic, Atlassian, age, Mercado Pago
	add(16, inBase64, "AKIA ASIA")                                                                 // AWS
	add(32, hexDigit, "SK key- dapi")                                                              // Twilio's API keys, Mailgun, Databricks
	add(20, 0, "sk-")                                                                              // OpenAI's older keys, and its imitators'
	add(30, 0, "hf_ npm_ gsk_ ntn_ xai-")                                                          // Hugging Face, npm, Groq, Notion, xAI
	add(57, 0, "EAA")                                                                              // Meta, Square
	return table
}()

// leads start the tokens whose first part is too short to be noticed: SendGrid's,
// Google's OAuth tokens, Vault's, Slack's rotating ones and Braintree's.
var leads = []string{"SG.", "ya29.", "ya29.c.", "1//", "hvs.", "hvb.", "xoxe.", "access_token$production$", "access_token$sandbox$"}

// hookPaths are the segments that come before the secret in the URL of a webhook.
// A * stands for any end of a segment, and a # for digits.
var hookPaths = [][]string{
	{"services", "T*", "B*"}, // Slack
	{"workflows", "T*", "A*", "#"},
	{"triggers", "T*", "#"},
	{"triggers", "E*", "#"},
	{"commands", "T*", "#"},
	{"actions", "T*", "#"},
	{"app", "T*", "#"},
	{"api", "webhooks", "#"}, // Discord
	{"api", "v#", "webhooks", "#"},
	{"api", "interactions", "#"},
	{"api", "v#", "interactions", "#"},
	{"IncomingWebhook"}, // Microsoft Teams
	{"IncomingWebhook", "*", "*"},
	{"with", "key"},       // IFTTT
	{"bot", "v#", "hook"}, // Lark
}
