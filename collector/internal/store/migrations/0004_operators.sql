-- An act is written before it happens, and again each time more is known of its result.
CREATE TABLE IF NOT EXISTS audit_log (
    id UUID,
    step UInt8,
    time DateTime64(6, 'UTC'),
    actor String,
    action LowCardinality(String),
    target String,
    api String,
    note String,
    params String,
    result LowCardinality(String),
    detail String
) ENGINE = {{.Replicated}}ReplacingMergeTree(step)
ORDER BY id
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 60;

CREATE TABLE IF NOT EXISTS tokens (
    hash String COMMENT 'SHA-256 of the secret',
    revoked UInt8,
    name String,
    role String,
    workload String,
    created_by String,
    created_at DateTime64(3, 'UTC'),
    expires_at Nullable(DateTime64(3, 'UTC')),
    revoked_at Nullable(DateTime64(3, 'UTC'))
) ENGINE = {{.Replicated}}ReplacingMergeTree(revoked)
ORDER BY hash
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;

CREATE TABLE IF NOT EXISTS sessions (
    hash String COMMENT 'SHA-256 of the cookie',
    ended UInt8,
    name String,
    role String,
    token_hash String COMMENT 'The token that it was started with; empty for OIDC',
    expires_at DateTime('UTC')
) ENGINE = {{.Replicated}}ReplacingMergeTree(ended)
ORDER BY hash
TTL expires_at + INTERVAL 1 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;

CREATE TABLE IF NOT EXISTS bulk_retries (
    id UUID COMMENT 'Also the id of its audit entry',
    phase UInt8 COMMENT '0 running, 1 stopping, 2 stopped, 3 done',
    created_at DateTime64(3, 'UTC'),
    updated_at DateTime64(3, 'UTC'),
    actor String,
    note String,
    filter String COMMENT 'As the query string of GET /calls',
    allow_duplicate Bool
) ENGINE = {{.Replicated}}ReplacingMergeTree(phase)
ORDER BY id
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;

-- The calls that a bulk retry matched when it began. A result only ever gives way to a higher one.
CREATE TABLE IF NOT EXISTS bulk_calls (
    bulk_id UUID,
    created_at DateTime64(3, 'UTC') CODEC(Delta, LZ4),
    id UUID,
    api LowCardinality(String),
    workload LowCardinality(String),
    result UInt8,
    INDEX by_call created_at TYPE minmax GRANULARITY 1
) ENGINE = {{.Replicated}}ReplacingMergeTree(result)
ORDER BY (bulk_id, created_at, id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 60;

CREATE VIEW IF NOT EXISTS audit (
    id UUID COMMENT 'The request_id of the attempts that the act caused',
    time DateTime64(6, 'UTC') COMMENT 'When it was asked for',
    actor String COMMENT 'The name of a token, an email address or oidc:SUBJECT, or system:policy',
    action String COMMENT 'retry, cancel, bulk_retry, bulk_stop, pause, resume, breaker_override, token_create, token_revoke, payload_view or policy_change',
    target String COMMENT 'The id of a call or a bulk retry, an API, the name of a token, or a policy version',
    api String COMMENT 'The API concerned, if there is just one',
    note String COMMENT 'Why, in the words of the actor',
    params String COMMENT 'What was asked, as a query string',
    result String COMMENT 'ok, refused, error, pending, delivered, failed or stopped; started while its end is not known',
    detail String COMMENT 'More about the result'
) AS SELECT id, time, actor, action, target, api, note, params, result, detail FROM audit_log FINAL;

CREATE VIEW IF NOT EXISTS bulk_retry_calls (
    bulk_id UUID COMMENT 'The id of the bulk retry in audit',
    call_id UUID COMMENT 'The id in calls. This row outlives the call, and is kept as long as the audit entry',
    api String COMMENT 'As in calls',
    workload String COMMENT 'As in calls',
    result String COMMENT 'matched (not reached), skipped, unsafe, not_sealed, queued, withdrawn, failed or delivered'
) AS SELECT
    bulk_id, id AS call_id, api, workload,
    ['matched', 'skipped', 'unsafe', 'not_sealed', 'queued', 'withdrawn', 'failed', 'delivered'][bulk_calls.result + 1] AS result
FROM bulk_calls FINAL;
