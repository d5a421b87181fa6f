-- One row an attempt. created_at is the time in the call's id, so all of a
-- call's rows share a partition, and an id alone finds them.
CREATE TABLE IF NOT EXISTS records (
    created_at DateTime64(3, 'UTC') CODEC(Delta, LZ4),
    id UUID,
    workload LowCardinality(String),
    order_id UUID COMMENT 'Zero for the live attempt',
    attempt UInt32 COMMENT '0 for the live attempt',
    request_id UUID COMMENT 'The audit entry or bulk retry that asked for this attempt',
    evidence UInt8 COMMENT '0 presumed lost with its agent, 1 proved not to have been made, 2 reported by its agent',
    api LowCardinality(String),
    owner LowCardinality(String),
    unlisted Bool,
    agent LowCardinality(String),
    started_at DateTime64(3, 'UTC') CODEC(Delta, LZ4),
    duration_us UInt64 CODEC(T64, LZ4),
    method LowCardinality(String),
    url String CODEC(ZSTD(1)),
    status UInt16,
    outcome LowCardinality(String),
    cause LowCardinality(String),
    error String,
    api_failure Bool,
    would_refuse Bool,
    state LowCardinality(String) COMMENT 'Of the live attempt alone. call_states overrides it',
    reason LowCardinality(String),
    keyed Bool,
    trace_id String,
    span_id String,
    request_headers String CODEC(ZSTD(1)),
    request_type LowCardinality(String),
    request_body String CODEC(ZSTD(1)),
    request_size UInt64 CODEC(T64, LZ4),
    request_truncated Bool,
    response_headers String CODEC(ZSTD(1)),
    response_type LowCardinality(String),
    response_body String CODEC(ZSTD(1)),
    response_size UInt64 CODEC(T64, LZ4),
    response_truncated Bool,
    has_sealed Bool,
    sealed String CODEC(NONE),
    received_at DateTime64(3, 'UTC') MATERIALIZED now64(3) COMMENT 'Says whose id it is, if another workload repeats it' CODEC(Delta, LZ4),
    INDEX by_start started_at TYPE minmax GRANULARITY 1,
    INDEX by_attempt attempt TYPE minmax GRANULARITY 1
) ENGINE = {{.Replicated}}ReplacingMergeTree(evidence)
PARTITION BY toDate(created_at)
ORDER BY (created_at, id, workload, order_id)
SETTINGS index_granularity = 4096, min_bytes_for_wide_part = 67108864, fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 60;

-- Append-only. A repeat is one more row, which changes nothing in the fold.
CREATE TABLE IF NOT EXISTS facts (
    created_at DateTime64(3, 'UTC') CODEC(Delta, LZ4),
    id UUID,
    workload LowCardinality(String),
    kind LowCardinality(String),
    at DateTime64(3, 'UTC') CODEC(Delta, LZ4),
    round UInt32,
    ref UUID,
    attempt UInt32,
    api LowCardinality(String),
    method LowCardinality(String),
    sender LowCardinality(String),
    until DateTime64(3, 'UTC'),
    outcome LowCardinality(String),
    cause LowCardinality(String),
    status UInt16,
    credentials String,
    state LowCardinality(String),
    reason LowCardinality(String),
    automatic Bool,
    keyed Bool,
    allow_duplicate Bool,
    size UInt64,
    INDEX by_time at TYPE minmax GRANULARITY 1
) ENGINE = {{.Replicated}}MergeTree
PARTITION BY toDate(created_at)
ORDER BY (created_at, id, workload)
SETTINGS index_granularity = 1024, min_bytes_for_wide_part = 67108864, fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 60;

-- The fold of a call's facts. Facts only grow, so the row that saw the most is the newest.
CREATE TABLE IF NOT EXISTS call_states (
    created_at DateTime64(3, 'UTC') CODEC(Delta, LZ4),
    id UUID,
    workload LowCardinality(String),
    facts UInt32,
    api LowCardinality(String),
    state LowCardinality(String),
    reason LowCardinality(String),
    retry_count UInt32,
    outcome LowCardinality(String),
    status UInt16,
    last_order_id UUID COMMENT 'The attempt that outcome and status come from',
    owed_since DateTime64(3, 'UTC'),
    due_at DateTime64(3, 'UTC'),
    updated_at DateTime64(3, 'UTC')
) ENGINE = {{.Replicated}}ReplacingMergeTree(facts)
PARTITION BY toDate(created_at)
ORDER BY (created_at, id, workload)
SETTINGS min_bytes_for_wide_part = 67108864, fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 60;

-- What a whole queue waits for. An empty reason means that it flows.
CREATE TABLE IF NOT EXISTS queue_holds (
    api String,
    workload String,
    reason String,
    at DateTime64(3, 'UTC') DEFAULT now64(3)
) ENGINE = {{.Replicated}}ReplacingMergeTree(at)
ORDER BY (api, workload)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;

-- Each minute is counted afresh from records whenever it gains a row, so a
-- redelivered batch is not counted twice. The count that saw the most wins.
-- Granules are small so that reading an hour does not load days of latency sketches.
CREATE TABLE IF NOT EXISTS rollups (
    minute DateTime('UTC'),
    api LowCardinality(String),
    workload LowCardinality(String),
    owner LowCardinality(String),
    unlisted Bool,
    attempts UInt64,
    calls UInt64,
    delivered UInt64,
    api_failures UInt64,
    fast_fails UInt64,
    forced_fails UInt64,
    would_refuse UInt64,
    retries UInt64,
    retries_delivered UInt64,
    request_bytes UInt64,
    response_bytes UInt64,
    latency AggregateFunction(quantilesBFloat16(0.5, 0.95, 0.99), Float32)
) ENGINE = {{.Replicated}}ReplacingMergeTree(attempts)
PARTITION BY toYYYYMM(minute)
ORDER BY (api, minute, workload)
SETTINGS index_granularity = 128, fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 60;

