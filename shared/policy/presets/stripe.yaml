# Sources: docs.stripe.com/error-low-level; stripe-node, src/RequestSender.ts.
name: stripe
match: ["https://api.stripe.com", "https://files.stripe.com"]
partition_by: [credential, "header:Stripe-Account", "header:Stripe-Context"] # a platform uses one key for all its connected accounts
outcomes:
  # The first request with this key is still running, and may yet be applied.
  - {status: 409, error_code: idempotency_key_in_use, outcome: unknown}
  # Stripe stores a 500 under its key, so a retry would only fetch it again. Look in the Dashboard for what it left behind.
  - {status: 5xx, header: {Stripe-Should-Retry: "false", Idempotent-Replayed: "true"}, outcome: permanent, trips_breaker: false}
  - {status: 5xx, header: {Stripe-Should-Retry: "false"}, outcome: permanent}
  - {status: 4xx, header: {Stripe-Should-Retry: "true"}, outcome: transient}
  # Refused before any work was done. A rate limit may also come as a 400.
  - {status: [400, 409, 429], error_code: [lock_timeout, rate_limit], outcome: transient}
retry:
  idempotency: {header: Idempotency-Key, ttl: 24h, add: true}
  timeout: 80s
  rate: 20 # leaves room for live calls
health: {path: /healthcheck}
record:
  redact: [client_secret, cvc, id_number, ssn_last_4, personal_id_number, tax_id, routing_number]
