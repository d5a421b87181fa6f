# Slack's incoming webhooks and response URLs. They report errors by status, so they need no rules.
# Sources: @slack/webhook, IncomingWebhook; api.slack.com/apis/rate-limits.
name: slack-webhooks
match: ["https://hooks.slack.com"]
partition_by: [url] # one webhook
limit: {rate: 1, burst: 20} # on every plan. Slack allows "short bursts", and does not say how short
retry:
  idempotency: {header: "", add: false} # Slack honours no key
health: {path: /}
record:
  redact_path: true # the path is the credential
