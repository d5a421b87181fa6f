# Source: anthropic-sdk-typescript, src/client.ts.
name: anthropic
match: ["https://api.anthropic.com"]
partition_by: [credential]
outcomes:
  # A spending cap, which no backoff outlasts.
  - {status: 429, body_contains: enforced_spend_limit_reached, outcome: permanent}
  - {status: [408, 409, 429, 503, 529], header: {X-Should-Retry: "false"}, outcome: permanent}
  - {status: 529, outcome: transient} # overloaded: turned away before any work
  - {status: 4xx, header: {X-Should-Retry: "true"}, outcome: transient}
  - {status: 409, outcome: transient} # a lock timed out
retry:
  idempotency: {header: "", add: false} # Anthropic documents no key
  timeout: 10m # as in the SDK
  rate: 5
health: {path: /v1/models}
record:
  redact: [x-api-key, authorization_token]
