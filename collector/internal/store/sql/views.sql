-- The views whose rules the collector's own queries share. They are made again whenever this text or a rule changes.
CREATE OR REPLACE VIEW calls (
    id UUID COMMENT 'The id in the Outrigger-Call-Id header',
    api String COMMENT 'The name of the API in the policy, or the host if it is unlisted',
    owner String COMMENT 'The owner of the API when the call was made',
    workload String COMMENT 'Who made the call, by the credential of its agent',
    method String COMMENT 'CONNECT for a tunnel that was not opened',
    url String COMMENT 'With secrets removed',
    request_body String COMMENT 'With secrets removed, up to record.max_body',
    response_body String COMMENT 'Of the latest attempt',
    status UInt16 COMMENT 'The status that the API gave the latest attempt, or 0 if it gave none',
    state String COMMENT 'success, retrying, failed, maxed_out, skipped or cancelled',
    retry_count UInt32 COMMENT 'Attempts after the live one',
    next_retry_at Nullable(DateTime64(3, 'UTC')) COMMENT 'The earliest time of the next retry',
    outcome String COMMENT 'Of the latest attempt',
    reason String COMMENT 'What a retrying call waits for, or why a call ended undelivered',
    trace_id String COMMENT 'From the traceparent header of the caller',
    created_at DateTime64(3, 'UTC') COMMENT 'When the application made the call',
    updated_at DateTime64(3, 'UTC') COMMENT 'When its state last changed',
    unlisted Bool COMMENT 'No API in the policy matched',
    duration_ms Float64 COMMENT 'Of the live attempt',
    retryable Bool COMMENT 'The exact request is kept, sealed, so it can be sent again',
    duplicate_of Nullable(UUID) COMMENT 'The other call of the same operation, if this is a twin',
    partition String COMMENT 'The account, by partition_by. One made from a secret is a short hash',
    endpoint String COMMENT 'The name that the policy gave it, or else the path of the URL, with its ids shown as placeholders',
    parent_id Nullable(UUID) COMMENT 'The call that this one is an edited copy of',
    labels Map(String, String) COMMENT 'From the agent, the pod and the header Outrigger-Labels',
    fields Map(String, String) COMMENT 'What record.extract kept of the reply to the latest attempt',
    first_byte_ms Nullable(Float64) COMMENT 'Of the live attempt: to the header of the reply, or to the first byte of the body of a stream'
) AS SELECT id, api, owner, workload, method, url, request_body, response_body, status, state, retry_count, next_retry_at,
    outcome, reason, trace_id, created_at, updated_at, unlisted, duration_ms, retryable, duplicate_of, partition, endpoint, parent_id,
    labels, fields, first_byte_ms
FROM ({{.Calls}})
-- What is indexed is the same in every version of a row.
SETTINGS join_use_nulls = 0, use_skip_indexes_if_final = 1{{if .ExactMode}}, use_skip_indexes_if_final_exact_mode = 0{{end}};

