# Source: developers.hubspot.com/docs/api-reference/error-handling.
name: hubspot
match: ["https://api.hubapi.com", "https://api.hubspot.com", "https://api-eu1.hubapi.com"]
partition_by: [credential]
outcomes:
  - {status: 429, json: {policyName: DAILY}, outcome: transient, retry_after: 1h}
  - {status: 429, outcome: transient, retry_after: 10s} # the burst limit's window
  - {status: 423, outcome: transient, retry_after: 2s} # records are locked during a large sync
  - {status: 477, outcome: transient, retry_after: 1h} # the account is moving to another data centre
  # Part of a batch was refused. A repeat would write the rest twice, so a person must look.
  - {methods: POST, path: "*/batch/create", status: 207, outcome: unknown}
  - {methods: POST, path: "*/batch/up*", status: 207, outcome: unknown}
retry:
  idempotency: {header: "", add: false} # HubSpot honours no key
  rate: 5
health: {path: /account-info/v3/details}
record:
  redact: [hapikey]
