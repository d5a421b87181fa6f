version: 1
defaults: {}                      # any key of an API but name, title and match
unlisted: {breaker: {mode: observe}}
bypass: []                        # hosts passed through with no record
apis:
  - name: crm                     # example. The lasting key: lower-case letters, digits, dot, dash
    title: CRM API                # example; defaults to the name
    owner: sales-platform         # example
    match: ["https://crm.example.com/v2/*"]   # example. *.example.com works; the most specific pattern wins
    workloads: ["*"]              # whom this entry applies to, for a gradual rollout
    inspect: auto                 # false: tunnel this host's HTTPS unopened
    timeout: 0                    # wait for a live call's response headers; 0 leaves it to the application
    proxy: ""                     # a corporate proxy to go through
    tls: {ca_file: "", cert_file: "", key_file: ""}     # towards the API; files on the agent's host
    outcomes:                     # example. The first rule whose conditions all hold wins
      - {status: [200], json: {ok: false}, outcome: permanent, trips_breaker: false}
      - {status: [403], body_contains: REQUEST_LIMIT_EXCEEDED, outcome: transient}
      - {status: [5xx], header: {Stripe-Should-Retry: "false"}, outcome: permanent}
    breaker:
      mode: enforce               # enforce | observe (record what it would do) | disabled
      failure_threshold: 5
      failure_rate: 0.5
      window: 60s
      min_calls: 20
      cooldown: 300s
      half_open_trial_calls: 1
      abandoned_after: 10s
      max_open_percent: 2         # over 7 days; more is a breach
      rationale: ""               # why these numbers, or a link to the decision record; shown in the console
    retry:
      mode: manual                # manual | fail_and_queue (the app sees the failure) | accept_and_queue (the app gets 202)
      methods: [POST, PUT, PATCH, DELETE]
      max_retries: 25
      max_age: 3d
      backoff: {initial: 10s, factor: 2, max: 1h, jitter: 0.2}
      timeout: 60s
      rate: unlimited             # retries a second to this API, fleet-wide
      idempotency: {header: "", ttl: 24h, add: false}   # name the header only if the API honours it; add: give a key to calls with none
      allow_duplicates: false
      refresh_headers: []         # e.g. [Authorization]: use the newest value this workload sent. With many accounts, it needs partition_by
      via: ""                     # the workload that sends the retries when none of the caller's agents is left (Jobs)
      max_body: 1MiB
    health:
      url: ""                     # default: GET / on the API's origin, where any status under 500 is healthy
      interval: 60s               # 0: no probes
      timeout: 5s
      unhealthy_after: 3
      healthy_after: 2
    record:
      bodies: all                 # all | failures | none
      max_body: 64KiB
      redact: []                  # header, query, JSON, form and XML names, added to the built-in list
      redact_path: false          # for APIs whose path is the secret
      seal: true                  # false: keep nothing to retry from
    transforms:                   # example
      - {plugin: jq, phase: request, config: {program: "del(.internal)"}}
alerts:                           # example. No owners or events means all
  - {type: webhook, url: "${OPS_HOOK}", owners: [sales-platform], events: []}   # also slack, email, alertmanager
retention: {calls: 30d, rollups: 400d, events: 400d, audit: 400d}
