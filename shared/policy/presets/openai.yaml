# Sources: developers.openai.com/docs/guides/error-codes; openai-node, src/client.ts and src/resources.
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
endpoints:
  - {name: chat, method: POST, path: "*/chat/completions"}
  - {name: responses, method: POST, path: "*/responses"}
  - {name: embeddings, method: POST, path: "*/embeddings"}
record:
  # Chat Completions, then Responses, then a stream of Responses. A stream of chat has usage only with stream_options.include_usage.
  extract:
    model: ["json:model", "json:response.model"]
    input_tokens: ["json:usage.prompt_tokens", "json:usage.input_tokens", "json:response.usage.input_tokens"]
    output_tokens: ["json:usage.completion_tokens", "json:usage.output_tokens", "json:response.usage.output_tokens"]
    cached_tokens: # a part of input_tokens
      - json:usage.prompt_tokens_details.cached_tokens
      - json:usage.input_tokens_details.cached_tokens
      - json:response.usage.input_tokens_details.cached_tokens
  redact: [client_secret]
