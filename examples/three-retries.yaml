# yaml-language-server: $schema=../docs/policy.schema.json
#
# A slow, fixed schedule: three retries, after waits of 15, 30 and 60 minutes, and
# a health check every hour. A call that still fails is maxed_out.
version: 1
defaults:
  retry:
    mode: fail_and_queue
    max_retries: 3
    backoff: {initial: 15m, factor: 2, max: 60m, jitter: 0}
  health:
    interval: 1h
    # With probes an hour apart, one is enough to pause retries or resume them.
    unhealthy_after: 1
    healthy_after: 1
apis:
  - name: crm
    title: CRM API
    owner: sales-platform
    match: ["https://crm.example.com/v2/*"]
    health: {url: /v2/status}
