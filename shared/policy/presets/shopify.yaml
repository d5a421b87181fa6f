# Sources: shopify.dev/docs/api/usage/response-codes; the GraphQL error codes in shopify.dev's API reference.
name: shopify
match: ["https://*.myshopify.com"]
partition_by: [host] # the shop
outcomes:
  # GraphQL reports failures inside a 200. A throttled operation is not run.
  - {path: "*/graphql.json", status: 200, error_code: THROTTLED, outcome: transient, retry_after: 2s}
  - {path: "*/graphql.json", status: 200, error_code: INTERNAL_SERVER_ERROR, outcome: unknown, trips_breaker: true}
  - {path: "*/graphql.json", status: 200, body_contains: '"errors"', json: {errors: "*"}, outcome: permanent}
  - {path: "*/graphql.json", status: 200, body_contains: '"userErrors":[{', outcome: permanent}
  - {status: 430, outcome: transient, retry_after: 1m} # turned away as suspected abuse
  - {status: 501, outcome: permanent, trips_breaker: false} # not offered to this shop
  - {status: 540, outcome: transient} # the endpoint is switched off for now
retry:
  idempotency: {header: "", add: false} # where Shopify takes a key, it is inside the GraphQL operation
  partial_put: true
  rate: 2 # one shop's REST limit; raise it if you serve many
health: {path: /} # probed once the entry's match names one shop
record:
  redact: [X-Shopify-Access-Token, X-Shopify-Storefront-Access-Token, Shopify-Storefront-Private-Token, multipass_identifier]
