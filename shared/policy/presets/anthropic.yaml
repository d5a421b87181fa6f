# Source: anthropic-sdk-typescript, src/client.ts and src/resources/messages.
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
endpoints:
  - {name: messages, method: POST, path: "*/v1/messages"}
record:
  # A stream's message_start has the model and the input. Each message_delta has totals so far, so the last one stands.
  extract:
    model: ["json:model", "json:message.model"]
    input_tokens: ["json:usage.input_tokens", "json:message.usage.input_tokens"] # without those of the cache
    output_tokens: ["json:usage.output_tokens", "json:message.usage.output_tokens"]
    cache_read_tokens: ["json:usage.cache_read_input_tokens", "json:message.usage.cache_read_input_tokens"]
    cache_write_tokens: ["json:usage.cache_creation_input_tokens", "json:message.usage.cache_creation_input_tokens"]
  redact: [x-api-key, authorization_token]
