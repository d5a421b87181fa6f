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
    endpoint String COMMENT 'The path of the URL, with its ids shown as placeholders',
    parent_id Nullable(UUID) COMMENT 'The call that this one is an edited copy of'
) AS SELECT id, api, owner, workload, method, url, request_body, response_body, status, state, retry_count, next_retry_at,
    outcome, reason, trace_id, created_at, updated_at, unlisted, duration_ms, retryable, duplicate_of, partition, endpoint, parent_id
FROM ({{.Calls}})
-- What is indexed is the same in every version of a row.
SETTINGS join_use_nulls = 0, use_skip_indexes_if_final = 1{{if .ExactMode}}, use_skip_indexes_if_final_exact_mode = 0{{end}};

CREATE OR REPLACE VIEW breaker_open_7d (
    api String COMMENT 'As in calls',
    observed_seconds Float64 COMMENT 'Seven days, or the age of an API that is younger',
    open_seconds Float64 COMMENT 'Time open or half-open because of the failures of the API itself',
    open_percent Float64 COMMENT 'That time as a share of the 7 days. max_open_percent applies to this',
    forced_open_seconds Float64 COMMENT 'Time held open by a person. It is not part of open_seconds',
    forced_open_percent Float64 COMMENT 'That time as a share of the 7 days'
) AS {{.OpenTime}};
