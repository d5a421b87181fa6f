# Sources: the REST API Developer Guide, "Status Codes and Error Responses"; jsforce, src/request.ts, src/soap.ts and src/api/bulk.ts.
name: salesforce
match: ["https://*.my.salesforce.com"]
partition_by: [host] # the org
outcomes:
  # SOAP sends each of these as a 500, which says nothing of Salesforce's health.
  - {status: [403, 500, 503], error_code: REQUEST_LIMIT_EXCEEDED, outcome: transient, trips_breaker: false, retry_after: 5m}
  - {status: [400, 409, 500], error_code: UNABLE_TO_LOCK_ROW, outcome: transient, trips_breaker: false} # rolled back
  - {status: [400, 500], error_code: [INVALID_SESSION_ID, InvalidSessionId], outcome: unauthorized, trips_breaker: false}
  - status: 500
    error_code: [INVALID_LOGIN, INVALID_FIELD, INVALID_TYPE, INVALID_ID_FIELD, INVALID_QUERY_LOCATOR, MALFORMED_QUERY, MALFORMED_SEARCH, EXCEEDED_ID_LIMIT]
    outcome: permanent
    trips_breaker: false
  - {status: [500, 503], error_code: SERVER_UNAVAILABLE, outcome: transient}
  - {status: 420, outcome: transient} # the edge has no route to the org
  - {status: 300, outcome: permanent} # an external id names several records, and none was written
  # Composite calls report failed records inside a 200. The others may have been written, so the whole is not safe to repeat.
  - {methods: [POST], path: "*/composite*", status: 200, json: {compositeResponse.body.errorCode: "*"}, outcome: unknown}
  - {methods: [POST], path: "*/composite*", status: 200, json: {compositeResponse.body.success: false}, outcome: unknown}
  - {methods: [POST], path: "*/composite/batch*", status: 200, json: {hasErrors: true}, outcome: unknown}
  - {methods: [POST], path: "*/composite/batch*", status: 200, body_contains: '{"hasErrors":true', outcome: unknown} # a reply too long to parse
  - {methods: [POST], path: "*/composite/graph*", status: 200, json: {graphs.isSuccessful: false}, outcome: unknown}
  - {methods: [POST, PATCH], path: "*/composite/sobjects*", status: 200, json: {success: false}, outcome: unknown}
  - {methods: [DELETE], path: "*/composite/sobjects*", status: 200, json: {success: false}, outcome: permanent}
retry:
  idempotency: {header: "", add: false} # the record endpoints honour no key; upsert by external id instead
  timeout: 2m
  rate: 5
health: {path: /services/data/} # probed once the entry's match names one org
record:
  redact: [sessionId, X-SFDC-Session, sid]
