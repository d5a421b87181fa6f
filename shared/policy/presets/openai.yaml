# Sources: developers.openai.com/docs/guides/error-codes; openai-node, src/client.ts.
name: openai
match: ["https://api.openai.com", "https://*.api.openai.com"]
partition_by: [credential, "header:OpenAI-Organization", "header:OpenAI-Project"]
outcomes:
  # No wait mends these: the money has run out, or one request is over a whole minute's limit.
  - status: 429
    error_code: [insufficient_quota, credit_balance_exhausted, organization_spend_limit_exceeded, project_spend_limit_exceeded, organization_usage_limit_exceeded]
    outcome: permanent
  - {status: 429, body_contains: Request too large, outcome: permanent}
  - {status: [408, 409, 429, 503], header: {X-Should-Retry: "false"}, outcome: permanent}
  - {status: 4xx, header: {X-Should-Retry: "true"}, outcome: transient}
  - {status: 409, outcome: transient} # a lock timed out
retry:
  idempotency: {header: "", add: false} # OpenAI documents no key for its model endpoints
  timeout: 10m # as in the SDK
  rate: 5
health: {path: /v1/models}
record:
  redact: [client_secret]
