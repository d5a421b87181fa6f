# yaml-language-server: $schema=../docs/policy.schema.json
#
# One API with the defaults: every call is recorded, the breaker opens after five
# failures, and a person can retry a failed call.
version: 1
apis:
  - name: crm
    match: ["https://crm.example.com/*"]