-- A minute needs counting while it was marked no earlier than it was last counted.
CREATE TABLE IF NOT EXISTS rollup_marks (
    minute DateTime('UTC'),
    marked_at SimpleAggregateFunction(max, DateTime64(6, 'UTC')),
    counted_at SimpleAggregateFunction(max, DateTime64(6, 'UTC'))
) ENGINE = {{.Replicated}}AggregatingMergeTree
ORDER BY minute
TTL toDateTime(marked_at) + INTERVAL 7 DAY DELETE WHERE counted_at > marked_at AND marked_at > 0
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 60;

CREATE VIEW IF NOT EXISTS calls (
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
    retryable Bool COMMENT 'The exact request is kept, sealed, so it can be sent again'
) AS SELECT
    r.id AS id,
    r.api AS api,
    r.owner AS owner,
    r.workload AS workload,
    r.method AS method,
    r.url AS url,
    r.request_body AS request_body,
    if(s.retry_count > 0, last.response_body, r.response_body) AS response_body,
    if(s.facts > 0, s.status, r.status) AS status,
    if(s.facts > 0, s.state, r.state) AS state,
    s.retry_count AS retry_count,
    if(s.state = 'retrying', s.due_at, NULL) AS next_retry_at,
    if(s.facts > 0, s.outcome, r.outcome) AS outcome,
    multiIf(s.state = 'retrying' AND h.reason != '', h.reason, s.facts > 0, s.reason, r.reason) AS reason,
    r.trace_id AS trace_id,
    r.created_at AS created_at,
    if(s.facts > 0, s.updated_at, r.created_at) AS updated_at,
    r.unlisted AS unlisted,
    r.duration_us / 1000 AS duration_ms,
    r.has_sealed AS retryable
FROM (SELECT * FROM records FINAL WHERE order_id = toUUID('00000000-0000-0000-0000-000000000000')) AS r
LEFT JOIN (SELECT * FROM call_states FINAL) AS s
    ON r.created_at = s.created_at AND r.id = s.id AND r.workload = s.workload
ANY LEFT JOIN (SELECT created_at, order_id, response_body FROM records WHERE attempt > 0 AND evidence = 2) AS last
    ON r.created_at = last.created_at AND s.last_order_id = last.order_id
ANY LEFT JOIN (SELECT api, workload, reason FROM queue_holds FINAL) AS h
    ON r.api = h.api AND r.workload = h.workload
SETTINGS join_use_nulls = 0;

CREATE VIEW IF NOT EXISTS attempts (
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
    created_at DateTime64(3, 'UTC') COMMENT 'When the call was made. Filter on it to read less'
) AS SELECT
    id AS call_id, attempt, nullIf(request_id, toUUID('00000000-0000-0000-0000-000000000000')) AS request_id,
    api, owner, workload, agent, started_at, duration_us / 1000 AS duration_ms, method, url, status, outcome, cause, error,
    api_failure, would_refuse, request_headers, request_body, request_size, response_headers, response_body, response_size,
    trace_id, created_at
FROM records FINAL WHERE evidence != 1;

CREATE VIEW IF NOT EXISTS api_minutes (
    minute DateTime('UTC') COMMENT 'The minute in which the attempts began',
    api String COMMENT 'As in calls',
    owner String COMMENT 'The owner of the API at the time',
    workload String COMMENT 'Who made the calls',
    unlisted Bool COMMENT 'No API in the policy matched',
    calls UInt64 COMMENT 'Calls that the application made',
    delivered UInt64 COMMENT 'Of those, the ones delivered at once',
    api_failures UInt64 COMMENT 'Of those, the ones that the API itself failed',
    fast_fails UInt64 COMMENT 'Of those, the ones refused by a breaker that had tripped',
    forced_fails UInt64 COMMENT 'Of those, the ones refused by a breaker that a person held open',
    would_refuse UInt64 COMMENT 'Of those, the ones that an observing breaker would have refused',
    retries UInt64 COMMENT 'Retries sent',
    retries_delivered UInt64 COMMENT 'Of those, the ones delivered',
    request_bytes UInt64 COMMENT 'In the bodies of all attempts',
    response_bytes UInt64 COMMENT 'In the replies to all attempts',
    p50_ms Float64 COMMENT 'Median duration of the calls that were sent, to within 1%',
    p95_ms Float64 COMMENT '95th percentile',
    p99_ms Float64 COMMENT '99th percentile',
    latency AggregateFunction(quantilesBFloat16(0.5, 0.95, 0.99), Float32) COMMENT 'For longer periods: quantilesBFloat16Merge(0.5, 0.95, 0.99)(latency)'
) AS SELECT
    minute, api, owner, workload, unlisted, calls, delivered, api_failures, fast_fails, forced_fails, would_refuse,
    retries, retries_delivered, request_bytes, response_bytes,
    finalizeAggregation(latency)[1] AS p50_ms, finalizeAggregation(latency)[2] AS p95_ms, finalizeAggregation(latency)[3] AS p99_ms,
    latency
FROM rollups FINAL;
