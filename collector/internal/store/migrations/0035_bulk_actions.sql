ALTER TABLE bulk_retries
    ADD COLUMN IF NOT EXISTS kind LowCardinality(String) MATERIALIZED 'retry',
    ADD COLUMN IF NOT EXISTS shown_at DateTime64(3, 'UTC') MATERIALIZED created_at COMMENT 'When its calls were listed',
    ADD COLUMN IF NOT EXISTS stopped_by String MATERIALIZED '';

{{define "bulk columns" -}}
    id UUID,
    phase UInt8,
    created_at DateTime64(3, 'UTC'),
    updated_at DateTime64(3, 'UTC'),
    actor String,
    note String,
    filter String COMMENT 'As the query string of GET /calls',
    allow_duplicate Bool,
    kind LowCardinality(String),
    shown_at DateTime64(3, 'UTC'),
    stopped_by String
{{- end -}}

-- Bulk actions of every other kind. During a rolling upgrade, any row of bulk_retries may be run as a plain retry.
CREATE TABLE IF NOT EXISTS bulk_actions ({{template "bulk columns"}})
ENGINE = {{.Replicated}}ReplacingMergeTree(phase)
ORDER BY id
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 60;

-- Bulk actions that have been shown to someone. One that is started keeps its id.
CREATE TABLE IF NOT EXISTS bulk_previews ({{template "bulk columns"}})
ENGINE = {{.Replicated}}ReplacingMergeTree(phase)
ORDER BY id
TTL toDateTime(created_at) + INTERVAL 2 HOUR
SETTINGS merge_with_ttl_timeout = 3600, fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 60;

-- The calls of a preview, and what it said of each: 0 if it did not look, or else a result as in bulk_calls.
CREATE TABLE IF NOT EXISTS bulk_preview_calls (
    bulk_id UUID,
    created_at DateTime64(3, 'UTC') CODEC(Delta, LZ4),
    id UUID,
    api LowCardinality(String),
    workload LowCardinality(String),
    plain UInt8,
    allowed UInt8 COMMENT 'With duplicates allowed'
) ENGINE = {{.Replicated}}ReplacingMergeTree(plain)
ORDER BY (bulk_id, created_at, id)
TTL toDateTime(UUIDv7ToDateTime(bulk_id, 'UTC')) + INTERVAL 2 HOUR
SETTINGS merge_with_ttl_timeout = 3600, fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 60;

ALTER TABLE bulk_calls
    ADD COLUMN IF NOT EXISTS refined UInt8 MATERIALIZED 0 COMMENT 'The result, if it is above 7. The column result then holds its rank',
    ADD COLUMN IF NOT EXISTS shown_safe Bool MATERIALIZED false COMMENT 'Its preview found that it needed no leave to make a duplicate',
    ADD COLUMN IF NOT EXISTS status UInt16 MATERIALIZED 0,
    ADD COLUMN IF NOT EXISTS reason LowCardinality(String) MATERIALIZED '';

CREATE OR REPLACE VIEW bulk_retry_calls (
    bulk_id UUID COMMENT 'The id of the bulk retry or bulk cancel in audit',
    call_id UUID COMMENT 'The id in calls. This row outlives the call, and is kept as long as the audit entry',
    api String COMMENT 'As in calls',
    workload String COMMENT 'As in calls',
    result String COMMENT 'matched (not reached), skipped, unsafe, not_sealed, queued, withdrawn, failed, delivered or cancelled'
) AS SELECT
    bulk_id, id AS call_id, api, workload,
    ['matched', 'skipped', 'unsafe', 'not_sealed', 'queued', 'withdrawn', 'failed', 'delivered', 'cancelled', 'skipped'][greatest(bulk_calls.result, refined) + 1] AS result
FROM bulk_calls FINAL;