CREATE OR REPLACE VIEW attempts (
    call_id UUID COMMENT 'The id in calls',
    attempt UInt32 COMMENT '0 for the live attempt, then 1, 2 and so on',
    request_id Nullable(UUID) COMMENT 'The audit entry or bulk retry that asked for it',
    api String COMMENT 'As in calls',
    owner String COMMENT 'The owner of the API at the time',
    workload String COMMENT 'Who made the call',
    agent String COMMENT 'The agent that sent this attempt',
    started_at DateTime64(3, 'UTC') COMMENT 'By the clock of that agent',
    duration_ms Float64 COMMENT 'To the end of the reply',
    method String COMMENT 'As in calls',
    url String COMMENT 'With secrets removed',
    status UInt16 COMMENT 'The status that the API gave, or 0 if it gave none',
    outcome String COMMENT 'delivered, not_sent, transient, unknown, unauthorized or permanent',
    cause String COMMENT 'Why it was not delivered. breaker_open is a fast-fail, and forced_open one that a person caused',
    error String COMMENT 'The cause in words',
    api_failure Bool COMMENT 'It counted against the breaker of the API',
    would_refuse Bool COMMENT 'An observing breaker was open',
    request_headers String COMMENT 'One a line, with secrets removed',
    request_body String COMMENT 'With secrets removed, up to record.max_body',
    request_size UInt64 COMMENT 'Bytes in the whole body',
    response_headers String COMMENT 'One a line, with secrets removed',
    response_body String COMMENT 'With secrets removed, up to record.max_body',
    response_size UInt64 COMMENT 'Bytes in the whole body',
    trace_id String COMMENT 'From the traceparent header of the caller',
    created_at DateTime64(3, 'UTC') COMMENT 'When the call was made. Filter on it to read less',
    endpoint String COMMENT 'As in calls',
    labels Map(String, String) COMMENT 'Those of the call',
    fields Map(String, String) COMMENT 'What record.extract kept of this reply',
    first_byte_ms Nullable(Float64) COMMENT 'To the header of the reply, or to the first byte of the body of a stream'
) AS SELECT
    id AS call_id, attempt, nullIf(request_id, toUUID('00000000-0000-0000-0000-000000000000')) AS request_id,
    api, owner, workload, agent, started_at, duration_us / 1000 AS duration_ms, method, url, status, outcome, cause, error,
    api_failure, would_refuse, request_headers, request_body, request_size, response_headers, response_body, response_size,
    trace_id, created_at, {{template "endpoint.sql"}} AS endpoint,
    {{template "lines.sql" "label_lines"}} AS labels, {{template "lines.sql" "field_lines"}} AS fields, nullIf(first_byte_us, 0) / 1000 AS first_byte_ms
FROM records FINAL WHERE evidence != 1;

{{define "usage_columns"}}
    api String COMMENT 'As in calls',
    owner String COMMENT 'The owner of the API at the time',
    workload String COMMENT 'Who made the calls',
    method LowCardinality(String) COMMENT 'As in calls',
    endpoint LowCardinality(String) COMMENT 'As in calls, or (other) among too many',
    labels Map(LowCardinality(String), LowCardinality(String)) COMMENT 'As in calls. A value is (other) among too many',
    fields Map(LowCardinality(String), LowCardinality(String)) COMMENT 'The fields that are not numbers, likewise',
    totals Map(LowCardinality(String), Float64) COMMENT 'The sum of each field that is a number, over the replies to calls and retries',
    calls UInt64 COMMENT 'Calls that the application made',
    succeeded UInt64 COMMENT 'Of those, the ones delivered at once, with their replies whole',
    api_failures UInt64 COMMENT 'Of those, the ones that the API itself failed',
    retries UInt64 COMMENT 'Retries sent',
    timed UInt64 COMMENT 'Calls that drew a reply and have a first_byte_ms',
    total_duration_ms Float64 COMMENT 'The sum over those calls',
    total_first_byte_ms Float64 COMMENT 'Likewise'
{{- end -}}
{{define "usage_values"}}api, owner, workload, method, endpoint, labels, fields, totals, calls, succeeded, api_failures, retries, timed,
    duration_us / 1000 AS total_duration_ms, first_byte_us / 1000 AS total_first_byte_ms{{end -}}

CREATE OR REPLACE VIEW usage_hours (
    hour DateTime('UTC') COMMENT 'The hour in which the attempts began',{{template "usage_columns"}}
) AS SELECT period AS hour, {{template "usage_values"}}
FROM ({{template "usage.sql" "usage_by_hour"}});

CREATE OR REPLACE VIEW usage_days (
    day Date COMMENT 'In UTC. A day may have several rows for one combination, so add them up',{{template "usage_columns"}}
) AS SELECT toDate(period) AS day, {{template "usage_values"}}
FROM ({{template "usage.sql" "usage_by_day"}}
    UNION ALL {{template "usage.sql" "usage_by_hour"}} WHERE period >= {{template "unsummed_day.sql"}});

CREATE OR REPLACE VIEW breaker_open_7d (
    api String COMMENT 'As in calls',
    observed_seconds Float64 COMMENT 'Seven days, or the age of an API that is younger',
    open_seconds Float64 COMMENT 'Time open or half-open because of the failures of the API itself',
    open_percent Float64 COMMENT 'That time as a share of the 7 days. max_open_percent applies to this',
    forced_open_seconds Float64 COMMENT 'Time held open by a person. It is not part of open_seconds',
    forced_open_percent Float64 COMMENT 'That time as a share of the 7 days'
) AS {{.OpenTime}};
