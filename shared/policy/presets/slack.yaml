# Sources: the errors common to all Web API methods, as slack_kit publishes them (priv/docs/common_errors.json); @slack/web-api, WebClient.
name: slack
match: ["https://slack.com/api/*", "https://www.slack.com/api/*"]
partition_by: [credential] # a token belongs to one workspace
outcomes:
  # Slack reports nearly every failure inside a 200.
  - {status: 200, json: {ok: false}, error_code: [ratelimited, rate_limited, team_added_to_org, org_login_required], outcome: transient}
  - {status: 200, json: {ok: false}, error_code: service_unavailable, outcome: transient, trips_breaker: true}
  # Part of the operation may have succeeded.
  - {status: 200, json: {ok: false}, error_code: [internal_error, fatal_error], outcome: unknown, trips_breaker: true}
  # The request's body was missing or cut short.
  - {status: 200, json: {ok: false}, error_code: request_timeout, outcome: transient}
  - {status: 200, json: {ok: false}, error_code: [not_authed, invalid_auth, token_expired, token_revoked, account_inactive], outcome: unauthorized}
  # The text is looked for first, which spares most successes the parsing.
  - {status: 200, body_contains: "false", json: {ok: false}, outcome: permanent}
retry:
  idempotency: {header: "", add: false} # Slack honours no key
  collapse: identical # in accept_and_queue too: @slack/web-api takes a 202 for a failure, and sends the message again
  rate: 5
health: {path: /api/api.test}
record:
  # Whoever has one of these addresses can post or upload.
  redact: [response_url, upload_url, incoming_webhook]
