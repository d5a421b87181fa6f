# yaml-language-server: $schema=../docs/policy.schema.json
#
# Vendors with habits of their own, and who hears of their outages.
# Set BILLING_SLACK_HOOK and OPS_HOOK to the URLs of your webhooks first.
version: 1
bypass: ["*.svc.cluster.local"]
apis:
  # Honours an idempotency key, so even a call that timed out is safe to repeat.
  - name: payments
    owner: billing
    match: ["https://api.payments.example.com/v1/*"]
    outcomes:
      - {status: [5xx], header: {Should-Retry: "false"}, outcome: permanent}
    breaker:
      cooldown: 30s
      rationale: Checkout depends on it, so try again soon.
    retry:
      mode: fail_and_queue
      max_age: 23h
      idempotency: {header: Idempotency-Key, ttl: 24h, add: true}
    record: {bodies: failures, redact: [iban]}

  # Reports errors inside a 200. Nobody waits for its answer, so it gets a 202.
  - name: chat
    owner: support
    match: ["https://chat.example.com/api/*"]
    outcomes:
      - {status: [200], json: {ok: false, error: ratelimited}, outcome: transient}
      - {status: [200], json: {ok: false}, outcome: permanent}
    retry: {mode: accept_and_queue, rate: 1, refresh_headers: [Authorization]}

  # Its clients pin the certificate, so only connections are seen.
  - name: bank
    owner: billing
    match: ["https://gateway.bank.example.com"]
    inspect: false
alerts:
  - {type: slack, url: "${BILLING_SLACK_HOOK}", owners: [billing]}
  - {type: webhook, url: "${OPS_HOOK}", events: [maxed_out, backlog_old]}
