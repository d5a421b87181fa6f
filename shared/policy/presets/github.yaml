# Source: octokit/plugin-throttling.js, src/index.ts.
name: github
match: ["https://api.github.com", "https://uploads.github.com"]
partition_by: [credential]
outcomes:
  - {status: [403, 429], body_contains: secondary rate, outcome: transient, retry_after: 1m}
  # The wait is in X-RateLimit-Reset.
  - {status: [403, 429], header: {X-RateLimit-Remaining: "0"}, outcome: transient, retry_after: 1m}
  - {status: 422, body_contains: was submitted too quickly, outcome: transient, retry_after: 1m}
  # GraphQL reports failures inside a 200.
  - {path: "*/graphql", status: 200, error_code: [RATE_LIMITED, RATE_LIMIT], outcome: transient, retry_after: 1m}
  - {path: "*/graphql", status: 200, json: {errors: "*"}, body_contains: Something went wrong while executing your query, outcome: unknown, trips_breaker: true}
  - {path: "*/graphql", status: 200, body_contains: '"errors"', json: {errors: "*"}, outcome: permanent}
retry:
  idempotency: {header: "", add: false} # GitHub honours no key
  rate: 1 # the pace at which Octokit sends writes
health: {path: /rate_limit} # spends no quota
record:
  redact: [encrypted_value, encoded_jit_config, pem, temp_clone_token]
