-- The calls that are owed, so that finding them costs nothing for those that are only remembered.
-- A call that has ended keeps a row, which hides its earlier ones, until the table is compacted.
CREATE TABLE IF NOT EXISTS owed (
    created_at DateTime64(3, 'UTC') CODEC(Delta, LZ4),
    id UUID,
    workload LowCardinality(String),
    facts UInt32,
    api LowCardinality(String),
    ended Bool,
    unauthorized Bool COMMENT 'It waits for fresh credentials',
    owed_since DateTime64(3, 'UTC'),
    due_at DateTime64(3, 'UTC'),
    noted_at DateTime('UTC')
) ENGINE = {{.Replicated}}ReplacingMergeTree(facts)
ORDER BY (created_at, id, workload)
SETTINGS index_granularity = 1024, min_bytes_for_wide_part = 67108864, fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 60;

{{define "owed row" -}}
created_at, id, workload, facts, api, toBool(state != 'retrying') AS ended, toBool(reason = 'unauthorized') AS unauthorized,
    owed_since, due_at, now('UTC') AS noted_at
{{- end -}}

CREATE MATERIALIZED VIEW IF NOT EXISTS owed_feed TO owed AS SELECT {{template "owed row"}} FROM call_states;

INSERT INTO owed (created_at, id, workload, facts, api, ended, unauthorized, owed_since, due_at, noted_at)
SELECT {{template "owed row"}} FROM call_states FINAL WHERE state = 'retrying';
